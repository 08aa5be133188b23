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
    """Experiments whose effects share one `ratio` to the standard effect: their noises and weights."""

    ratio: float
    noise: Floats
    weight: Floats


def read_quantiles(points: Floats, cdf: Floats) -> Floats:
    """Interpolating normal scores, not chances, makes a coarse grid enough."""
    return np.interp(SCORES, np.maximum.accumulate(ndtri(np.clip(cdf, 1e-9, 1 - 1e-9))), points)


def rescaled_quantiles(edges: Floats, cdf: Floats, classes: list[NoiseClass]) -> Floats:
    """Quantiles of the effects (c = 0) for each row of `cdf`, over all classes."""
    if len(classes) == 1:
        return invert_cdf(edges * classes[0].ratio, cdf, QUANTILES)
    points = np.sort(np.concatenate([edges * kind.ratio for kind in classes]))
    mixed = [
        sum(kind.weight.sum() * np.interp(points, edges * kind.ratio, row) for kind in classes) for row in cdf
    ]
    return invert_cdf(points, np.array(mixed), QUANTILES)


def noised_cdf(edges: Floats, mass: Floats, classes: list[NoiseClass], points: Floats, c: Floats) -> Floats:
    """CDFs (c x points) of effects on cells plus each experiment's noise times c.

    A step in the density, blurred by noise, adds a fixed bump to the CDF. The bump is tabulated once
    for all the noise levels of a class.
    """
    total = np.zeros_like(points)
    for kind in classes:
        scaled, share = edges * kind.ratio, kind.weight.sum()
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


def noise_classes(noise: Floats, ratio: Floats, weight: Floats) -> list[NoiseClass]:
    def merge(key: Floats, values: Floats, weight: Floats) -> tuple[Ints, Floats, Floats]:
        index = np.unique(np.floor(key + EDGE_OFFSET), return_inverse=True)[1]
        total = np.bincount(index, weight).astype(float)
        return index, np.sqrt(np.bincount(index, weight * values**2) / total), total

    kind, ratios, _ = merge(np.log(ratio) / max(0.3, np.ptp(np.log(ratio)) / 9.7), ratio, weight)
    return [
        NoiseClass(
            float(size), *merge(np.log(noise[kind == k]) / 0.15, noise[kind == k], weight[kind == k])[1:]
        )
        for k, size in enumerate(ratios)
    ]
