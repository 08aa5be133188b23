"""Fit the distribution of a metric's true effects: a reference first, then its correction by SIMEX."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Floats
from tarelift.effects.binning import standardise
from tarelift.effects.curves import QUANTILES, noise_classes, rescaled_quantiles
from tarelift.effects.dependence import fit_exponent, hints_at_dependence
from tarelift.effects.distribution import Corpus, EffectDistribution, Quantiles
from tarelift.effects.families import Situation
from tarelift.effects.grid import EffectGrid, cumulate
from tarelift.effects.reference import Likelihood, fit_reference
from tarelift.effects.signal import has_signal
from tarelift.effects.simex import Curves, WeightedBins, extrapolate


def fit_distribution(
    corpus: Corpus, method: str = "simex", level: float = 0.9
) -> tuple[EffectDistribution, Quantiles]:
    # Bins and draws are not symmetric. Always fitting one way up makes negated input give negated output.
    if corpus.estimate.sum() < -1e-9 * np.abs(corpus.estimate).sum():
        distribution, quantiles = fit_distribution(replace(corpus, estimate=-corpus.estimate), method, level)
        return distribution.mirrored(), quantiles.mirrored()
    typical = float(np.exp(np.mean(np.log(corpus.std_error))))
    size = corpus.std_error / typical
    rough, bins = standardise(corpus.estimate, corpus.noise, size)
    exponent = 0.0
    if method == "simex" and hints_at_dependence(bins):
        exponent = fit_exponent(corpus.estimate, corpus.noise, size, corpus.independence)
    if exponent:
        ratio = size**exponent
        rough, bins = standardise(corpus.estimate / ratio, corpus.noise / ratio, size)
    unit = rough.spread

    reach = float(np.max(np.abs(bins.estimate) - 3 * bins.noise))
    cells = EffectGrid.around(rough.zero, reach)
    likelihood = Likelihood(cells, bins, corpus.independence)
    situation = Situation(len(size) * corpus.independence, cells.zero, rough.centre_error / unit, reach)
    reference = fit_reference(likelihood, situation, is_normal_only=method != "simex")

    # Where effects follow the standard error, precision weights would favour the small ones.
    weight = bins.count / (1 + (exponent == 0) * bins.noise**2)
    weight /= weight.sum()
    bin_ratio = bins.size**exponent
    weighted = WeightedBins(
        (bins.estimate - cells.zero) * bin_ratio,
        bins.noise * bin_ratio,
        bins.blur * bin_ratio**2,
        weight,
        bins.count * corpus.independence,
    )
    order = np.argsort(corpus.estimate)
    ordered = corpus.estimate[order]
    at_one = _weighted_quantiles(
        ordered / unit, 1 / (1 + (exponent == 0) * (corpus.noise[order] / unit) ** 2)
    )
    ranks = (np.array([1, 1 + level, 1 - level]) / 2 * len(reference.draws)).astype(int)
    # The pointwise quantiles of the CDF's draws invert to those of the quantile function's draws.
    cdfs = np.sort(cumulate(reference.draws), axis=0)[ranks]
    edges, classes = cells.edges - cells.zero, noise_classes(weighted.noise, bin_ratio, weight)
    curves = extrapolate(weighted, at_one, edges, cdfs[0], classes, method)

    distribution = EffectDistribution(
        cells,
        _corrected(cells, reference.draws, cdfs[0], curves.correction),
        unit,
        exponent,
        typical,
        noise_classes(weighted.noise, bin_ratio, bins.count / bins.count.sum()),
        corpus.shift_sd,
        corpus.noise_variance_sd,
        has_signal(reference.log_evidence, corpus, rough, bins),
    )
    lower, upper = _bands(distribution, rescaled_quantiles(edges, cdfs, classes), curves, level)
    observed = np.interp(QUANTILES * (len(size) - 1), np.arange(len(size)), ordered)
    fitted = unit * curves.fitted
    return distribution, Quantiles(
        observed, fitted[0], unit * lower, unit * upper, unit * curves.simulated, fitted
    )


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
    moved = spread @ np.diff(share_below)
    moved[:, cells.zero_cell] += draws[:, cells.zero_cell]
    return moved


def _bands(
    distribution: EffectDistribution, reference: Floats, curves: Curves, level: float
) -> tuple[Floats, Floats]:
    """Widen the reference's own band by the correction's noise and the shared doubts about bias."""
    z, effect, unit = ndtri((1 + level) / 2), curves.fitted[0], distribution.unit
    mean, sd = (np.median(moment) / unit for moment in distribution.moments())
    shared = z**2 * (curves.correction_variance + (distribution.shift_sd / unit) ** 2)
    # Noise variance that was over- or underrated comes straight out of the effects' variance.
    change = z * distribution.noise_variance_sd / (unit * sd) ** 2
    stretch = (np.sqrt(np.maximum(1 + change * np.array([[-1], [1]]), 0)) - 1) * (effect - mean)
    lower = effect - np.sqrt((reference[0] - reference[1]) ** 2 + shared + stretch.min(axis=0) ** 2)
    upper = effect + np.sqrt((reference[2] - reference[0]) ** 2 + shared + stretch.max(axis=0) ** 2)
    return np.sort(lower), np.sort(upper)
