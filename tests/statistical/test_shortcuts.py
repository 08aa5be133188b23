"""The quick numerical routines, against plain ones."""

import numpy as np
import pytest
from scipy import stats

from tarelift.arrays import normal_pdf
from tarelift.bias.noisy_errors import moderate_variances
from tarelift.effects.corpus import Corpus
from tarelift.effects.deconvolution import fit_distribution
from tarelift.effects.grid import interval_chances
from tarelift.effects.shrinkage import shrink


def test_interval_chances_are_accurate_in_both_tails_and_for_slivers():
    starts = np.linspace(-11, 10, 999)
    for width in (1e-4, 1):
        z = np.array([starts, starts + width])
        lower = -np.abs(z.mean(axis=0)) - width / 2
        expected = stats.norm.cdf(lower + width) - stats.norm.cdf(lower)
        np.testing.assert_allclose(interval_chances(z, normal_pdf(z))[0], expected, rtol=1e-5)


def test_posteriors_match_a_fine_sum_over_all_cells():
    rng = np.random.default_rng(0)
    noise = rng.lognormal(-0.5, 0.6, 3000)
    corpus = Corpus.plain(rng.normal(rng.standard_t(3, 3000) * (rng.random(3000) < 0.5), noise), noise)
    distribution = fit_distribution(corpus, follows_error=False)[0]
    shrunk = shrink(distribution, corpus, 1.96 * noise, 0 * noise, 1, 0.9, None)

    cells, rows = distribution.cells, np.argsort(corpus.estimate)[np.r_[:3000:100, -1]]
    within = (np.arange(400) + 0.5) / 400
    x = distribution.unit * (cells.edges[:-1, None] + cells.widths[:, None] * within - cells.zero).ravel()
    prior, noise = np.repeat(distribution.draws.mean(axis=0) + cells.tail_mass, 400), noise[rows, None]
    mass = prior * stats.norm.pdf(corpus.estimate[rows, None], x, noise)
    mass /= mass.sum(axis=1, keepdims=True)
    power = stats.norm.sf(1.96 - x / noise) + stats.norm.cdf(-1.96 - x / noise)
    np.testing.assert_allclose(shrunk.mean[rows], mass @ x, atol=1e-3)
    np.testing.assert_allclose(shrunk.sd[rows] ** 2, mass @ x**2 - (mass @ x) ** 2, rtol=1e-3)
    np.testing.assert_allclose(shrunk.upper[rows], x[(mass.cumsum(axis=1) > 0.95).argmax(axis=1)], atol=0.02)
    np.testing.assert_allclose(shrunk.power[rows], np.vecdot(mass, power), atol=0.005)


def test_moderation_finds_each_groups_own_prior():
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 2], [5000, 5000, 1])
    prior_df, df = np.array([3.0, 8.0, 5.0])[group], np.full(len(group), 4.0)
    stated = prior_df / rng.chisquare(prior_df) * rng.chisquare(df) / df
    variance, moderated_df = moderate_variances(stated, df, group)
    expected = (prior_df + df * stated) / (prior_df + df)
    np.testing.assert_allclose(variance[:-1], expected[:-1], rtol=0.15)
    np.testing.assert_allclose(moderated_df[:-1], (prior_df + df)[:-1], rtol=0.15)
    assert (variance[-1], moderated_df[-1]) == pytest.approx((stated[-1], 4))


@pytest.mark.parametrize("absurd", [1e7, 1e40])
def test_trends_in_single_precision_ignore_an_absurd_estimate(absurd):
    rng = np.random.default_rng(0)
    noise = rng.lognormal(0, 0.8, 500)
    estimate = rng.normal(noise * rng.laplace(0.5, 1, 500), noise)
    corpora = Corpus.plain(estimate, noise), Corpus.plain(np.append(estimate, absurd), np.append(noise, 1))
    clean, spoiled = (fit_distribution(corpus)[0].trends.exponent for corpus in corpora)
    assert clean > 0.5
    assert spoiled == pytest.approx(clean, abs=0.01)
