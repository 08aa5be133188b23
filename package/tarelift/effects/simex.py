"""Extrapolate the data's own quantile curves to no noise, with the reference's curves as the basis.

SIMEX (Cook and Stefanski 1994), for quantiles. With Q(c) the data's quantiles at c times their noise and
R(c) the reference's, Q(c) - R(c) is fitted as a + b / (1 + c²) over c > 1, and the effects' quantiles are
R(0) + keep * (a + b). `keep` is a James-Stein factor on that remainder's sampling variance.
"""

from dataclasses import dataclass

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, normal_pdf, quick_normal_cdf, steps
from tarelift.effects.curves import (
    NOISE_MULTIPLES,
    QUANTILES,
    SCORES,
    NoiseClass,
    noised_cdf,
    read_quantiles,
    rescaled_quantiles,
)

_IS_SIMULATED = NOISE_MULTIPLES > 1
_C = NOISE_MULTIPLES
_EVEN = np.linspace(0, 1, 36)
_LIGHT_TAIL = 1e-6
_SOME = np.r_[0:4, 6:95:6, 95:99]
_NEIGHBOURS = np.exp(-0.5 * ((SCORES[:, None] - SCORES) / tuning.REMAINDER_BANDWIDTH) ** 2)
_NEIGHBOURS /= _NEIGHBOURS.sum(axis=1, keepdims=True)
# From a quantile function to its slope in the probability, at some of the quantiles.
_SPARSITY = (np.gradient(np.eye(len(SCORES)), SCORES, axis=1) / normal_pdf(SCORES))[:, _SOME]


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
    bins: WeightedBins,
    at_one: Floats,
    edges: Floats,
    cdf: Floats,
    classes: list[NoiseClass],
    method: str,
    trust: float,
) -> Curves:
    """`cdf` is the reference at `edges`; `at_one` holds the weighted quantiles of the estimates.
    `trust` is the share of the correction that may be kept."""
    at_zero = rescaled_quantiles(edges, cdf[None], classes)[0]
    points = _points(bins, at_one, at_zero)
    # About half of the cells lie in tails too light to move a quantile.
    first, last = cdf.searchsorted([_LIGHT_TAIL, 1 - _LIGHT_TAIL]).tolist()
    body = slice(max(first - 1, 1), min(last + 1, len(cdf) - 1))
    noised = noised_cdf(edges[body], steps(cdf[body]), classes, points, _C[1:]) + cdf[body.start]
    reference = np.vstack([at_zero, read_quantiles(points, noised)])

    points = points[_IS_SIMULATED[1:]]
    added = np.sqrt((_C[_IS_SIMULATED, None] ** 2 - 1) * bins.noise**2 + bins.blur)
    below = quick_normal_cdf((points[:, :, None] - bins.estimate) / added[:, None, :])
    simulated = read_quantiles(points, below @ bins.weight)

    n, pull = bins.count.sum(), (_QUADRATIC if method == "quadratic" else _REMAINDER)[0]
    variance = _sampling_variance(bins, points, below, reference[_IS_SIMULATED], pull)
    if method == "quadratic":
        fitted, keep = _QUADRATIC @ simulated, np.ones_like(at_zero)
    else:
        remainder = _REMAINDER @ (simulated - reference[_IS_SIMULATED])
        surprise = _NEIGHBOURS @ (remainder[0] ** 2 / variance)
        # A small corpus has no estimates in the tails, so there its variance is badly underrated.
        bar = tuning.REMAINDER_BAR * (1 + (tuning.FEW_FOR_TAILS / n) ** 3)
        keep = np.maximum(1 - bar / np.maximum(surprise, 1e-12), 0) * (method != "normal_eb") * trust
        fitted = reference + keep * remainder
    # A remainder that looks like noise may still be real, the more so as the reference grows sure of itself.
    doubt = np.maximum(keep, np.interp(n / (n + tuning.MANY_FOR_REFERENCE), [0, 1], tuning.REMAINDER_DOUBT))
    for row in np.flatnonzero((steps(fitted) < 0).any(axis=1)):
        fitted[row] = _isotonic(fitted[row])
    shown = np.full_like(fitted, np.nan)
    shown[_IS_SIMULATED], shown[_C == 1] = simulated, at_one
    return Curves(shown, fitted, fitted[0] - at_zero, doubt * variance)


def _isotonic(values: Floats) -> Floats:
    """The nearest non-decreasing sequence, by the max-min formula. Importing SciPy's takes 0.25 s.

    Sorting would not do: estimates quieter than their standard errors extrapolate to reversed
    quantiles, which mean no spread, and sorted they would show a wide one.
    """
    sums, index = np.append(0, np.cumsum(values)), np.arange(len(values))
    length = index - index[:, None] + 1
    means = np.where(length > 0, (sums[1:] - sums[:-1, None]) / np.maximum(length, 1), np.inf)
    lowest_ahead = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.where(length > 0, lowest_ahead, -np.inf).max(axis=0)


def _points(bins: WeightedBins, at_one: Floats, at_zero: Floats) -> Floats:
    """For each multiple above 0, points that span the quantiles of both the data and the reference."""
    low, high = min(at_one[0], at_zero[0]), max(at_one[-1], at_zero[-1])
    order = np.argsort(bins.noise)
    typical, large = np.interp([0.5, 0.995], np.cumsum(bins.weight[order]), bins.noise[order])
    core = (at_zero[74] - at_zero[24]) / 2 + (high - low) / 100
    c = _C[1:, None]
    scale = np.hypot(core, c * typical)
    ends = np.arcsinh((np.hstack([low - 3 * c * large, high + 3 * c * large]) - at_zero[49]) / scale)
    even = at_zero[49] + scale * np.sinh(ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * _EVEN)
    # Precise estimates can bunch up anywhere, so some points follow the data.
    return np.sort(np.hstack([even, np.tile(at_one[1::4], (len(c), 1))]), axis=1)


def _sampling_variance(
    bins: WeightedBins, points: Floats, below: Floats, quantiles: Floats, pull: Floats
) -> Floats:
    """The variance of `pull @ simulated`, from each estimate's influence on each quantile."""
    # Each quantile lies between two points, and takes a share of each one's chance of an estimate below it.
    places = np.arange(points.shape[1])
    position = np.array([np.interp(q, x, places) for q, x in zip(quantiles[:, _SOME], points, strict=True)])
    lever = pull[:, None] * (quantiles @ _SPARSITY)
    shares = lever[..., None] * np.maximum(1 - np.abs(position[..., None] - places), 0)
    influence = (lever.sum(axis=0) * QUANTILES[_SOME])[:, None] - (shares @ below).sum(axis=0)
    return np.interp(SCORES, SCORES[_SOME], influence**2 @ (bins.weight**2 / bins.count)) + 1e-20
