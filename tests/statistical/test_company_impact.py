"""Company-wide totals, money and totals of chosen launches, from raw input."""

import numpy as np
import pandas as pd
import pytest

from tarelift import InputError, analyze
from tests.untidy import assert_same


def lifts(seed, n=150, metric="orders"):
    """Conversion tests on parts of a site, whose winners launch."""
    rng = np.random.default_rng(seed)
    truth = np.expm1(0.03 * rng.standard_t(5, n))
    counts = {"control_conversions": rng.binomial(20_000, 0.1, n), "control_n": 20_000, "treatment_n": 20_000}
    rows = pd.DataFrame({**counts, "treatment_conversions": rng.binomial(20_000, 0.1 * (1 + truth))})
    return rows.assign(
        experiment_id=[f"{seed}_{i}" for i in range(n)],
        metric=metric,
        reach=rng.choice([0.1, 0.5, 1], n),
        period=rng.choice(["FY27 H1", "FY27 H2"], n),
        date="2026-01-01",
        is_launched=rows.treatment_conversions > 1.05 * rows.control_conversions,
        truth=truth,
    )


@pytest.fixture(scope="module")
def two_metrics():
    given = pd.concat(
        [lifts(0, 60), lifts(1, 60, "refunds").assign(experiment_id=lifts(0, 60).experiment_id)]
    )
    for name in ("is_launched", "period"):
        given[name] = given[name].where(given.metric == "orders")
    own = {
        "orders": {"unit": "lift", "unit_value": 1e6},
        "refunds": {"unit_value": 50, "higher_is_better": False},
    }
    return given, analyze(given, metrics=own)


def test_lifts_compound_by_reach_and_are_worth_their_unit_value(two_metrics):
    given, result = two_metrics
    launches = result.effects.query("is_launched").merge(given[["experiment_id", "metric", "reach"]])
    factors = (1 + launches.reach * launches.shrunk_mean).groupby([launches.metric, launches.period]).prod()
    impact = result.impact.set_index(["metric", "period"])
    assert impact.company_total[factors.index].tolist() == pytest.approx(factors - 1)
    orders, refunds = impact.loc["orders", "all"], impact.loc["refunds", "all"]
    assert orders.value_total_lower == pytest.approx(1e6 * orders.company_total_lower)
    assert refunds.value_total_lower == pytest.approx(-50 * refunds.company_total_upper)
    assert result.tables["metrics"]["unit"].to_pylist() == ["lift", None]


def test_differences_add_by_reach():
    (total, *_) = analyze(lifts(0, 30).assign(reach="25%"), effect_scale="difference").impact.itertuples()
    assert total.company_total_upper == pytest.approx(total.shrunk_total_upper / 4)
    assert np.isnan(total.value_total)


def test_the_total_of_a_periods_launches_is_its_row_of_impact(two_metrics):
    _, result = two_metrics
    chosen = result.effects.query("is_launched and period == 'FY27 H2'")
    total = result.total(chosen)
    assert_same(total, result.impact.query("period == 'FY27 H2'")[total.columns])
    assert_same(result.total(chosen.experiment_id), total)
    assert not result.total([]).drop(columns="metric").any(axis=None)
    dropped = result.effects.query("not is_launched").iloc[0]
    assert result.total(dropped.experiment_id).shrunk_total[0] == pytest.approx(dropped.shrunk_mean)


def test_a_launch_that_cannot_be_totalled_is_refused():
    rows = {"experiment_id": list("aab"), "variant": list("xyx"), "is_running": [False, False, True]}
    result = analyze(pd.DataFrame(rows).assign(estimate=[1, 2, 3], std_error=1))
    assert result.total([("a", "y")]).claimed_total[0] == 2
    for launch, message in {"a": "variants: `x`, `y`", "b": "is running", "c": "No experiment"}.items():
        with pytest.raises(InputError, match=message):
            result.total([launch])


@pytest.mark.parametrize(
    "n", [pytest.param(60, marks=pytest.mark.slow), pytest.param(400, marks=pytest.mark.full)]
)
def test_company_totals_cover_the_truth(n):
    given = pd.concat(lifts(seed, metric=f"m{seed}") for seed in range(n))
    launches = given[given.is_launched]
    truth = (1 + launches.reach * launches.truth).groupby(launches.metric).prod() - 1
    impact = analyze(given).impact.query("period == 'all'").set_index("metric").loc[truth.index]
    coverage = truth.between(impact.company_total_lower, impact.company_total_upper).mean()
    assert coverage == pytest.approx(0.9, abs=0.02 + 2 * np.sqrt(0.09 / n))
    assert impact.company_total.mean() == pytest.approx(truth.mean(), rel=0.15)
