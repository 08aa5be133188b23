"""The methods for panels, and the coverage of their placebo intervals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import minimize

import tarelift
from tarelift import estimate_panel
from tests.simulated_designs import as_panel, markets, panel
from tests.support import shared

METHODS = ["difference_in_differences", "synthetic_control", "ridge"]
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


def analyzed(given, **design):
    estimated = estimate_panel(given, **design)
    return tarelift.analyze(estimated.experiments, estimated.placebos)


def many(make, n, seed=0, **shape):
    rng = np.random.default_rng(seed)
    return pd.concat(make(rng, **shape).assign(experiment_id=i) for i in range(n))


def covered(effects, truth):
    return ((effects.adjusted_lower < truth) & (truth < effects.adjusted_upper)).mean()


def coverage(method, scenario, n):
    effects = analyzed(many(panel, n, **SCENARIOS[scenario]), method=method).effects
    assert len(effects) == n
    return covered(effects, 2)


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


@pytest.mark.full
@pytest.mark.parametrize(
    ("method", "scenario"),
    [(METHODS[0], "treated unit 3 times as noisy"), (METHODS[1], "serial correlation")],
)
def test_intervals_cover(method, scenario):
    assert 0.85 <= coverage(method, scenario, 150) <= 0.98


@pytest.mark.full
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_intervals_cover_in_every_scenario(method, scenario):
    share = coverage(method, scenario, 400)
    print(f"\n{method}, {scenario}: {share:.1%}")
    assert 0.85 <= share <= 0.98


def test_difference_in_differences_equals_two_way_fixed_effects(rows):
    peer = smf.ols("outcome ~ is_treated + C(unit_id) + C(period)", rows).fit().params["is_treated[T.True]"]
    assert estimate_panel(rows, method=METHODS[0]).experiments.estimate[0] == pytest.approx(peer)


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


def test_each_cohort_is_compared_with_the_never_treated_and_pooled(rows):
    staggered = rows.assign(is_treated=rows.is_treated | ((rows.unit_id == 2) & rows.period.between(10, 14)))
    result = analyzed(staggered)
    totals = result.panel_totals.set_index("cohort")
    for cohort, others in (("16 to 19", [2]), ("10 to 14", [0, 1])):
        alone = estimate_panel(staggered[~staggered.unit_id.isin(others)]).experiments
        assert totals.estimate[cohort] == pytest.approx(alone.estimate[0])
    whole = totals.incremental_total["all"]
    assert whole == pytest.approx(totals.incremental_total.drop("all").sum())
    assert result.effects.raw_estimate.tolist() == pytest.approx([whole / staggered.is_treated.sum()])
    path = result.panel_paths.query("is_treated")
    assert path.n_units @ (path.observed - path.counterfactual) == pytest.approx(whole)
    assert path.n_units @ path.observed == pytest.approx(staggered.outcome[staggered.is_treated].sum())


@pytest.mark.full
def test_staggered_starts_give_one_effect_that_covers():
    given = many(markets, 60, starts={3: 18, 15: 18, 9: 24, 12: 30})
    effects = analyzed(given, effect_scale="lift").effects
    assert len(effects) == 60
    assert effects.raw_estimate.mean() == pytest.approx(0.04, abs=0.005)
    assert covered(effects, 0.04) >= 0.85


@pytest.mark.parametrize(
    ("method", "rank", "n"),
    [("synthetic_control", 24, 100)]
    + [
        pytest.param(method, rank, 400, marks=pytest.mark.full)
        for method in METHODS[1:]
        for rank in (24, 12, 0)
    ],
)
def test_markets_of_unlike_size(method, rank, n):
    effects = analyzed(many(markets, n, rank=rank), method=method, effect_scale="lift").effects
    miss = effects.raw_estimate.mean() - 0.04
    print(f"\n{method}, market {rank}: covers {covered(effects, 0.04):.1%}, misses by {miss:.2%}")
    assert covered(effects, 0.04) >= 0.85
    assert abs(miss) < 0.005


@pytest.mark.parametrize(
    ("treated", "method", "effect_scale"), [(0, "ridge", "lift"), (7, "synthetic_control", "difference")]
)
def test_a_season_that_starts_with_treatment_is_no_effect(treated, method, effect_scale):
    """The controls alone show that it is proportional, and the treated market lies outside their range."""
    size, period = 2.0 ** np.arange(8)[:, None], np.arange(12)
    outcome = size * (1 + 0.4 * (period >= 8)) * np.random.default_rng(0).normal(1, 0.005, (8, 12))
    outcome[3, 9], outcome[4] = np.nan, 0
    given = as_panel(outcome, np.zeros((8, 12), bool))
    with pytest.warns(UserWarning, match="0 in every period"):
        result = analyzed(given, treated=treated, start=8, method=method, effect_scale=effect_scale)
    assert abs(result.effects.raw_estimate[0]) < 0.015 * (1 if effect_scale == "lift" else size[treated, 0])


@pytest.mark.parametrize("method", METHODS)
def test_placebos_of_a_lift_are_usable_however_wild(method):
    outcome = np.random.default_rng(0).lognormal(0, 1, (12, 9)) * 4.0 ** np.arange(12)[:, None]
    outcome[1:6, 7:] = 0
    given = as_panel(outcome, np.zeros((12, 9), bool))
    result = analyzed(given, treated=11, start=7, method=method, effect_scale="lift")
    assert result.effects.n_placebos[0] >= 11
    assert result.input_issues.empty


@pytest.mark.parametrize("method", METHODS)
def test_two_periods_are_enough(method):
    outcome = np.array([[8, 15], [40, 47.2], [5, 8], [12, 15.1], [30, 32.9], [55, 58]])
    (effect,) = analyzed(
        as_panel(outcome, outcome < 0), treated=[0, 1], start=1, method=method
    ).effects.itertuples()
    assert effect.raw_estimate == pytest.approx(7.1 - 3, abs=0.03)
    assert 0 < effect.adjusted_lower < 4.1 < effect.adjusted_upper


def test_a_market_on_a_trend_of_its_own_is_a_poor_fit():
    sound = markets(np.random.default_rng(0), rank=12, lift=0)
    astray = sound.assign(outcome=sound.outcome * (1 + 0.012 * sound.period * (sound.unit_id == 12)))
    result = analyzed(pd.concat([sound.assign(experiment_id="a"), astray.assign(experiment_id="b")]))
    assert result.findings.query("code == 'poor_fit'").experiment_id.tolist() == ["b"]
    assert covered(result.effects, 0) == 1
    assert result.effects.adjusted_sd[1] > 2 * result.effects.adjusted_sd[0]


@pytest.mark.full
def test_a_plan_s_effect_is_detected_as_often_as_it_says():
    given = many(markets, 100, rank=12, n_before=36, lift=0)
    plans = tarelift.plan_panel(given[given.period < 36], 6, treated=12, effect_scale="lift")
    lift = given.experiment_id.astype(str).map(plans.set_index("experiment_id").detectable_effect)
    tested = given.assign(outcome=given.outcome * (1 + lift * given.is_treated))
    assert analyzed(tested, effect_scale="lift").effects.is_win.mean() == pytest.approx(0.8, abs=0.12)


def test_a_plan_is_a_rehearsal_on_the_last_periods(rows):
    plans = tarelift.plan_panel(rows, [4], treated=[0, 1])
    spread = np.sqrt(np.mean(estimate_panel(rows).placebos.estimate ** 2))
    # Student's t at 97.5% and 80%, for 8 placebos.
    assert plans.detectable_effect.tolist() == pytest.approx([(2.306 + 0.889) * spread], rel=1e-3)


@pytest.fixture(scope="module")
def cities():
    rows = pd.read_csv(shared("data/geolift/campaign.csv")).set_axis(["unit_id", "outcome", "period"], axis=1)
    return rows.assign(day=rows.period.rank(method="dense"))


@pytest.mark.full
@pytest.mark.parametrize("method", ["ridge", *METHODS[:2]])
def test_geolift_s_cities_before_their_campaign(cities, method):
    given = pd.concat(
        cities[cities.day < start + 15].assign(
            experiment_id=f"{city} {start}",
            is_treated=lambda rows, city=city, start=start: (rows.unit_id == city) & (rows.day >= start),
        )
        for start in (46, 61, 76)
        for city in cities.unit_id.unique()
    )
    effects = analyzed(given, effect_scale="lift", method=method).effects
    error = np.sqrt(np.mean(effects.raw_estimate**2))
    print(f"\n{method}: an error of {error:.1%}, covering {covered(effects, 0):.1%}")
    assert covered(effects, 0) >= 0.85
    assert (error <= 0.036) or method != "ridge"


def test_geolift_s_campaign(cities):
    effects = analyzed(
        cities, treated=["chicago", "portland"], start="2021-04-01", effect_scale="lift"
    ).effects
    assert covered(effects, 0.054) == 1


@pytest.mark.parametrize(
    ("zone", "step"), [("Europe/Berlin", "D"), ("Europe/Berlin", "h"), ("Pacific/Auckland", "D")]
)
def test_periods_and_bounds_share_a_zone(rows, zone, step, tmp_path):
    """In Berlin summer time ends among these periods."""
    moments = pd.date_range(
        "2026-10-24 20:00" if step == "h" else "2026-10-15", periods=20, freq=step, tz=zone
    )
    given = rows.assign(period=moments[rows.period]).drop(columns="is_treated")
    given.to_parquet(tmp_path / "zoned.parquet")
    local = {"start": moments[15].tz_localize(None), "end": moments[17].tz_localize(None)}
    in_utc = given.assign(period=given.period.dt.tz_convert("UTC"))
    ways = [
        (tmp_path / "zoned.parquet", local),
        (given, {"start": moments[15].tz_convert("UTC"), "end": moments[17]}),
        (in_utc, local | ({} if step == "D" and "Pacific" not in zone else {"time_zone": zone})),
    ]
    ways += [(given.astype({"period": str}), local)] * (step == "D")
    expected = estimate_panel(rows, treated=0, start=15, end=17).experiments.estimate[0]
    for table, bounds in ways:
        assert estimate_panel(table, treated=0, **bounds).experiments.estimate[0] == expected


def test_paths_are_charted(rows, tmp_path):
    result = analyzed(rows, name="<b>")
    figure = result.plot.panel()
    assert figure.data[0].y == pytest.approx(
        rows[rows.unit_id < 2].groupby("period").outcome.mean(), rel=1e-4
    )
    assert [(shade.x0, shade.x1) for shade in figure.layout.shapes] == [(15.5, 19.5)]
    pd.testing.assert_frame_equal(result.panel_paths, estimate_panel(rows, name="<b>").panel_paths)
    result.write_report(tmp_path / "report.html")
    with pytest.raises(tarelift.InputError, match="no such estimate"):
        result.plot.panel(experiment="other")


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
        ({"treated": 0, "start": 16, "length": 4}, "no `start`"),
        ({"time_zone": "Berlin"}, "Europe/Berlin"),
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
