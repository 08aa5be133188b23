"""Fit the distribution of a metric's true effects."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Floats, Ints
from tarelift.effects.binning import Bins, bin_estimates, fit_pilot
from tarelift.effects.cells import Cells, cumulate
from tarelift.effects.curves import QUANTILES, NoiseClass, rescaled_quantiles
from tarelift.effects.dependence import fit_exponent
from tarelift.effects.families import Situation
from tarelift.effects.reference import Likelihood, fit_reference
from tarelift.effects.simex import Curves, WeightedBins, extrapolate

MIN_EXPERIMENTS = 5
# Evidence, against no effect anywhere, that a corpus needs before it is said to hold a signal.
_SIGNAL_LOG_ODDS = np.log(20)


@dataclass(frozen=True)
class Corpus:
    """A metric's estimates with their bias removed.

    `noise` is the error that is each estimate's own, and `std_error` the one that effects may scale
    with. `shift_sd` is the error that all share, and `noise_variance_sd` the shared doubt about
    `noise` squared. `independence` is the effective share of the rows, as arms share a control.
    """

    estimate: Floats
    noise: Floats
    std_error: Floats
    shift_sd: float = 0.0
    noise_variance_sd: float = 0.0
    independence: float = 1.0


@dataclass(frozen=True)
class EffectDistribution:
    """An effect is `unit * ratio * (x - cells.zero)`, with x drawn on the cells.

    `ratio` is `(std_error / typical_std_error) ** exponent`. `draws` holds equally likely versions
    of the distribution of x, and `classes` the corpus's noises, in `unit`, with equal weights.
    """

    cells: Cells
    draws: Floats
    unit: float
    exponent: float
    typical_std_error: float
    classes: list[NoiseClass]
    shift_sd: float
    noise_variance_sd: float
    has_signal: bool

    def ratio(self, std_error: Floats) -> Floats:
        return (std_error / self.typical_std_error) ** self.exponent

    def moments(self) -> tuple[Floats, Floats]:
        """Each draw's mean and standard deviation of effects, for a randomly chosen experiment."""
        mean, variance = self.cells.moments(self.draws)
        mean = mean - self.cells.zero
        first, second = (sum(own.weight.sum() * own.ratio**power for own in self.classes) for power in (1, 2))
        spread = second * variance + max(second - first**2, 0) * (len(self.classes) > 1) * mean**2
        return self.unit * first * mean, self.unit * np.sqrt(spread)


@dataclass(frozen=True)
class Quantiles:
    """At `QUANTILES`; the curves are at `NOISE_MULTIPLES` too."""

    observed: Floats
    effect: Floats
    lower: Floats
    upper: Floats
    simulated: Floats
    fitted: Floats


def fit_distribution(
    corpus: Corpus, method: str = "simex", level: float = 0.9
) -> tuple[EffectDistribution, Quantiles]:
    typical = float(np.exp(np.mean(np.log(corpus.std_error))))
    size = corpus.std_error / typical
    exponent = (
        fit_exponent(corpus.estimate, corpus.noise, size, corpus.independence) if method == "simex" else 0.0
    )
    ratio = size**exponent
    pilot = fit_pilot(corpus.estimate / ratio, corpus.noise / ratio)
    unit = pilot.spread
    standard, noise = (corpus.estimate / ratio - pilot.centre) / unit, corpus.noise / ratio / unit
    bins = bin_estimates(standard, noise, size if exponent else np.ones_like(size))

    reach = float(np.max(np.abs(bins.estimate) - 3 * bins.noise))
    cells = Cells.around(-pilot.centre / unit, reach)
    likelihood = Likelihood(cells, bins, corpus.independence)
    situation = Situation(len(size) * corpus.independence, cells.zero, pilot.centre_error / unit, reach)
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
    at_one = _weighted_quantiles(corpus.estimate / unit, 1 / (1 + (exponent == 0) * noise**2))
    # The pointwise quantiles of the CDF's draws invert to those of the quantile function's draws.
    cdfs = np.quantile(cumulate(reference.draws), [0.5, (1 + level) / 2, (1 - level) / 2], axis=0)
    edges, classes = cells.edges - cells.zero, _noise_classes(weighted.noise, bin_ratio, weight)
    curves = extrapolate(weighted, at_one, edges, cdfs[0], classes, method)

    distribution = EffectDistribution(
        cells,
        _corrected(cells, reference.draws, cdfs[0], curves.correction),
        unit,
        exponent,
        typical,
        _noise_classes(weighted.noise, bin_ratio, bins.count / bins.count.sum()),
        corpus.shift_sd,
        corpus.noise_variance_sd,
        reference.log_evidence - _null_evidence(bins, cells, corpus, unit) > _SIGNAL_LOG_ODDS,
    )
    lower, upper = _bands(distribution, rescaled_quantiles(edges, cdfs, classes), curves, level)
    observed = np.quantile(corpus.estimate, QUANTILES)
    fitted = unit * curves.fitted
    return distribution, Quantiles(
        observed, fitted[0], unit * lower, unit * upper, unit * curves.simulated, fitted
    )


def _weighted_quantiles(values: Floats, weight: Floats) -> Floats:
    """Equal weights give NumPy's default quantiles."""
    order = np.argsort(values)
    position = np.cumsum(weight[order]) - weight[order] / 2
    return np.interp(position[0] + QUANTILES * (position[-1] - position[0]), position, values[order])


def _noise_classes(noise: Floats, ratio: Floats, weight: Floats) -> list[NoiseClass]:
    def merge(key: Floats, values: Floats, weight: Floats) -> tuple[Ints, Floats, Floats]:
        index = np.unique(np.floor(key + 0.381966), return_inverse=True)[1]
        total = np.bincount(index, weight).astype(float)
        return index, np.sqrt(np.bincount(index, weight * values**2) / total), total

    kind, ratios, _ = merge(np.log(ratio) / max(0.3, np.ptp(np.log(ratio)) / 9.7), ratio, weight)
    return [
        NoiseClass(
            float(own), *merge(np.log(noise[kind == k]) / 0.15, noise[kind == k], weight[kind == k])[1:]
        )
        for k, own in enumerate(ratios)
    ]


def _corrected(cells: Cells, draws: Floats, cdf: Floats, correction: Floats) -> Floats:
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


def _null_evidence(bins: Bins, cells: Cells, corpus: Corpus, unit: float) -> float:
    """The log evidence that every effect is zero, allowing for the shared doubts about bias."""
    count, y = bins.count * corpus.independence, bins.estimate - cells.zero
    steps = np.linspace(-4, 4, 33)[:, None]
    own = np.maximum(bins.noise**2 - bins.blur, bins.noise**2 / 4)
    variance = np.maximum(own + steps * corpus.noise_variance_sd / unit**2, own / 100)
    precision, pull = (1 / variance) @ count, (y / variance) @ count
    shift = (corpus.shift_sd / unit) ** 2
    log_likelihood = -0.5 * (np.log(2 * np.pi * variance) + y**2 / variance) @ count
    log_likelihood += 0.5 * (pull**2 * shift / (1 + shift * precision) - np.log1p(shift * precision))
    log_prior = -0.5 * steps[:, 0] ** 2
    return float(np.logaddexp.reduce(log_likelihood + log_prior) - np.logaddexp.reduce(log_prior))


def _bands(
    distribution: EffectDistribution, reference: Floats, curves: Curves, level: float
) -> tuple[Floats, Floats]:
    """Widen the reference's own band by the correction's noise and the shared doubts about bias."""
    z, effect, unit = ndtri((1 + level) / 2), curves.fitted[0], distribution.unit
    mean, sd = (np.mean(moment) / unit for moment in distribution.moments())
    shared = z**2 * (curves.correction_variance + (distribution.shift_sd / unit) ** 2)
    # Noise variance that was over- or underrated comes straight out of the effects' variance.
    swing = z * distribution.noise_variance_sd / (unit * sd) ** 2
    stretch = (np.sqrt(np.maximum(1 + swing * np.array([[-1], [1]]), 0)) - 1) * (effect - mean)
    lower = effect - np.sqrt((reference[0] - reference[1]) ** 2 + shared + stretch.min(axis=0) ** 2)
    upper = effect + np.sqrt((reference[2] - reference[0]) ** 2 + shared + stretch.max(axis=0) ** 2)
    return np.sort(lower), np.sort(upper)
