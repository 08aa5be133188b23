"""The cells on which every effect distribution is held: uniform within each, and one of them zero itself.

Unlike a grid of points, cells stay right when an experiment is far more precise than they are wide.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from tarelift.arrays import Bools, Floats, steps

_CORE = 0.9 * np.sinh(np.linspace(-1, 1, 68) * np.arcsinh(14 / 0.9))
_ZERO_WIDTH = 1e-4
_TAIL_MASS = 1e-4


@dataclass(frozen=True)
class EffectGrid:
    """In the rough fit's units. `zero` is where an effect of 0 lies, and `zero_cell` the sliver around it."""

    edges: Floats
    zero: float
    zero_cell: int
    limit: float

    @classmethod
    def around(cls, zero: float, reach: float) -> "EffectGrid":
        """Fine near the centre, and out to any effect that a later experiment could show."""
        limit = 150.0
        tail = np.append(np.geomspace(_CORE[-1], limit, 7)[1:], 1e9 * max(limit, reach, abs(zero)))
        edges = np.concatenate([-tail[::-1], _CORE, tail])
        edges = edges[np.abs(edges - zero) > 10 * _ZERO_WIDTH]
        at = int(np.searchsorted(edges, zero))
        return cls(np.insert(edges, at, [zero - _ZERO_WIDTH, zero + _ZERO_WIDTH]), zero, at, limit)

    @cached_property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    @cached_property
    def middles(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def tail_mass(self) -> Floats:
        """A trace of Cauchy added under every likelihood, so that no huge effect is impossible."""
        return _TAIL_MASS / np.pi * np.diff(np.arctan(self.edges / 3))

    @cached_property
    def is_near(self) -> Bools:
        """EffectGrid within `limit`. The rest are so wide that a trace of mass would swamp any average."""
        return np.abs(self.middles) < self.limit

    def mirrored(self) -> "EffectGrid":
        return EffectGrid(-self.edges[::-1], -self.zero, len(self.edges) - 2 - self.zero_cell, self.limit)

    def moments(self, mass: Floats) -> tuple[Floats, Floats]:
        """Mean and variance of each distribution (the last axis of `mass`)."""
        mean = mass @ (self.middles * self.is_near)
        return mean, mass @ ((self.middles**2 + self.widths**2 / 12) * self.is_near) - mean**2


def interval_chances(z: Floats) -> Floats:
    """Normal chances between neighbours along the last axis, accurate in both tails."""
    side = np.copysign(0.5, z)
    signed_tail = -2 * side * ndtr(-np.abs(z))
    return np.maximum(steps(signed_tail) + steps(side), 0)


def moved_from_zero(offset: Floats) -> Floats:
    """How far the spike counts as an effect, once a trend has moved it by so many rough spreads."""
    return np.minimum((offset / 0.3) ** 2, 1)


def cumulate(mass: Floats) -> Floats:
    """The CDF at the edges."""
    cdf = np.zeros((*mass.shape[:-1], mass.shape[-1] + 1))
    np.cumsum(mass, axis=-1, out=cdf[..., 1:])
    return cdf
