"""SIMEX curves: quantiles of the estimates with their noise multiplied by c, computed without simulation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, Ints, invert_cdf
from tarelift.effects.binning import EDGE_OFFSET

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


def read_quantiles(points: Floats, cdf: Floats) -> Floats:
    """Interpolating normal scores, not chances, makes a coarse grid enough."""
    return np.interp(SCORES, np.maximum.accumulate(ndtri(np.clip(cdf, 1e-9, 1 - 1e-9))), points)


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
    total = np.zeros_like(points)
    for kind in classes:
        scaled, share = kind.placed(edges), kind.weight.sum()
        steps = np.diff(mass / np.diff(scaled), prepend=0, append=0)
        finest = kind.noise.min() / 4
        extent = np.arcsinh(7 * kind.noise.max() / finest)
        distance = finest * np.sinh(_KERNEL_POINTS * extent)
        tail = ndtr(-distance[:, None] / kind.noise) @ kind.weight
        gap = np.minimum(np.abs(points[..., None] - scaled) / c[:, None, None], distance[-1])
        knot = np.minimum(
            (np.arcsinh(gap / finest) * ((len(distance) - 1) / extent)).astype(np.int64), len(distance) - 2
        )
        width = np.diff(distance)
        bend = np.diff(tail) / width / 2
        # Summing the bump from its own slopes keeps the table smooth, so narrow cells cancel exactly.
        bump = np.append(np.cumsum((width * (tail[1:] + tail[:-1]) / 2)[::-1])[::-1], 0)
        gap -= distance[knot]
        blur = bump[knot] - gap * (tail[knot] + gap * bend[knot])
        sharp = np.interp(points, scaled, np.append(0, np.cumsum(mass)))
        total += share * sharp + c[:, None] * (blur @ steps)
    return total


def noise_classes(
    noise: Floats, ratio: Floats, offset: Floats, centre: float, weight: Floats
) -> list[NoiseClass]:
    """At most ten ratios by three places of the `centre` of the standard effects."""
    place = ratio * (centre + offset)

    def steps(values: Floats, finest: float, most: float) -> Ints:
        step = np.floor(values / max(finest, float(np.ptp(values)) / most) + EDGE_OFFSET).astype(np.int64)
        return step - step.min()

    kind, level = (
        4 * steps(np.log(ratio), 0.3, 9.7) + steps(place, 0.4, 2.7),
        steps(np.log(noise), 0.15, 1e3),
    )
    classes = []
    for rows in (kind == code for code in np.flatnonzero(np.bincount(kind))):
        share = weight[rows]
        total, squares = (np.bincount(level[rows], share * x).astype(float) for x in (1, noise[rows] ** 2))
        size = np.sqrt(share @ ratio[rows] ** 2 / share.sum())
        placement = size, share @ place[rows] / share.sum() / size - centre
        classes.append(
            NoiseClass(*placement, np.sqrt(squares[total > 0] / total[total > 0]), total[total > 0])
        )
    return classes
