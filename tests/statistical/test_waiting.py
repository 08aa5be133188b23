"""The value of waiting against its closed form, and stopping by it against a fixed horizon."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift
from tests.statistical.corpora import corpus
from tests.statistical.followed_up import EFFECTS

# Estimates of N(0, 1) effects with unit noise, evenly spread.
FINISHED = corpus(np.sqrt(2) * stats.norm.ppf((np.arange(4000) + 0.5) / 4000))


def decide(running, finished=FINISHED, **settings):
    """Ids start with a letter, and so sort after the finished ones."""
    rows = pd.concat([finished, pd.DataFrame(running).assign(is_running=True)])
    decisions = tarelift.analyze(rows, **settings).decisions
    is_running = decisions.experiment_id.str[0].str.isalpha()
    assert decisions.value_of_waiting[~is_running].isna().all()
    return decisions[is_running].reset_index(drop=True)


def excess(mean, sd):
    return mean * stats.norm.cdf(mean / sd) + sd * stats.norm.pdf(mean / sd)


@pytest.mark.parametrize("sign", [-1, pytest.param(1, marks=pytest.mark.slow)])
def test_it_matches_the_closed_form_for_normal_effects(sign):
    estimate = np.array([-6, -1, 0.5, 1, 2, 8])
    running = {"experiment_id": list("abcdef"), "estimate": sign * estimate, "std_error": 2.0}
    costs = {"launch_cost": 0.2, "test_cost": 0.05}
    found = decide(running | {"planned_std_error": 1.0}, higher_is_better=sign > 0, **costs)
    added, net = 0.75 * np.array([[1 / 16], [1 / 8], [1 / 4], [1 / 2], [1]]), estimate / 5 - 0.2
    rate = excess(-0.2, np.sqrt(0.5)) - 0.05
    values = excess(net, np.sqrt(0.8 - 1 / (1.25 + added))) - np.maximum(net, 0) - rate * added
    np.testing.assert_allclose(found.value_of_waiting, np.maximum(values.max(axis=0), 0), atol=0.01)
    expected = np.select([values.max(axis=0) > 0, net > 0], ["keep running", "launch"], "do not launch")
    assert found.recommendation.tolist() == expected.tolist()
    assert len(set(expected)) == 3
    assert found.reason[[0, 5]].str.contains("not worth its traffic").all()


def test_a_test_stops_at_its_plan_and_goes_on_without_one():
    found = decide(
        {"experiment_id": list("ab"), "estimate": 0.1, "std_error": 1.5, "planned_std_error": [1.5, None]}
    )
    assert found.recommendation.tolist() == ["launch", "keep running"]
    assert found.value_of_waiting[0] == 0


def test_arms_are_weighed_against_each_other():
    """Either of the first two is sure to beat the control, so alone it would launch."""
    found = decide(
        {
            "experiment_id": list("aaab"),
            "variant": list("xyzx"),
            "estimate": [7, 7, -7, 7],
            "std_error": 2.0,
            "planned_std_error": 1.0,
        }
    )
    assert found.recommendation.tolist() == ["keep running", "keep running", "do not launch", "launch"]
    added = 0.75 * np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
    values = np.sqrt((0.8 - 1 / (1.25 + added)) / np.pi) - 1.5 * added * excess(0, np.sqrt(0.5))
    np.testing.assert_allclose(found.value_of_waiting[:3], values.max(), atol=0.01)


def test_a_winner_waits_for_a_guardrail_in_doubt_but_not_for_one_that_is_broken():
    harms = FINISHED[::10].assign(
        metric="speed", estimate=lambda x: np.random.default_rng(0).permutation(x.estimate)
    )
    running = {
        "experiment_id": list("abcabc"),
        "metric": ["sales"] * 3 + ["speed"] * 3,
        "estimate": [8, 8, 8, 8, -1, -20],
        "std_error": 2.0,
        "planned_std_error": 1.0,
    }
    finished = pd.concat([FINISHED[::10].assign(metric="sales"), harms])
    found = decide(running, finished, primary_metric="sales", guardrails={"speed": 0.5})
    assert found.recommendation.tolist() == ["launch", "keep running", "do not launch"]


def test_without_a_distribution_a_test_runs_to_its_plan():
    running = {"experiment_id": list("ab"), "estimate": 3.0, "std_error": 1.0, "planned_std_error": [0.5, 1]}
    found = decide(running, FINISHED[:3])
    assert found.recommendation.tolist() == ["keep running", "launch"]
    assert found.value_of_waiting.isna().all()


def gains_per_traffic(rng, true, finished, n_arms=1, with_plans=True, test_cost=0, launch_cost=0):
    """When each test stops as it is told, and when each runs to its end. There are six looks."""
    n, shares = len(true), np.arange(1, 7)[:, None] / 6
    steps = (rng.normal(size=(6, n)) + rng.normal(size=(6, n // n_arms)).repeat(n_arms, axis=1)) / np.sqrt(12)
    looks = pd.DataFrame(
        {
            "experiment_id": [f"t{look} {arm // n_arms:05}" for look in range(6) for arm in range(n)],
            "variant": [f"v{arm % n_arms}" for arm in range(6 * n)],
            "estimate": (true + steps.cumsum(axis=0) / shares).ravel(),
            "std_error": np.repeat(shares**-0.5, n),
        }
    )
    looks["planned_std_error"] = np.where(with_plans | (looks.std_error == 1), 1.0, np.nan)
    found = decide(looks, finished, test_cost=test_cost, launch_cost=launch_cost)
    goes_on = (found.recommendation == "keep running").to_numpy().reshape(6, -1, n_arms).any(axis=2)
    launches = (found.recommendation == "launch").to_numpy().reshape(6, n) * (true - launch_cost)
    gains, end = launches.reshape(6, -1, n_arms).sum(axis=2) - test_cost, goes_on.argmin(axis=0)
    return gains[end, np.arange(len(end))].sum() / shares[end].sum(), gains[-1].mean()


@pytest.mark.parametrize(
    ("shape", "n", "options"),
    [
        pytest.param("fat tails", 600, {}, marks=pytest.mark.slow),
        *(
            pytest.param(shape, 3000, options, marks=pytest.mark.full)
            for shape in EFFECTS
            for options in ({}, {"with_plans": False}, {"n_arms": 3}, {"test_cost": 0.1, "launch_cost": 0.2})
        ),
    ],
)
def test_stopping_by_it_earns_more_for_the_same_traffic(shape, n, options):
    rng = np.random.default_rng(0)
    finished = corpus(rng.normal(EFFECTS[shape](rng, 500)))
    stopping, fixed = gains_per_traffic(rng, EFFECTS[shape](rng, n), finished, **options)
    print(shape, options, stopping / fixed)
    assert stopping > fixed > 0
