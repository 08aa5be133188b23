"""Metrics read together, against simulated truth, an oracle and closed forms."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import tarelift
from tarelift.effects.joint.aligned import Aligned
from tarelift.effects.joint.joint_likelihood import JointLikelihood, Parameters
from tarelift.effects.joint.noise_evidence import NoiseEvidence, Readings
from tests.statistical.related import HABITS, KINDS, Kind, even, factor, score, simulate, with_habit
from tests.support import shared

# With equal errors the experiments alone can't tell the effects' correlation from the errors'.
HIDDEN = Kind([(1, 0, even(-0.6, 2))], even(0.6, 2), common_spread=0, own_spread=0)


def analyze(experiments, placebos=None, **settings):
    given = experiments.drop(columns=["effect", "oracle"], errors="ignore")
    return tarelift.analyze(given, None if placebos is None or placebos.empty else placebos, **settings)


def pair(result, metric="m0", other="m1"):
    return result.metric_pairs.set_index(["metric", "other_metric"]).loc[metric, other]


def shrunk(result, metric):
    return result.effects.query("metric == @metric").set_index("experiment_id").shrunk_mean


def test_the_gradient_is_that_of_the_likelihood():
    rng, layout = np.random.default_rng(0), Parameters(3, 2)
    cells = np.array([rng.normal(0, 2, (3, 30)), *rng.uniform(0.5, 1, (2, 3, 30))]) * (
        rng.random((3, 30)) > 0.2
    )
    readings = np.where(rng.random((3, 20)) > 0.2, rng.normal(size=(3, 20)), np.nan)
    evidence = NoiseEvidence.of([Readings(readings, 100, False)], np.array([0.5, 0, 0]), np.array([9, 0, 0]))
    curve = partial(JointLikelihood(Aligned(*cells), rng.uniform(0.5, 1, 30), evidence).curve, layout)
    theta = rng.normal(0, 0.2, layout.size)
    slopes = [
        (curve(theta + step).value - curve(theta - step).value) / 2e-6 for step in 1e-6 * np.eye(layout.size)
    ]
    assert curve(theta).gradient == pytest.approx(slopes, abs=1e-5)


def test_harm_that_shared_luck_hides_is_found():
    experiments, _ = with_habit("textbook", 1500)
    harm = experiments.query("is_launched and metric == 'm1'").effect.sum()
    together, alone = (
        analyze(experiments, joint_metrics=x).impact.set_index("metric").loc["m1"] for x in (True, False)
    )
    assert together.shrunk_total_lower < harm < together.shrunk_total_upper < alone.shrunk_total_lower


def test_normal_effects_get_the_closed_form():
    kind = Kind([(1, 0, factor([0.9, -0.8, 0.7]))], even(0.5, 3))
    experiments, _ = simulate(kind, 1500)
    known = {"m0": {"m1": 0.5, "m2": 0.5}, "m2": {"m1": 0.5}}
    rows = analyze(experiments, noise_correlations=known).effects.merge(experiments)
    assert np.mean((rows.shrunk_mean - rows.oracle) ** 2) < 0.03 * np.mean((rows.oracle - rows.effect) ** 2)
    assert 0.87 < rows.effect.between(rows.shrunk_lower, rows.shrunk_upper).mean() < 0.93


@pytest.mark.parametrize("source", ["setting", "placebos", "looks", "unit rows"])
def test_each_source_tells_the_noise_from_the_effects(source):
    experiments, placebos = simulate(HIDDEN, 600, 200 * (source == "placebos"))
    settings = {"noise_correlations": {"m1": {"m0": 0.6}}} if source == "setting" else {}
    if source == "looks":
        step = simulate(HIDDEN, 20, 600, seed=1)[1].estimate
        early = experiments.assign(estimate=experiments.estimate + step, std_error=np.sqrt(2), snapshot=1)
        experiments = pd.concat([early, experiments.assign(snapshot=2)])
    if source == "unit rows":
        rng, n = np.random.default_rng(0), 100
        effect = experiments.effect.to_numpy().reshape(-1, 1, 2)[:150] * (np.arange(n) % 2)[:, None]
        outcome = 5 * rng.multivariate_normal([0, 0], HIDDEN.noise, (150, n)) + effect
        units = pd.DataFrame(outcome.reshape(-1, 2), columns=["m0", "m1"]).assign(
            experiment_id=np.arange(150).repeat(n),
            variant=["control", "treatment"] * (75 * n),
            unit_id=np.arange(150 * n),
        )
        experiments = tarelift.estimate_units(
            units, outcome=["m0", "m1"], effect_scale="difference"
        ).experiments
    found = pair(analyze(experiments, placebos, **settings))
    assert found.noise_correlation == pytest.approx(0.6, abs=0.15)
    assert found.effect_correlation_lower < -0.6 < found.effect_correlation_upper < 0


def test_without_a_source_the_doubt_stays():
    found = pair(analyze(simulate(HIDDEN, 600)[0]))
    assert found.effect_correlation_upper - found.effect_correlation_lower > 0.4


@pytest.mark.parametrize("scale", [100, -0.01])
def test_one_measurement_in_other_units_counts_once(scale):
    experiments, _ = with_habit("textbook", 150)
    copy = experiments.query("metric == 'm2'").assign(
        metric="z", estimate=lambda x: scale * x.estimate, std_error=lambda x: abs(scale) * x.std_error
    )
    before = analyze(experiments)
    after = analyze(pd.concat([experiments, copy]), metrics={"z": {"higher_is_better": scale > 0}})
    for metric in ("m0", "m2"):
        pd.testing.assert_series_equal(shrunk(after, metric), shrunk(before, metric))
    pd.testing.assert_series_equal(shrunk(after, "z"), scale * shrunk(before, "m2"), rtol=1e-4)
    twins = pair(after, "z", "m2")
    assert (twins.effect_correlation, twins.slope) == pytest.approx((np.sign(scale), scale))


def test_a_total_beside_its_parts_does_no_harm():
    experiments, _ = simulate(Kind([(1, 0, even(0.5, 2))], even(0.3, 2), own_spread=0), 300)
    total = experiments.groupby("experiment_id", as_index=False).agg(
        estimate=("estimate", "sum"), effect=("effect", "sum"), std_error=("std_error", "mean")
    )
    total = total.assign(metric="m2", std_error=total.std_error * np.sqrt(even(0.3, 2).sum()))
    experiments = pd.concat([experiments.drop(columns="is_launched"), total])
    together, alone = (
        analyze(experiments, joint_metrics=x).effects.merge(experiments) for x in (True, False)
    )
    errors = [np.mean((rows.shrunk_mean - rows.effect) ** 2) for rows in (together, alone)]
    assert errors[0] < 1.03 * errors[1]
    assert together.effect.between(together.shrunk_lower, together.shrunk_upper).mean() > 0.85


def test_a_proxy_is_found_among_many_metrics():
    covariance = np.eye(20)
    covariance[np.ix_([3, 17], [3, 17])] = factor([0.95, 0.95], np.array([0.7, 3]))
    experiments, _ = simulate(Kind([(1, 0, covariance)], np.eye(20)), 200)
    result = analyze(experiments.drop(columns="is_launched"))
    assert {("m3", "m17"), ("m17", "m3")} <= {
        *zip(result.metric_pairs.metric, result.metric_pairs.other_metric, strict=True)
    }
    assert len(result.metric_pairs) < 10
    assert pair(result, "m3", "m17").slope == pytest.approx(0.95**2 * 0.7 / 3, abs=0.08)


@pytest.mark.parametrize(("estimate", "std_error"), [(99999, 0.01), (1e8, 1e8), (0.5, 1e-9)])
def test_an_absurd_cell_barely_moves_other_experiments(estimate, std_error):
    experiments, _ = with_habit("textbook", 200)
    before = analyze(experiments).effects
    experiments.loc[2, ["estimate", "std_error"]] = estimate, std_error
    after = analyze(experiments).effects
    moves = (after.shrunk_mean - before.shrunk_mean) / before.shrunk_sd
    assert moves[after.experiment_id != "0"].abs().max() < 0.25
    assert after.query("experiment_id == '0' and metric != 'm2'").shrunk_mean.abs().max() < 5
    if std_error < 1:
        assert after.query("experiment_id == '0' and metric == 'm2'").shrunk_mean.item() == pytest.approx(
            estimate
        )


def test_new_and_running_experiments_draw_on_their_other_metrics():
    experiments, _ = with_habit("textbook", 800)
    is_new = experiments.experiment_id.astype(int) >= 500
    new, past = experiments[is_new].drop(columns="is_launched"), analyze(experiments[~is_new])
    read = past.shrink(new.drop(columns="effect")).merge(new)
    alone = past.shrink(new.query("metric == 'm0'").drop(columns="effect")).merge(new)
    errors = [np.mean((x.shrunk_mean - x.effect)[x.metric == "m0"] ** 2) for x in (read, alone)]
    assert errors[0] < 0.85 * errors[1]
    running = analyze(
        experiments.assign(is_running=is_new, planned_std_error=experiments.std_error.where(is_new))
    )
    assert running.effects.query("is_running").shrunk_mean.to_numpy() == pytest.approx(
        read.shrunk_mean, abs=0.02
    )


@pytest.mark.slow
def test_totals_move_smoothly():
    experiments, _ = with_habit("textbook", 60, seed=3)
    totals = []
    for estimate in np.arange(0, 2, 0.1):
        experiments.loc[2, "estimate"] = estimate
        totals.append(analyze(experiments).impact.shrunk_total.to_numpy())
    claimed = experiments.query("is_launched and metric == 'm0'").estimate.sum()
    assert np.abs(np.diff(totals, axis=0)).max() < 0.05 * claimed


@pytest.mark.slow
def test_on_asos_half_way_readings_predict_the_rest_as_well_as_alone():
    looks = pd.read_csv(shared("data/asos/snapshots.csv")).query("variance_c > 0 and variance_t > 0")
    key, ratio = ["experiment_id", "variant", "metric"], looks.mean_t / looks.mean_c
    looks = looks.assign(
        variant="v" + looks.variant_id.astype(str),
        metric=looks.metric_id.astype(str),
        estimate=ratio - 1,
        std_error=np.sqrt(looks.variance_t / looks.count_t + ratio**2 * looks.variance_c / looks.count_c)
        / looks.mean_c,
    ).sort_values("time_since_start")
    last = looks.groupby(key)[["estimate", "std_error"]].transform("last")
    share = (last.std_error / looks.std_error) ** 2
    looks = looks.assign(rest=(last.estimate - share * looks.estimate) / (1 - share), gap=(share - 0.5).abs())
    half = looks[share < 0.8].sort_values("gap", kind="stable").drop_duplicates(key)
    together, alone = (
        tarelift.analyze(half[[*key, "estimate", "std_error"]], joint_metrics=x).effects.merge(half, on=key)
        for x in (True, False)
    )
    ratio = np.mean((together.shrunk_mean - together.rest) ** 2) / np.mean(
        (alone.shrunk_mean - alone.rest) ** 2
    )
    print(f"ASOS: {ratio:.3f} times the squared error of one metric at a time, on {len(half)} readings")
    assert ratio <= 1.03


@pytest.mark.full
def test_the_reference_programmes_have_half_of_mashrs_error(monkeypatch):
    monkeypatch.syspath_prepend(shared("suite"))
    import joint

    found = joint.figures(shared("suite/joint"))
    print(found)
    *excess, worst, alone, with_placebos = found.values()
    assert np.less_equal([*excess, worst], [0.7, 0.4, 0.17, 1.03]).all()
    assert min(alone, with_placebos) >= 0.8


@pytest.mark.full
@pytest.mark.parametrize("n_placebos", [0, 40])
@pytest.mark.parametrize("name", KINDS)
def test_no_kind_of_programme_is_harmed(name, n_placebos):
    found = score(partial(simulate, KINDS[name], 300, n_placebos), 20)
    assert found["error"] <= 1.03
    assert found["effects covered"] >= 0.85
    assert found["totals covered"] >= 0.8


OFTEN_UNSEEN = pytest.mark.xfail(reason="missing losers are often not seen among 150 results", strict=True)


@pytest.mark.full
@pytest.mark.parametrize(
    ("habit", "n"),
    [pytest.param(habit, 400, marks=[OFTEN_UNSEEN] * (habit == "missing losers")) for habit in HABITS]
    + [("missing losers", 1500)],
)
def test_other_metrics_totals_hold_under_each_habit(habit, n):
    found = score(partial(with_habit, habit, n), 20)
    print(found)
    assert found["error"] <= 1.03
    assert found["totals covered"] >= 0.8
