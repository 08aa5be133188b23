"""Difference in differences and synthetic control, and the coverage of their placebo intervals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import minimize

import tarelift
from tarelift import estimate_panel
from tests.simulated_designs import panel
from tests.support import shared

METHODS = ["difference_in_differences", "synthetic_control"]
PROP_99 = {"unit_id": "state", "period": "year", "outcome": "packs_per_capita", "treated": "California"}
SCENARIOS = {
    "serial correlation": {},
    "random walks": {"rho": 1},
    "treated unit 3 times as noisy": {"loudness": 3},
    "10 treated units": {"n_treated": 10, "n_controls": 40},
    "diverging trends": {"factors": 0.5},
    "4 periods before": {"n_before": 4, "length": 4},
    "2 controls, so placebos in time only": {"n_controls": 2, "n_before": 80, "length": 6},
}


def coverage(method, scenario, n):
    rng = np.random.default_rng(0)
    panels = pd.concat(panel(rng, **SCENARIOS[scenario]).assign(experiment_id=i) for i in range(n))
    estimated = estimate_panel(panels, method=method)
    effects = tarelift.analyze(estimated.experiments, estimated.placebos).effects
    assert len(effects) == n
    return ((effects.adjusted_lower < 2) & (effects.adjusted_upper > 2)).mean()


@pytest.fixture(scope="module")
def rows():
    return panel(np.random.default_rng(1), n_controls=12, n_treated=2, n_before=16, length=4)


@pytest.mark.parametrize(
    ("method", "published", "tolerance"), [(METHODS[0], -27.35, 0.005), (METHODS[1], -19.5, 0.1)]
)
def test_proposition_99(method, published, tolerance):
    estimated = estimate_panel(
        pd.read_csv(shared("data/prop99/panel.csv")), **PROP_99, start=1989, method=method
    )
    (effect,) = tarelift.analyze(estimated.experiments, estimated.placebos).effects.itertuples()
    assert effect.raw_estimate == pytest.approx(published, abs=tolerance)
    assert effect.n_placebos == 38 + 1
    assert effect.adjusted_lower < published < effect.adjusted_upper
    # The placebos' spread is the whole error, with nothing added on top.
    assert np.isnan(effect.raw_std_error)
    assert effect.adjusted_sd < 1.15 * estimated.placebos.estimate.std()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scenario", ["serial correlation", "treated unit 3 times as noisy"])
def test_intervals_cover(method, scenario):
    assert 0.85 <= coverage(method, scenario, 150) <= 0.98


@pytest.mark.full
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_intervals_cover_in_every_scenario(method, scenario):
    covered = coverage(method, scenario, 1000)
    print(f"\n{method}, {scenario}: {covered:.1%}")
    assert 0.85 <= covered <= 0.98


def test_difference_in_differences_equals_two_way_fixed_effects(rows):
    peer = smf.ols("outcome ~ is_treated + C(unit_id) + C(period)", rows).fit().params["is_treated[T.True]"]
    assert estimate_panel(rows).experiments.estimate[0] == pytest.approx(peer)


def test_synthetic_control_equals_a_general_solver(rows):
    outcomes = rows.outcome.to_numpy().reshape(14, 20)
    gaps = outcomes[:2].mean(axis=0) - outcomes[2:]
    weights = minimize(
        lambda own: np.sum((own @ gaps[:, :16]) ** 2),
        np.full(12, 1 / 12),
        bounds=[(0, 1)] * 12,
        constraints={"type": "eq", "fun": lambda own: own.sum() - 1},
        tol=1e-12,
    ).x
    ours = estimate_panel(rows, method="synthetic_control").experiments.estimate[0]
    assert ours == pytest.approx((weights @ gaps[:, 16:]).mean(), abs=1e-4)


def test_time_windows_are_disjoint_and_as_long_as_the_experiment(rows):
    placebos = estimate_panel(rows, placebos="time").placebos
    assert set(placebos.placebo_id) == {"experiment: window from 12", "experiment: window from 8"}


@pytest.mark.parametrize("method", METHODS)
def test_order_and_units_do_not_matter(rows, method):
    rescaled = rows.assign(outcome=rows.outcome / 1e6).sample(frac=1, random_state=0)
    for ours, wanted in zip(
        *(estimate_panel(own, method=method)[:2] for own in (rescaled, rows)), strict=True
    ):
        assert (1e6 * ours.estimate).tolist() == pytest.approx(wanted.estimate.tolist())


@pytest.mark.parametrize(
    ("spell", "start"),
    [
        (lambda at: pd.Timestamp("2026-01-01") + pd.Timedelta(days=at), "2026-01-17"),
        (lambda at: f"{at + 1:02}/01/2026", "2026-01-17"),
        (lambda at: f"{2020 + at // 4}Q{at % 4 + 1}", "2024Q1"),
        (lambda at: f"Week {at}", 16),
    ],
    ids=["timestamps", "day first", "quarters", "weeks"],
)
def test_periods_as_people_write_them(rows, spell, start):
    given = rows.assign(period=rows.period.map(spell)).drop(columns="is_treated")
    ours = estimate_panel(given, treated=[0, 1], start=start).experiments.estimate[0]
    assert ours == estimate_panel(rows).experiments.estimate[0]


@pytest.mark.parametrize("spelling", ["2026-W{:02}", "2026-{:02}"])
def test_a_date_is_not_placed_among_weeks_or_months(rows, spelling):
    with pytest.raises(tarelift.InputError, match="not written like the period"):
        estimate_panel(rows.assign(period=rows.period.map(spelling.format)), treated=0, start="2026-04-13")


def test_a_lift_is_over_the_counterfactual(rows):
    difference, lift = (
        estimate_panel(rows, effect_scale=own).experiments.estimate[0] for own in ("difference", "lift")
    )
    assert lift == pytest.approx(difference / (rows.outcome[rows.is_treated].mean() - difference))


def test_each_cohort_is_compared_with_the_never_treated(rows):
    staggered = rows.assign(is_treated=rows.is_treated | ((rows.unit_id == 2) & rows.period.between(10, 14)))
    experiments = estimate_panel(staggered).experiments.set_index("variant")
    for variant, others in (("16 to 19", [2]), ("10 to 14", [0, 1])):
        alone = estimate_panel(staggered[~staggered.unit_id.isin(others)]).experiments
        assert experiments.estimate[variant] == pytest.approx(alone.estimate[0])


def test_bad_rows_are_counted_and_gaps_filled():
    """Without noise, interpolation is exact."""
    unit, period = np.indices((12, 20)).reshape(2, -1)
    is_treated = (unit == 0) & (period >= 16)
    rows = pd.DataFrame(
        {
            "unit_id": unit,
            "period": period.astype(str),
            "outcome": unit + period**2 + 5.0 * is_treated,
            "is_treated": is_treated,
        }
    )
    rows.loc[[17, 45], "outcome"] = np.nan, np.inf
    rows.loc[[65, 67], "is_treated"] = True
    rows = rows[(unit != 11) | (period < 17)]
    extra = [
        rows[:2],
        rows[85:86].assign(outcome=-1.0),
        rows[:3].assign(period="total"),
        rows[:1].assign(period="99"),
    ]
    with pytest.warns(UserWarning, match="set aside"):
        estimated = estimate_panel(pd.concat([rows, *extra]))
    assert estimated.experiments.estimate.tolist() == pytest.approx([5])
    assert dict(estimated.issues[["reason", "n_rows"]].to_numpy()) == {
        "outcome is missing or not a finite number": 2,
        "unit's treatment stops and starts again": 20,
        "unit lacks over a quarter of the periods before treatment or during it": 17,
        "duplicate of a row in use": 2,
        "unit and period repeat with different values": 2,
        "period is not a number or a date": 3,
        "period has outcomes for under half of the controls": 1,
        "unit lacks some periods, which were interpolated": 3 * 19,
    }


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"treated": "100", "start": 16}, "Did you mean `10`"),
        ({"treated": 0}, "give `start`"),
        ({"treated": 0, "start": 99}, "no usable treated unit"),
        ({"treated": 0, "start": "March"}, "year first"),
        ({"treated": list(range(14)), "start": 16}, "never treated"),
        ({"is_treated": "treated"}, "Did you mean `is_treated`"),
    ],
)
def test_a_bad_design_names_its_fix(rows, design, message):
    with pytest.raises(tarelift.InputError, match=message):
        estimate_panel(rows, **design)
