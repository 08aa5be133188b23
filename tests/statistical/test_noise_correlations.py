"""The correlations of errors that unit rows give, against those of estimates from repeated experiments."""

import numpy as np
import pandas as pd
import pytest

import tarelift
from tarelift import estimate_units

OUTCOMES = ["spend", "orders", "visits", "rating"]
DESIGN = {"outcome": OUTCOMES, "denominator": {"orders": "visits"}, "placebos": "none"}


def users(n_experiments, n, seed=0):
    """CUPED removes most of what spend shares with visits. The treatment doubles spend, and flips the sign
    of its link to the rating, which a third of the users don't give."""
    rng = np.random.default_rng(seed)
    size = n_experiments * n
    habit, mood, luck = rng.normal(size=(3, size))
    is_treated = rng.random(size) < 0.3
    visits = 1 + rng.poisson(np.exp(1 + 0.4 * habit + 0.2 * mood))
    rating = np.where(is_treated, -0.3, 1) * mood + 0.5 * luck - 5
    return pd.DataFrame(
        {
            "experiment_id": np.repeat(range(n_experiments), n),
            "unit_id": range(size),
            "variant": np.where(is_treated, "b", "control"),
            "spend": 20 + 20 * is_treated + 6 * habit + 2 * mood + rng.normal(size=size),
            "pre_spend": np.where(rng.random(size) < 0.05, np.nan, 20 + 6 * habit),
            "orders": rng.binomial(visits, 1 / (1 + np.exp(mood - luck))),
            "visits": visits,
            "rating": np.where(rng.random(size) < 1 / 3, np.nan, rating),
        }
    )


def stated(experiments):
    """By experiment, metric and other metric."""
    found = {
        (row.experiment_id, row.metric, other["metric"]): other["correlation"]
        for row in experiments.itertuples()
        for other in row.noise_correlations
    }
    return pd.Series(found).sort_index()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some of the units")
@pytest.mark.parametrize("scale", ["lift", pytest.param("difference", marks=pytest.mark.full)])
def test_they_are_those_of_repeated_experiments(scale):
    n_experiments = 1200
    experiments = estimate_units(users(n_experiments, 120), **DESIGN, effect_scale=scale).experiments
    seen = experiments.pivot(index="experiment_id", columns="metric", values="estimate").corr()
    for (metric, other), ours in stated(experiments).groupby(level=[1, 2]).mean().items():
        assert abs(np.arctanh(ours) - np.arctanh(seen.loc[metric, other])) < 3 / np.sqrt(n_experiments)


@pytest.mark.parametrize("ids", ["numbers", "text", "none"])
def test_they_are_near_the_units_own_whatever_the_ids(ids):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        {"variant": rng.choice(["control", "b", "c"], 30_000), "bought": rng.random(30_000) < 0.3}
    )
    rows["spend"] = rows.bought * rng.exponential(size=len(rows))
    rows["cents"] = -100 * rows.spend
    if ids != "none":
        rows["unit_id"] = rows.index if ids == "numbers" else [f"user {number}" for number in rows.index]
    design = {"outcome": ["bought", "spend", "cents"], "effect_scale": "difference"}
    ours, shuffled = (estimate_units(given, **design).experiments for given in (rows, rows[::-1]))
    found = stated(ours[ours.variant == "c"])["experiment"]
    assert found["spend", "cents"] == -1
    assert found["spend", "bought"] == found["bought", "spend"]
    assert found["spend", "bought"] == pytest.approx(rows.spend.corr(rows.bought), abs=0.04)
    assert stated(shuffled).equals(stated(ours))


@pytest.mark.filterwarnings("ignore:Some of the units")
def test_a_row_for_each_metric_gives_the_same_and_the_analysis_keeps_them():
    wide = users(2, 400).drop(columns=["pre_spend", "orders"])
    long = wide.melt(["experiment_id", "unit_id", "variant"], var_name="metric", value_name="outcome")
    alone = long[long.metric == "spend"].assign(experiment_id=9)
    expected = estimate_units(wide, outcome=["spend", "visits", "rating"]).experiments
    kept = tarelift.analyze(*estimate_units(pd.concat([long, alone]))[:2]).experiment_estimates
    assert kept.noise_correlations.isna().tolist() == (kept.experiment_id == "9").tolist()
    assert stated(kept.dropna(subset="noise_correlations")).equals(stated(expected))
