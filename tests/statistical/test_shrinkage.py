"""Shrunk posteriors against closed forms, simulated truth and real replications."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift
from tests.statistical.corpora import analyze_effects, corpus, covers
from tests.support import shared


def test_a_large_normal_corpus_gives_the_conjugate_posterior():
    rng = np.random.default_rng(0)
    effects = analyze_effects(rng, rng.normal(0.5, 1, 100_000)).effects.query("abs(raw_estimate) < 3")
    mean, sd = (effects.raw_estimate + 0.5) / 2, np.sqrt(0.5)
    repeat = stats.norm(mean, np.sqrt(1.5))
    expected = {
        "shrunk_mean": mean,
        "shrunk_sd": sd,
        "shrunk_lower": mean - 1.645 * sd,
        "prob_improves": stats.norm.cdf(mean / sd),
        "expected_loss": sd * stats.norm.pdf(mean / sd) - mean * stats.norm.cdf(-mean / sd),
        "power": repeat.sf(1.96) + repeat.cdf(-1.96),
        "replication_prob": np.where(effects.raw_estimate > 0, repeat.sf(1.96), repeat.cdf(-1.96)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(effects[name], values, atol=0.05, err_msg=name)


def test_a_small_corpus_gives_the_hierarchical_normal_model():
    """Rubin's eight schools; the reference is a grid over the model with flat hyperpriors.

    They are moved away from zero, where the prior expects small effects."""
    y, se = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]) + 100, np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    tau = np.linspace(0.01, 80, 4000)[:, None]
    weight = 1 / (se**2 + tau**2)
    mu = (weight @ y / weight.sum(axis=1))[:, None]
    mass = np.exp(0.5 * (np.log(weight) - weight * (y - mu) ** 2).sum(axis=1)) / np.sqrt(weight.sum(axis=1))
    keep = tau**2 * weight
    each = mu + keep * (y - mu)
    mean = mass @ each / mass.sum()
    variance = keep * se**2 + (1 - keep) ** 2 / weight.sum(axis=1, keepdims=True) + (each - mean) ** 2
    effects = tarelift.analyze(corpus(y, se)).effects
    sd = np.sqrt(mass @ variance / mass.sum())
    np.testing.assert_allclose(effects.shrunk_mean / sd, mean / sd, atol=0.2)
    np.testing.assert_allclose(effects.shrunk_sd, sd, rtol=0.12)


@pytest.mark.full
@pytest.mark.parametrize(("n", "repeats"), [(12, 120), (50, 50), (1500, 20)])
@pytest.mark.parametrize("case", ["normal", "fat tails", "shared bias"])
def test_intervals_cover_overall_and_among_winners(case, n, repeats):
    rng, size = np.random.default_rng(n), n * repeats
    effect = 0.7 * rng.standard_t(3, size) if case == "fat tails" else rng.normal(0.2, 1, size)
    std_error, metric = rng.lognormal(0, 0.3, size), np.char.zfill((np.arange(size) // n).astype(str), 3)
    estimate, placebos = rng.normal(effect, std_error), None
    if case == "shared bias":
        estimate += rng.normal(1, 0.5, size)
        names = np.repeat(np.unique(metric), 20)
        placebos = pd.DataFrame(
            {"metric": names, "estimate": rng.normal(1, np.hypot(1, 0.5), len(names)), "std_error": 1.0}
        )
    effects = tarelift.analyze(corpus(estimate, std_error, metric=metric), placebos).effects
    covered = covers(effects, "shrunk", effect)
    print(case, n, covered.mean(), covered[effects.is_win].mean(), effects.is_win.sum())
    assert 0.85 <= covered.mean() <= 0.96
    assert 0.85 <= covered[effects.is_win].mean() <= 0.96


@pytest.mark.parametrize("size", [25, 1e6])
def test_one_huge_effect_among_nulls_keeps_its_size(size):
    effects = analyze_effects(np.random.default_rng(1), np.append(size, np.zeros(4000))).effects
    print(effects.shrunk_mean[0] / size)
    assert effects.shrunk_mean[0] == pytest.approx(size, rel=0.1)
    assert effects.shrunk_mean[1:].abs().mean() < 0.1


@pytest.mark.parametrize("n", [5, 10])
def test_precise_experiments_are_hardly_shrunk(n):
    effects = analyze_effects(np.random.default_rng(n), np.arange(n) ** 2.0, 1e-4).effects
    np.testing.assert_allclose(effects.shrunk_mean, effects.raw_estimate, atol=5e-5)
    np.testing.assert_allclose(effects.shrunk_sd, 1e-4, rtol=0.1)


def test_a_fitted_distribution_shrinks_new_experiments():
    rng = np.random.default_rng(2)
    fit = analyze_effects(rng, rng.normal(0, 1, 50_000))
    effects = fit.shrink(corpus([2.0, 2.0, 500.0], [1.0, 2.0, 1.0]))
    assert effects.shrunk_mean.tolist() == pytest.approx([1, 0.4, 500], abs=0.03)


def winners_ratio(halves):
    effects = tarelift.analyze(halves).effects.merge(halves, on=["experiment_id", "variant"])
    wins = effects[effects.is_win]
    return wins.shrunk_mean.sum() / wins.replication_estimate.sum(), (
        (effects.shrunk_mean - effects.replication_estimate) ** 2
    ).mean()


def test_upworthy_winners_replicate():
    ratio, squared_error = winners_ratio(pd.read_csv(shared("data/upworthy/halves.csv")))
    print(ratio, squared_error)
    assert 0.88 <= ratio <= 1.1
    assert squared_error < 0.241


@pytest.mark.full
def test_upworthy_winners_replicate_on_fresh_splits():
    counts, rng, ratios = pd.read_csv(shared("data/upworthy/counts.csv")), np.random.default_rng(3), []
    for _ in range(10):
        log_rate, variance = [], []
        for arm in ("treatment", "control"):
            n, clicks = counts[f"{arm}_n"].to_numpy(), counts[f"{arm}_conversions"].to_numpy()
            first = rng.hypergeometric(clicks, n - clicks, n // 2)
            hits, trials = np.array([first, clicks - first]) + 0.5, np.array([n // 2, n - n // 2]) + 0.5
            log_rate.append(np.log(hits / trials))
            variance.append(1 / hits - 1 / trials)
        estimate = log_rate[0] - log_rate[1]
        halves = counts[["experiment_id", "variant"]].assign(
            estimate=estimate[0], std_error=np.sqrt(sum(variance))[0], replication_estimate=estimate[1]
        )
        ratios.append(winners_ratio(halves)[0])
    print(np.mean(ratios), np.round(ratios, 3))
    assert 0.85 <= np.mean(ratios) <= 1.15
