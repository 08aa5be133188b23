"""What a result offers in a notebook: words, charts and new rows."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tarelift
from tarelift.report import wording

METRIC = "conversion_lift"


def traces(figure, name):
    return [trace for trace in figure.data if trace.name == name]


def near(values):
    return pytest.approx(np.asarray(values), rel=1e-4)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, tarelift, tarelift.runners.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"ibis", "pandas", "plotly", "pymc", "scipy", "dbt"} & set(loaded)
    assert all(getattr(tarelift, name) for name in tarelift.__all__)


def test_names_are_printed_as_text():
    rows = pd.DataFrame(
        {"experiment_id": "a", "metric": ["<i>x", "\x1b[2J"], "estimate": 3.0, "std_error": 1.0}
    )
    result = tarelift.analyze(rows)
    assert "\\x1b[2J" in repr(result)
    assert "&lt;i&gt;x" in result._repr_html_()
    assert result.plot.estimates("<i>x").layout.title.text.endswith("&lt;i&gt;x")


def test_placebos_that_scatter_too_widely_are_called_overconfident():
    scatter = np.linspace(-4, 4, 60)
    placebos = pd.DataFrame({"estimate": scatter, "std_error": 1.0})
    result = tarelift.analyze(
        pd.DataFrame({"experiment_id": ["a"], "estimate": 1.0, "std_error": 1.0}), placebos
    )
    assert f"hold the truth for only {np.mean(abs(scatter) < 1.645):.0%} of 60" in " ".join(
        repr(result).split()
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (wording.number(0.0123456, True), "+1.23%"),
        (wording.number(-123456.7), "\N{MINUS SIGN}123,000"),
        (wording.number(0.9996), "+1.00"),
        (wording.number(2.5e-9), "+2.50e\N{MINUS SIGN}09"),
        (wording.interval(5e-9, 0.0113), "0 to +0.0113"),
        (wording.share(0.997), ">99%"),
        (wording.chance(0), "<1%"),
    ],
)
def test_numbers_are_worded(text, expected):
    assert text == expected


def test_the_forest_shows_a_group_with_its_intervals(demo_result):
    given = demo_result.placebo_estimates.query("metric == @METRIC and placebo_group == 'geo'").sort_values(
        "estimate"
    )
    (placebos,) = traces(demo_result.plot.forest(), "Placebos")
    assert placebos.y == near(given.estimate)
    assert placebos.error_y.array == near(1.644854 * given.std_error)

    many = demo_result.effects.query(
        "metric == @METRIC and placebo_group == 'ab' and not is_holdout"
    ).raw_estimate
    (sample,) = traces(demo_result.plot.forest(group="ab"), "Experiments")
    assert (len(sample.y), sample.y[0], sample.y[-1]) == near([20, many.min(), many.max()])


def test_calibration_is_by_group_or_pooled(demo_result):
    rows = demo_result.calibration.query("metric == @METRIC").pivot(index="level", columns="placebo_group")
    assert traces(demo_result.plot.calibration(group="geo"), "Raw")[0].y == near(rows.raw_coverage.geo)
    pooled = (80 * rows.held_out_coverage.ab + 40 * rows.held_out_coverage.geo) / 120
    assert traces(demo_result.plot.calibration(), "Adjusted, held out")[0].y == near(pooled)


def test_estimates_show_the_chosen_experiments_or_the_best_claims(demo_result):
    effects = demo_result.effects.query("metric == 'churn_points'").set_index("experiment_id")
    (shrunk,) = traces(demo_result.plot.estimates("churn_points", ["geo_550", "ab_001"]), "Shrunk")
    assert shrunk.x == near(effects.shrunk_mean[["geo_550", "ab_001"]])
    assert traces(demo_result.plot.estimates("churn_points"), "Raw")[0].x == near(
        effects.raw_estimate.nsmallest(10)
    )


def test_simex_curves_are_dotted_where_they_are_extrapolated(demo_result):
    figure = demo_result.plot.simex()
    assert all(min(own.x) == 1 and own.line.dash == "solid" for own in traces(figure, "Simulated"))
    dotted = traces(figure, "Extrapolated")
    assert all((own.x[0], own.x[-1], own.line.dash) == (0, 1, "dot") for own in dotted)
    (true,) = traces(demo_result.plot.distribution(), "True")
    assert [own.y[0] for own in dotted] == near(
        [true.x[percent - 1] for percent in (5, 10, 25, 50, 75, 90, 95)]
    )


def test_every_method_is_nearer_the_truth_than_the_estimates_are():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=3000)
    rows = pd.DataFrame(
        {"experiment_id": np.arange(3000).astype(str), "estimate": rng.normal(truth), "std_error": 1.0}
    )
    curves = {own.name: np.array(own.x) for own in tarelift.analyze(rows).plot.methods(truth=truth).data}
    target = curves.pop("Truth")
    errors = {name: np.abs(curve - target).mean() for name, curve in curves.items()}
    assert len(set(errors.values())) == 5
    assert max(errors, key=errors.get) == "Observed"


def test_gain_and_impact_follow_their_tables(demo_result):
    rules = demo_result.launch_policies.query("metric == @METRIC and rule == 'p_value'").sort_values("alpha")
    assert traces(demo_result.plot.policies(), "Launch on p-value")[0].y == near(rules.expected_gain)
    quarters = demo_result.impact.query(
        "metric == @METRIC and team == 'all' and period != 'all'"
    ).sort_values("period")
    figure = demo_result.plot.impact()
    assert list(figure.layout.xaxis.ticktext) == quarters.period.tolist()
    assert traces(figure, "Likely delivered")[0].y == near(quarters.shrunk_total)


def test_the_study_has_a_panel_for_each_measure_and_scenario():
    study = tarelift.simulation_study(replicates=20)
    assert len({own.xaxis for own in tarelift.plot_study(study).data}) == 12
    raw = study.query("measure == 'coverage' and approach == 'raw'")
    assert [own.y[0] for own in traces(tarelift.plot_study(study, "coverage"), "raw")] == near(raw["mean"])


@pytest.mark.parametrize(
    ("chart", "arguments", "message"),
    [
        ("simex", {"metric": "efect"}, "Did you mean `effect`"),
        ("simex", {}, "fewer than 5 experiments"),
        ("forest", {}, "no placebos"),
        ("impact", {}, "needs a `date` column"),
        ("estimates", {"experiments": "b"}, "no experiment `b`"),
    ],
)
def test_a_chart_that_cannot_be_drawn_says_why(chart, arguments, message):
    result = tarelift.analyze(pd.DataFrame({"experiment_id": ["a"], "estimate": 1.0, "std_error": 1.0}))
    with pytest.raises(tarelift.InputError, match=message):
        getattr(result.plot, chart)(**arguments)


def test_a_pickled_result_shrinks_new_experiments():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        {"experiment_id": np.arange(2000).astype(str), "lift": rng.normal(0, 2**0.5, 2000), "std_error": 1.0}
    )
    placebos = pd.DataFrame({"estimate": rng.normal(size=500), "std_error": 1.0})
    result = tarelift.analyze(
        rows.assign(metric="sales"), placebos, columns={"experiments": {"estimate": "lift"}}
    )
    repr(result)
    new = pickle.loads(pickle.dumps(result)).shrink(rows[:1].assign(lift=2.0))
    # Equal variances of effect and noise halve an estimate.
    assert new.shrunk_mean[0] == pytest.approx(1, abs=0.2)
    assert (new.metric[0], new.n_placebos[0]) == ("sales", 500)
