"""Fit the distribution of a metric's true effects: its trends, a reference, then the correction by SIMEX."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from tarelift import tuning
from tarelift.arrays import Floats, median, ramp, rough_order, steps
from tarelift.effects.binning import Bins, RoughNormal, bin_estimates, fit_rough_normal
from tarelift.effects.corpus import Corpus
from tarelift.effects.curves import QUANTILES, noise_classes, rescaled_quantiles
from tarelift.effects.distribution import EffectDistribution, Quantiles
from tarelift.effects.grid import EffectGrid, cumulate
from tarelift.effects.likelihood import SCENARIOS
from tarelift.effects.reference import fit_reference
from tarelift.effects.signal import has_signal
from tarelift.effects.simex import Curves, WeightedBins, extrapolate
from tarelift.effects.standard_corpus import StandardCorpus
from tarelift.effects.trends import Placed, Trends, fit_trends


def fit_distribution(
    corpus: Corpus, method: str = "simex", level: float = 0.9, follows_error: bool = True
) -> tuple[EffectDistribution, Quantiles]:
    rough = fit_rough_normal(corpus.estimate, corpus.noise)
    trends = fit_trends(corpus, rough, follows_error and method == "simex")
    ratio, offset = trends.place(corpus.planned, corpus.covariates)
    if _is_upright(corpus):
        return _deconvolve(corpus, rough, trends, Placed(ratio, offset), method, level)
    distribution, quantiles = _deconvolve(
        corpus.standardised(-1, 0), rough.mirrored(), trends, Placed(ratio, -offset), method, level
    )
    return distribution.mirrored(), quantiles.mirrored()


def fit_uncorrected(corpus: Corpus, method: str, follows_error: bool) -> EffectDistribution:
    """The trends and the reference alone, at two thirds of the cost."""
    rough = fit_rough_normal(corpus.estimate, corpus.noise)
    trends, side = (
        fit_trends(corpus, rough, follows_error and method == "simex"),
        1 if _is_upright(corpus) else -1,
    )
    detrended = corpus.standardised(*trends.place(corpus.planned, corpus.covariates)).standardised(side, 0)
    distribution = _fit_standard(detrended, StandardCorpus.of(detrended), trends, method)[0]
    return distribution if side > 0 else distribution.mirrored()


def _is_upright(corpus: Corpus) -> bool:
    """Bins and draws are not symmetric. Always fitting one way up makes negated input give negated output."""
    z = corpus.estimate / (4 * corpus.noise + np.abs(corpus.estimate))
    return bool(z.sum() >= -1e-9 * np.abs(z).sum())


def _deconvolve(
    corpus: Corpus, rough: RoughNormal, trends: Trends, placed: Placed, method: str, level: float
) -> tuple[EffectDistribution, Quantiles]:
    # Where effects differ between experiments, precision weights would favour some of them.
    if trends.is_flat:
        distribution, bins = _fit_standard(corpus, StandardCorpus.of(corpus, rough), trends, method)
        placed, unlikeness = Placed(placed.ratio[:1], placed.offset[:1]), 0.0
    else:
        detrended = corpus.standardised(*placed)
        distribution, bins = _fit_standard(detrended, StandardCorpus.of(detrended), trends, method)
        unlikeness = np.log(placed.ratio).std() + placed.offset.std() / distribution.unit
    cells, unit, n = distribution.cells, distribution.unit, len(corpus.estimate)
    estimate, noise, offset = corpus.estimate / unit, corpus.noise / unit, placed.offset / unit
    weight = (bins.relevance + 1e-9).take(bins.index) / (1 + (1 - ramp(unlikeness, 0, 0.1)) * noise**2)
    # Even so, an estimate that is all noise says nothing of any effect.
    excess = np.minimum(noise * (np.exp(-tuning.FARTHEST_LOG_ERROR) / median(noise)), 1e6) ** 2
    weight /= 1 + excess**2
    weight /= weight.sum()
    if unlikeness:
        bins = bin_estimates(estimate + cells.zero, noise)
    weighted = WeightedBins(
        bins.estimate - cells.zero,
        bins.noise,
        bins.blur,
        bins.mean(weight) * bins.count,
        bins.count * corpus.independence,
    )
    order = rough_order(estimate + cells.zero)
    ordered = corpus.estimate.take(order)
    at_one = _weighted_quantiles(ordered, weight.take(order)) / unit
    ranks = (np.array([1, 1 + level, 1 - level]) / 2 * len(distribution.draws)).astype(int)
    # The pointwise quantiles of the CDF's draws invert to those of the quantile function's draws.
    cdfs = np.sort(cumulate(distribution.draws), axis=0)[ranks]
    edges, classes = cells.edges - cells.zero, noise_classes(noise, placed.ratio, offset, -cells.zero, weight)
    curves = extrapolate(weighted, at_one, edges, cdfs[0], classes, method, corpus.ordinariness)

    distribution = replace(
        distribution, draws=_corrected(cells, distribution.draws, cdfs[0], curves.correction)
    )
    lower, upper = _bands(distribution, placed, rescaled_quantiles(edges, cdfs, classes), curves, level)
    observed = np.interp(QUANTILES * (n - 1), np.arange(float(n)), ordered)
    # What lies in the spike is zero itself.
    sliver = cells.widths[cells.zero_cell] * max(kind.ratio for kind in classes)
    fitted, lower, upper = (unit * x * (np.abs(x) > sliver) for x in (curves.fitted, lower, upper))
    return distribution, Quantiles(observed, fitted[0], lower, upper, unit * curves.simulated, fitted)


def _fit_standard(
    corpus: Corpus, standard: StandardCorpus, trends: Trends, method: str
) -> tuple[EffectDistribution, Bins]:
    """The reference for a corpus whose trends are taken out, and its bins."""
    cells, bins, unit = standard.cells, standard.bins, standard.rough.spread
    # The doubts about a drawer and about wild errors come from other evidence, so each version is fitted.
    places = [0, 1, 2] if corpus.drawer or corpus.chance_doubt.any() else [1]
    likelihoods = [standard.likelihood(corpus, place) for place in places]
    references = [fit_reference(*given, method != "simex") for given in likelihoods]
    draws = [reference.draws[:: 1 + (len(places) > 1)] for reference in references]
    middle = len(places) // 2
    is_real = has_signal(references[middle].log_evidence, likelihoods[middle][0], corpus, bins, unit)
    is_real |= any(trend.is_offset and trend.chance > 0.99 for trend in trends.trends)
    scenario = np.repeat(SCENARIOS[places], len(draws[0]))
    doubts = corpus.shift_sd, corpus.noise_variance_sd
    return EffectDistribution(
        len(corpus.estimate), cells, np.concatenate(draws), scenario, unit, trends, *doubts, is_real
    ), bins


def _weighted_quantiles(values: Floats, weight: Floats) -> Floats:
    """Of sorted values. Equal weights give NumPy's default quantiles."""
    position = np.cumsum(weight) - weight / 2
    return np.interp(position[0] + QUANTILES * (position[-1] - position[0]), position, values)


def _corrected(cells: EffectGrid, draws: Floats, cdf: Floats, correction: Floats) -> Floats:
    """Move each draw's mass as SIMEX moved the quantiles. The spike at zero stays where it is."""
    if not correction.any():
        return draws
    at = np.interp(QUANTILES, cdf, cells.edges)
    origin = cells.edges - np.interp(cells.edges, np.sort(at + correction), correction)
    origin = np.maximum.accumulate(origin)
    spread = draws.copy()
    spread[:, cells.zero_cell] = 0
    share_below = np.clip((origin - cells.edges[:-1, None]) / cells.widths[:, None], 0, 1)
    moved = spread @ steps(share_below)
    moved[:, cells.zero_cell] += draws[:, cells.zero_cell]
    return moved


def _bands(
    distribution: EffectDistribution, placed: Placed, reference: Floats, curves: Curves, level: float
) -> tuple[Floats, Floats]:
    """Widen the reference's own band by the correction's noise and the shared doubts about bias."""
    z, effect, unit = ndtri((1 + level) / 2), curves.fitted[0], distribution.unit
    mean, sd = (median(moment) / unit for moment in distribution.moments(placed))
    shared = z**2 * (curves.correction_variance + (distribution.shift_sd / unit) ** 2)
    # Noise variance that was over- or underrated comes straight out of the effects' variance.
    change = z * distribution.noise_variance_sd / (unit * sd) ** 2
    stretch = (np.sqrt(np.maximum(1 + change * np.array([[-1], [1]]), 0)) - 1) * (effect - mean)
    lower = effect - np.sqrt((reference[0] - reference[1]) ** 2 + shared + stretch.min(axis=0) ** 2)
    upper = effect + np.sqrt((reference[2] - reference[0]) ** 2 + shared + stretch.max(axis=0) ** 2)
    return np.sort(lower), np.sort(upper)
