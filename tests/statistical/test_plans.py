"""Plans against the closed form for normal effects, and against simulated tests for other effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift
from tests.statistical.corpora import analyze_effects, corpus

N = 40_000


def normal_plan(mean, sd, noise, launch_cost):
    """The chance of a win, and the mean of the posterior mean's excess over the cost."""
    total = np.hypot(sd, noise)
    spread, net = sd**2 / total, mean - launch_cost
    gain = net * stats.norm.cdf(net / spread) + spread * stats.norm.pdf(net / spread)
    return stats.norm.sf((1.96 * noise - mean) / total), gain


@pytest.fixture(scope="module")
def normal():
    rng = np.random.default_rng(0)
    std_error = rng.lognormal(0, 0.3, N)
    arms = dict.fromkeys(["control_n", "treatment_n"], np.round(7000 / std_error**2))
    data = corpus(rng.normal(rng.normal(-0.2, 1, N), std_error), std_error, **arms)
    return tarelift.analyze(data, launch_cost=0.1, test_cost=0.08)


def test_plans_match_the_closed_form_for_normal_effects(normal):
    plans = normal.plans
    assert {0.25, 1, 4} <= set(plans.traffic_multiple)
    np.testing.assert_allclose(plans.std_error, plans.traffic_multiple**-0.5, rtol=0.01)
    prob_win, gain = normal_plan(-0.2, 1, plans.std_error, 0.1)
    print(np.abs(plans.prob_win - prob_win).max(), np.abs(plans.expected_gain + 0.08 - gain).max())
    np.testing.assert_allclose(plans.prob_win, prob_win, atol=0.01)
    np.testing.assert_allclose(plans.expected_gain, gain - 0.08, atol=0.025)
    per_traffic = (gain - 0.08) / plans.traffic_multiple
    assert per_traffic[plans.is_best].item() > 0.95 * per_traffic.max()


def test_rules_earn_alike_at_the_break_even_cost(normal):
    """By brute force, from the truth."""
    rng = np.random.default_rng(1)
    effect, std_error = rng.normal(-0.2, 1, 400_000), rng.lognormal(0, 0.3, 400_000)
    estimate = rng.normal(effect, std_error)
    by_posterior = -0.2 + (estimate + 0.2) / (1 + std_error**2) > 0.1
    differs = by_posterior.astype(int) - (estimate / std_error > 1.96)
    rules = normal.launch_policies
    assert rules.break_even_cost[rules.is_best].item() == pytest.approx(
        effect @ differs / differs.sum(), abs=0.025
    )
    assert rules.query("alpha == 0.025").break_even_cost.isna().all()


@pytest.mark.slow
def test_plans_match_simulated_tests_for_fat_tails():
    rng = np.random.default_rng(2)
    effect = 0.4 * rng.standard_t(2.5, N) - 0.15
    plans = analyze_effects(rng, effect, higher_is_better=False).plans
    gain, gaps = 0.15 - 0.4 * stats.t.ppf((np.arange(20_000) + 0.5) / 20_000, 2.5), []
    for plan in plans.query("traffic_multiple in (0.0625, 0.25, 1, 4, 16)").itertuples():
        estimate = rng.normal(gain, plan.std_error, (10, len(gain))).ravel()
        best = np.cumsum(np.tile(gain, 10)[np.argsort(-estimate)]).max() / len(estimate)
        gaps.append([plan.prob_win - np.mean(estimate > 1.96 * plan.std_error), plan.expected_gain - best])
    print(np.abs(gaps).max(axis=0))
    assert (np.abs(gaps) < [0.01, 0.025]).all()


@pytest.mark.slow
def test_traffic_does_not_remove_the_spread_of_bias():
    rng = np.random.default_rng(3)
    std_error = rng.lognormal(0, 0.5, (2, 10_000))
    errors = rng.normal(0, np.hypot(std_error, 1))
    placebos = pd.DataFrame({"estimate": errors[1], "std_error": std_error[1]})
    plans = tarelift.analyze(corpus(rng.normal(0, 1.5, 10_000) + errors[0], std_error[0]), placebos).plans
    prob_win, gain = normal_plan(0, 1.5, np.hypot(plans.std_error, 1), 0)
    np.testing.assert_allclose(plans.prob_win, prob_win, atol=0.015)
    np.testing.assert_allclose(plans.expected_gain, gain, atol=0.04)


def test_days_follow_from_the_traffic(normal):
    assert normal.plan(1000).query("traffic_multiple == 1").days.item() == pytest.approx(14, rel=0.02)
    chosen = normal.plan(1000, days=[5, 20], median_traffic=10_000)
    prob_win, gain = normal_plan(-0.2, 1, np.sqrt([2, 0.5]), 0.1)
    np.testing.assert_allclose(chosen.prob_win, prob_win, atol=0.01)
    np.testing.assert_allclose(chosen.expected_gain, gain - 0.08, atol=0.025)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"traffic_per_day": 0}, "above 0"),
        ({"traffic_per_day": "many"}, "above 0"),
        ({"traffic_per_day": 1000, "days": 1000}, "give `days` from"),
        ({"traffic_per_day": 1000, "metric": "efect"}, "effect"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(normal, arguments, message):
    with pytest.raises(tarelift.InputError, match=message):
        normal.plan(**arguments)


def test_no_size_is_best_where_none_pays():
    result = analyze_effects(np.random.default_rng(4), np.linspace(-3, 3, 100), test_cost=5)
    assert not result.plans.is_best.any()
    with pytest.raises(tarelift.InputError, match="median_traffic"):
        result.plan(1000)
