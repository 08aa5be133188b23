"""Kinds of corpus that have broken other tools."""

import numpy as np
import pandas as pd
import pytest

import tarelift
from tests.support import shared


def corpus(estimate, std_error=1.0, **columns):
    ids = [f"e{number:06}" for number in range(len(estimate))]
    return pd.DataFrame({"experiment_id": ids, "estimate": estimate, "std_error": std_error, **columns})


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_a_group_without_placebos_leaves_the_others_alone(rng):
    placebos = pd.DataFrame({"placebo_group": "a", "estimate": rng.normal(3, 1, 30), "std_error": 1.0})
    effects = tarelift.analyze(corpus([3.0, 3.0], placebo_group=["a", "b"]), placebos).effects
    assert effects.adjusted_mean.tolist() == pytest.approx([0, 3], abs=0.6)
    assert ["not adjusted" in status for status in effects.status] == [False, True]


@pytest.mark.parametrize("n", [1, 5])
def test_one_placebo_or_identical_ones_give_no_false_confidence(n):
    result = tarelift.analyze(corpus([1.0]), pd.DataFrame({"estimate": [0.3] * n, "std_error": 1.0}))
    assert result.effects.adjusted_sd[0] > 1.15
    assert "placebos" in result.bias.status[0]


@pytest.mark.parametrize("unit", [100, 0.001])
def test_the_unit_does_not_matter(rng, unit):
    estimate, placebo = rng.normal(1, 2, 50), rng.normal(0.5, 1.5, 20)
    plain, scaled = (
        tarelift.analyze(
            corpus(estimate * k, k), pd.DataFrame({"estimate": placebo * k, "std_error": k})
        ).effects
        for k in (1, unit)
    )
    columns = ["adjusted_lower", "adjusted_upper", "shrunk_lower", "shrunk_upper"]
    np.testing.assert_allclose(scaled[columns] / unit, plain[columns], atol=1e-4)


def test_a_small_spread_in_a_large_corpus(rng):
    estimate = rng.normal(0, np.hypot(0.2, 1), 100_000)
    metrics = tarelift.analyze(corpus(estimate)).metrics
    assert metrics.effect_sd[0] == pytest.approx(np.sqrt(estimate.var() - 1), abs=0.02)


@pytest.mark.parametrize("n", [5, 10])
def test_precise_experiments_are_barely_shrunk(rng, n):
    effects = tarelift.analyze(corpus(rng.normal(0, 1, n), 1e-4)).effects
    np.testing.assert_allclose(effects.shrunk_mean, effects.raw_estimate, atol=1e-4)


def test_heavy_tails_away_from_zero(rng):
    effect = 5 + rng.standard_t(3, 2000)
    result = tarelift.analyze(corpus(rng.normal(effect)))
    assert result.metrics.effect_mean[0] == pytest.approx(effect.mean(), abs=0.1)
    assert np.mean((result.effects.shrunk_mean - effect) ** 2) < 0.75


def test_pure_noise(rng):
    result = tarelift.analyze(corpus(rng.normal(0, 1, 1000)))
    assert "no signal" in result.metrics.status[0]
    assert (result.effects.shrunk_upper - result.effects.shrunk_lower).min() > 0.05


def test_an_integer_standard_error_and_a_second_run_change_nothing(rng):
    estimate, std_error = rng.normal(0, 3, 40), rng.integers(1, 4, 40)
    first, *others = (
        tarelift.analyze(corpus(estimate, own)).tables for own in (std_error, std_error, std_error * 1.0)
    )
    assert others == [first, first]


def test_aa_counts_show_no_effect(rng):
    sizes = pd.read_csv(shared("data/upworthy/counts.csv"))
    rate = (sizes.control_conversions + sizes.treatment_conversions) / (sizes.control_n + sizes.treatment_n)
    counts = sizes.assign(
        control_conversions=rng.binomial(sizes.control_n, rate),
        treatment_conversions=rng.binomial(sizes.treatment_n, rate),
    )
    metrics = tarelift.analyze(counts.query("control_conversions > 0 and treatment_conversions > 0")).metrics
    assert abs(metrics.effect_mean[0]) < 0.005
    assert "no signal" in metrics.status[0]


def test_estimates_that_are_all_noise_leave_unlike_teams_alone():
    rng, team = np.random.default_rng(0), np.repeat(["bold", "timid"], 50)
    rows = corpus(rng.normal(rng.normal(0, np.where(team == "bold", 4, 0.5))), team=team)
    vague = rows[:2].assign(experiment_id=["x", "y"], estimate=1e8, std_error=1e8)
    alone, beside = (tarelift.analyze(x).effects.shrunk_mean[:100] for x in (rows, pd.concat([rows, vague])))
    np.testing.assert_allclose(beside, alone, atol=0.15)
