"""SIMEX curves: quantiles of the estimates with their noise multiplied by c, computed without simulation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Floats, Ints, invert_cdf, quick_normal_cdf, steps
from tarelift.effects.binning import EDGE_OFFSET
from tarelift.effects.grid import cumulate

QUANTILES = np.arange(1, 100) / 100
NOISE_MULTIPLES = np.array([0, 0.25, 0.5, 0.75, 1, 1.1, 1.25, 1.5, 1.75, 2])
SCORES = ndtri(QUANTILES)
_KERNEL_POINTS = np.linspace(0, 1, 100)


@dataclass(frozen=True)
class NoiseClass:
    """Experiments whose effects are `ratio` * (a standard one + `offset`), and their noises."""

    ratio: float
    offset: float
    noise: Floats
    weight: Floats

    def placed(self, edges: Floats) -> Floats:
        return self.ratio * (edges + self.offset)


def read_quantiles(points: Floats, cdfs: Floats) -> Floats:
    """By row. Interpolating normal scores, not chances, makes a coarse grid enough."""
    scores = np.maximum.accumulate(ndtri(cdfs.clip(1e-9, 1 - 1e-9)), axis=1)
    return np.array([np.interp(SCORES, *curve) for curve in zip(scores, points, strict=True)])


def rescaled_quantiles(edges: Floats, cdf: Floats, classes: list[NoiseClass]) -> Floats:
    """Quantiles of the effects (c = 0) for each row of `cdf`, over all classes."""
    if len(classes) == 1:
        return invert_cdf(classes[0].placed(edges), cdf, QUANTILES)
    points = np.sort(np.concatenate([kind.placed(edges) for kind in classes]))
    mixed = [
        sum(kind.weight.sum() * np.interp(points, kind.placed(edges), row) for kind in classes) for row in cdf
    ]
    return invert_cdf(points, np.array(mixed), QUANTILES)


def noised_cdf(edges: Floats, mass: Floats, classes: list[NoiseClass], points: Floats, c: Floats) -> Floats:
    """CDFs (c x points) of effects on cells plus each experiment's noise times c.

    A step in the density, blurred by noise, adds a fixed bump to the CDF. The bump is tabulated once
    for all the noise levels of a class.
    """
    total, sharp = np.zeros_like(points), cumulate(mass)
    for kind in classes:
        scaled, share = kind.placed(edges), kind.weight.sum()
        density = np.concatenate([[0], mass / steps(scaled), [0]])
        # Distances are padded by this, so that knots which are even in their logs begin at none.
        padding = kind.noise.min() / 2
        extent = np.log1p(7 * kind.noise.max() / padding)
        knots = np.exp(_KERNEL_POINTS * extent)
        tail = quick_normal_cdf((1 - knots[:, None]) * (padding / kind.noise)) @ kind.weight
        width = steps(knots)
        # Summing the bump from its own slopes keeps the table smooth, so narrow cells cancel exactly.
        bump, bend = (width * (tail[1:] + tail[:-1]) / 2)[::-1].cumsum()[::-1], steps(tail) / width / 2
        table = np.array([knots[:-1], bend, tail[:-1], bump]).T.copy()
        unit = (padding * c)[:, None]
        gap = (points / unit)[..., None] - (scaled / unit)[:, None]
        np.abs(gap, out=gap)
        gap += 1
        place = np.log(gap.clip(1.0, knots[-1], out=gap))
        place *= (len(width) - 1e-9) / extent
        piece = table.take(place.astype(np.int64), axis=0)
        gap -= piece[..., 0]
        blur = np.multiply(gap, piece[..., 1], out=place)
        blur += piece[..., 2]
        blur *= gap
        np.subtract(piece[..., 3], blur, out=blur)
        total += share * np.interp(points, scaled, sharp) + unit * (blur @ steps(density))
    return total


def noise_classes(
    noise: Floats, ratio: Floats, offset: Floats, centre: float, weight: Floats
) -> list[NoiseClass]:
    """At most ten ratios by three places of the `centre` of the standard effects. One `ratio` and
    `offset` may stand for all."""
    place = ratio * (centre + offset)
    kind, level = 4 * _step(np.log(ratio), 0.3, 9.7) + _step(place, 0.4, 2.7), _step(np.log(noise), 0.15, 1e3)
    n_kinds, n_levels = int(kind.max()) + 1, int(level.max()) + 1
    key = kind * n_levels + level
    totals, squares = (
        np.bincount(key, x, n_kinds * n_levels).reshape(n_kinds, n_levels)
        for x in (weight, weight * noise**2)
    )
    by_ratio = weight if len(ratio) > 1 else weight.sum()
    sizes, places = (np.bincount(kind, by_ratio * x, n_kinds) for x in (ratio**2, place))
    classes = []
    for code in np.flatnonzero(totals.any(axis=1)):
        total, is_present = totals[code], totals[code] > 0
        size = np.sqrt(sizes[code] / total.sum())
        placement = size, places[code] / total.sum() / size - centre
        noises = np.sqrt(squares[code, is_present] / total[is_present])
        classes.append(NoiseClass(*placement, noises, total[is_present]))
    return classes


def _step(values: Floats, finest: float, most: float) -> Ints:
    """Each value's place on a ladder of at `most` steps."""
    low = values.min()
    width = max(finest, (values.max() - low) / most)
    return (values / width + (EDGE_OFFSET - np.floor(low / width + EDGE_OFFSET))).astype(np.int64)
