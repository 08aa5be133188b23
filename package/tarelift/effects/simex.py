"""Extrapolate the data's own quantile curves to no noise, with the reference's curves as the basis."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tarelift.arrays import Floats
from tarelift.effects.curves import (
    NOISE_MULTIPLES,
    QUANTILES,
    SCORES,
    NoiseClass,
    noised_cdf,
    read_quantiles,
    rescaled_quantiles,
    span,
)

_IS_SIMULATED = NOISE_MULTIPLES > 1
_C = NOISE_MULTIPLES
_NEIGHBOURS = np.exp(-0.5 * ((SCORES[:, None] - SCORES) / 0.8) ** 2)
_NEIGHBOURS /= _NEIGHBOURS.sum(axis=1, keepdims=True)
# A remainder is kept only as far as its square exceeds this multiple of its sampling variance.
_EXPLAINED = 2.0
# Even a remainder that looks like noise may be real, so this share of its variance always widens the band.
_DOUBT = 0.2
_SMALL_CORPUS = 80


def _extrapolator(*basis: Floats) -> Floats:
    """The matrix from values at the simulated multiples to their least-squares fit at all multiples."""
    design = np.column_stack(basis)
    return design @ np.linalg.pinv(design[_IS_SIMULATED])


_REMAINDER = _extrapolator(np.ones_like(_C), 1 / (1 + _C**2))
_QUADRATIC = _extrapolator(np.ones_like(_C), _C**2, _C**4)


@dataclass(frozen=True)
class WeightedBins:
    """Binned estimates on the metric's own scale. `weight` is each bin's share, and sums to one."""

    estimate: Floats
    noise: Floats
    blur: Floats
    weight: Floats
    count: Floats


@dataclass(frozen=True)
class Curves:
    """Noise multiples x quantiles, and the variance that the correction adds to each quantile at c = 0."""

    simulated: Floats
    fitted: Floats
    correction: Floats
    correction_variance: Floats


def extrapolate(
    bins: WeightedBins, at_one: Floats, edges: Floats, cdf: Floats, classes: list[NoiseClass], method: str
) -> Curves:
    """`cdf` is the reference at `edges`; `at_one` holds the weighted quantiles of the estimates."""
    at_zero = rescaled_quantiles(edges, cdf[None], classes)[0]
    points = _points(bins, at_one, at_zero)
    noised = noised_cdf(edges[1:-1], np.diff(cdf[1:-1]), classes, points, _C[1:]) + cdf[1]
    reference = np.vstack([at_zero, *map(read_quantiles, points, noised)])

    points = points[_IS_SIMULATED[1:]]
    added = np.sqrt((_C[_IS_SIMULATED, None] ** 2 - 1) * bins.noise**2 + bins.blur)
    below = ndtr((points[:, :, None] - bins.estimate) / added[:, None, :])
    simulated = np.array(list(map(read_quantiles, points, below @ bins.weight)))

    if method == "quadratic":
        fitted, pull, keep = _QUADRATIC @ simulated, _QUADRATIC[0], np.ones_like(at_zero)
    else:
        pull = _REMAINDER[0]
    variance = _sampling_variance(bins, points, below, reference[_IS_SIMULATED], pull)
    if method != "quadratic":
        remainder = _REMAINDER @ (simulated - reference[_IS_SIMULATED])
        surprise = _NEIGHBOURS @ (remainder[0] ** 2 / variance)
        # A small corpus has no estimates in the tails, so there its variance is badly underrated.
        bar = _EXPLAINED * (1 + (_SMALL_CORPUS / bins.count.sum()) ** 3)
        keep = np.maximum(1 - bar / np.maximum(surprise, 1e-12), 0) * (method != "normal_eb")
        fitted = reference + keep * remainder
    # Sorting rearranges each c's quantiles into order, which never takes them further from the truth.
    fitted = np.sort(fitted, axis=1)
    shown = np.full_like(fitted, np.nan)
    shown[_IS_SIMULATED], shown[_C == 1] = simulated, at_one
    return Curves(shown, fitted, fitted[0] - at_zero, np.maximum(keep, _DOUBT) * variance)


def _points(bins: WeightedBins, at_one: Floats, at_zero: Floats) -> Floats:
    """For each multiple above 0, points that span the quantiles of both the data and the reference."""
    low, high = min(at_one[0], at_zero[0]), max(at_one[-1], at_zero[-1])
    order = np.argsort(bins.noise)
    typical, large = np.interp([0.5, 0.995], np.cumsum(bins.weight[order]), bins.noise[order])
    core = (at_zero[74] - at_zero[24]) / 2 + (high - low) / 100
    return np.array(
        [
            span(at_zero[49], np.hypot(core, c * typical), low - 3 * c * large, high + 3 * c * large)
            for c in _C[1:]
        ]
    )


def _sampling_variance(
    bins: WeightedBins, points: Floats, below: Floats, quantiles: Floats, pull: Floats
) -> Floats:
    """The variance of `pull @ simulated`, from each estimate's influence on each quantile."""
    influence = np.zeros((len(QUANTILES), len(bins.weight)))
    for own_points, own_below, own_quantiles, own_pull in zip(points, below, quantiles, pull, strict=True):
        position = np.interp(own_quantiles, own_points, np.arange(len(own_points)) * (1 - 1e-12))
        knot = position.astype(np.int64)
        share = (position - knot)[:, None]
        chance = (1 - share) * own_below[knot] + share * own_below[knot + 1]
        sparsity = np.gradient(own_quantiles, SCORES) * np.sqrt(2 * np.pi) * np.exp(SCORES**2 / 2)
        influence += (own_pull * sparsity)[:, None] * (QUANTILES[:, None] - chance)
    return influence**2 @ (bins.weight**2 / bins.count) + 1e-20
