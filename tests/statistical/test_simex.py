"""The effect distribution against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import tarelift
from tests.statistical.corpora import analyze_effects, corpus, covers
from tests.statistical.shapes import QUANTILES, SHAPES, SMOOTH, std_errors, true_quantiles


def error(result, truth):
    return np.abs(result.effect_quantiles.effect - truth).mean()


@pytest.mark.slow
def test_write_up_example_is_nearly_as_good_as_the_right_parametric_model():
    rng, truth = np.random.default_rng(0), stats.norm.ppf(QUANTILES)
    ours = parametric = 0
    for _ in range(40):
        y = rng.normal(0, np.sqrt(2), 1000)
        ours += error(tarelift.analyze(corpus(y)), truth)
        parametric += np.abs(y.mean() + np.sqrt(y.var() - 1) * truth - truth).mean()
    print(ours / parametric)
    assert ours < 1.5 * parametric


def test_simulated_curves_are_the_noised_quantiles():
    y = np.random.default_rng(1).standard_t(5, 500) * 1.5
    result = tarelift.analyze(corpus(y))
    curves = result.simex_curves.set_index(["noise_multiple", "quantile"])
    assert curves.simulated[0.5].isna().all()
    np.testing.assert_allclose(curves.simulated[1], np.quantile(y, QUANTILES))
    np.testing.assert_array_equal(curves.fitted[0], result.effect_quantiles.effect)
    for c, q in ((1.25, 0.05), (2, 0.5), (2, 0.99)):
        exact = optimize.brentq(
            lambda t, c=c, q=q: stats.norm.cdf(t, y, np.sqrt(c * c - 1)).mean() - q, -30, 30
        )
        assert abs(curves.simulated[c, q] - exact) < 0.02


def test_the_normal_basis_is_the_closed_form():
    y = np.random.default_rng(2).normal(3, 2, 20_000)
    curves = tarelift.analyze(corpus(y), distribution_method="normal_eb").simex_curves
    spread = np.sqrt(y.var() - 1 + curves.noise_multiple**2)
    np.testing.assert_allclose(
        curves.fitted, y.mean() + stats.norm.ppf(curves["quantile"]) * spread, atol=0.02
    )


def test_the_data_correct_a_reference_that_is_wrong():
    rng = np.random.default_rng(3)
    comb = rng.choice([-9, -6, -1, 0, 3, 7, 8, 14], 20_000) + rng.uniform(-0.2, 0.2, 20_000)
    truth = np.quantile(comb, QUANTILES)
    errors = {
        method: error(analyze_effects(rng, comb, 0.3, distribution_method=method), truth)
        for method in ("simex", "normal_basis", "normal_eb")
    }
    print(errors)
    assert max(errors["simex"], errors["normal_basis"]) < 0.2 * errors["normal_eb"]


@pytest.mark.full
def test_the_default_beats_the_methods_offered_for_comparison():
    rng, errors = np.random.default_rng(4), []
    for shape in ("lognormal", "t2", "spike_gamma", "shoulder"):
        data, truth = corpus(SHAPES[shape](rng, 5000) + rng.normal(size=5000)), true_quantiles(shape)
        methods = ("simex", "normal_basis", "quadratic", "normal_eb")
        errors.append(
            {method: error(tarelift.analyze(data, distribution_method=method), truth) for method in methods}
        )
    mean = pd.DataFrame(errors).mean()
    print(mean)
    assert mean.simex < 0.6 * mean.drop("simex").min()


@pytest.mark.parametrize("n", [100, 1000, pytest.param(10_000, marks=pytest.mark.full)])
@pytest.mark.slow
def test_bands_cover_on_smooth_shapes(n):
    rng, covered = np.random.default_rng(n), []
    for shape in SMOOTH:
        truth = true_quantiles(shape)
        for noise in ("equal", "unequal") * 2:
            result = analyze_effects(rng, SHAPES[shape](rng, n), std_errors(rng, n, noise))
            covered.append(covers(result.effect_quantiles, "effect", truth).mean())
    print(np.mean(covered))
    assert 0.85 <= np.mean(covered) <= 0.98


@pytest.mark.slow
def test_bands_include_the_shared_doubt_about_bias():
    rng, covered = np.random.default_rng(5), []
    for _ in range(40):
        placebos = pd.DataFrame({"estimate": rng.normal(1, np.sqrt(2), 20), "std_error": 1.0})
        result = tarelift.analyze(corpus(rng.normal(1, np.sqrt(4 + 2), 2000)), placebos)
        covered.append(covers(result.effect_quantiles, "effect", 2 * stats.norm.ppf(QUANTILES)).mean())
    print(np.mean(covered))
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("seed", range(5))
def test_pure_noise_shows_no_signal_and_keeps_intervals_open(seed):
    result = analyze_effects(np.random.default_rng(seed), np.zeros(3000))
    print(result.metrics.effect_sd[0], (result.effects.shrunk_upper - result.effects.shrunk_lower).min())
    assert result.metrics.effect_sd[0] < 0.25
    assert "no signal" in result.metrics.status[0]
    assert (result.effects.shrunk_upper - result.effects.shrunk_lower).min() > 0.02


def test_a_faint_spread_in_a_huge_corpus_matches_the_moment_estimate():
    y = np.random.default_rng(6).normal(0, np.hypot(0.2, 1), 100_000)
    metric = tarelift.analyze(corpus(y)).metrics.iloc[0]
    assert metric.effect_sd == pytest.approx(np.sqrt(y.var() - 1), rel=0.05)
    assert metric.status == "ok"


@pytest.mark.parametrize("exponent", [0, 0.7])
def test_effects_that_grow_with_the_standard_error_are_found(exponent):
    rng = np.random.default_rng(7)
    std_error = rng.lognormal(0, 0.8, 8000)
    effect = std_error**exponent * rng.laplace(0.1, 0.8, 8000)
    result = analyze_effects(rng, effect, std_error)
    wins = result.effects.is_win
    assert result.metrics.std_error_exponent[0] == pytest.approx(exponent, abs=0.08)
    assert result.metrics.effect_sd[0] == pytest.approx(effect.std(), rel=0.08)
    assert error(result, np.quantile(effect, QUANTILES)) < 0.06
    assert result.effects.shrunk_mean[wins].sum() == pytest.approx(effect[wins].sum(), rel=0.06)


def test_an_effect_prior_does_not_shrink_the_distribution_too():
    rng = np.random.default_rng(8)
    data, placebos = (
        corpus(rng.normal(0, 3, 500)),
        pd.DataFrame({"estimate": rng.normal(size=200), "std_error": 1.0}),
    )
    tight = {"effect": {"dist": "Normal", "mu": 0, "sigma": 0.5}}
    assert tarelift.analyze(data, placebos, priors=tight).metrics.effect_sd[0] == pytest.approx(
        np.sqrt(8), rel=0.1
    )


def test_arms_that_share_a_control_count_for_less():
    data = corpus(np.random.default_rng(9).normal(0.5, 2, 1200))
    arms = data.assign(experiment_id=np.arange(1200) // 4, variant=np.arange(1200) % 4)
    apart, together = (
        tarelift.analyze(table).effect_quantiles.eval("effect_upper - effect_lower").mean()
        for table in (data, arms)
    )
    assert together > 1.3 * apart


def test_estimates_quieter_than_their_errors_show_no_spread():
    result = tarelift.analyze(corpus(np.random.default_rng(10).normal(0, 0.3, 500)))
    assert result.metrics.effect_sd[0] < 0.1
    assert result.effect_quantiles.effect.abs().max() < 0.2
    assert (result.effects.shrunk_upper > result.effects.shrunk_lower).all()


def test_a_mean_far_from_zero_leaves_the_spread_alone():
    y = np.random.default_rng(11).normal(0, 2, 500)
    assert tarelift.analyze(corpus(y + 1e12)).metrics.effect_sd[0] == pytest.approx(
        np.sqrt(y.var() - 1), rel=0.05
    )
