"""The cells on which every effect distribution is held: uniform within each, and one of them zero itself.

Unlike a grid of points, cells stay right when an experiment is far more precise than they are wide.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erfcx

from tarelift.arrays import Bools, Floats, steps

_CORE = 0.9 * np.sinh(np.linspace(-1, 1, 68) * np.arcsinh(14 / 0.9))
_LIMIT = 150.0
_TAIL = np.geomspace(_CORE[-1], _LIMIT, 7)[1:]
_ZERO_WIDTH = 1e-4
_TAIL_MASS = 1e-4
# No noise reaches further, in sds.
FARTHEST_Z = 12
_MILLS_DENSITY = 128


def _mills_table() -> Floats:
    """Taylor coefficients of Mills' ratio R, the normal's tail over its density, from R' = z R - 1."""
    z, step = np.arange(FARTHEST_Z * _MILLS_DENSITY + 1) / _MILLS_DENSITY, 1 / _MILLS_DENSITY
    ratio = np.sqrt(np.pi / 2) * erfcx(z / np.sqrt(2))
    slope = z * ratio - 1
    bend = (ratio + z * slope) / 2
    # The last makes each piece meet the next.
    terms = [ratio[:-1], slope[:-1] * step, bend[:-1] * step**2]
    return np.vstack([np.column_stack([*terms, ratio[1:] - sum(terms)]), [ratio[-1], 0, 0, 0]])


_MILLS = _mills_table()


@dataclass(frozen=True)
class EffectGrid:
    """In the rough fit's units. `zero` is where an effect of 0 lies, and `zero_cell` the sliver around it."""

    edges: Floats
    zero: float
    zero_cell: int

    @classmethod
    def around(cls, zero: float, reach: float) -> "EffectGrid":
        """Fine near the centre, and out to any effect that a later experiment could show."""
        end = 1e9 * max(_LIMIT, reach, abs(zero))
        edges = np.concatenate([[-end], -_TAIL[::-1], _CORE, _TAIL, [end]])
        below, above = edges[edges < zero - 10 * _ZERO_WIDTH], edges[edges > zero + 10 * _ZERO_WIDTH]
        return cls(np.concatenate([below, [zero - _ZERO_WIDTH, zero + _ZERO_WIDTH], above]), zero, len(below))

    @cached_property
    def widths(self) -> Floats:
        return steps(self.edges)

    @cached_property
    def middles(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def tail_mass(self) -> Floats:
        """A trace of Cauchy added under every likelihood, so that no huge effect is impossible."""
        return _TAIL_MASS / np.pi * steps(np.arctan(self.edges / 3))

    @cached_property
    def is_near(self) -> Bools:
        """Cells within `_LIMIT`. The rest are so wide that a trace of mass would swamp any average."""
        return np.abs(self.middles) < _LIMIT

    @cached_property
    def is_above_zero(self) -> Floats:
        """By edge: the CDF of the spike."""
        return (self.edges > self.zero).astype(float)

    def between(self, low: float, high: float) -> tuple["EffectGrid", slice]:
        """The cells that span those, and the spike in any case, and their places here."""
        below, above = self.edges.searchsorted([low, high]).tolist()
        start, stop = (
            max(min(below - 1, self.zero_cell), 0),
            min(max(above, self.zero_cell + 1), len(self.widths)),
        )
        return EffectGrid(self.edges[start : stop + 1], self.zero, self.zero_cell - start), slice(start, stop)

    def mirrored(self) -> "EffectGrid":
        return EffectGrid(-self.edges[::-1], -self.zero, len(self.edges) - 2 - self.zero_cell)

    def moments(self, mass: Floats) -> tuple[Floats, Floats]:
        """Mean and variance of each distribution (the last axis of `mass`)."""
        mean = mass @ (self.middles * self.is_near)
        return mean, mass @ ((self.middles**2 + self.widths**2 / 12) * self.is_near) - mean**2


def interval_chances(z: Floats, density: Floats) -> Floats:
    """Normal chances between neighbouring rows, accurate in both tails and at half of SciPy's cost.

    `z` lies within `FARTHEST_Z`, and `density` is the normal's there.
    """
    share = np.abs(z)
    share *= _MILLS_DENSITY
    knot = np.floor(share)
    share -= knot
    terms = _MILLS.take(knot.astype(np.int64), axis=0)
    tail = terms[..., 3] * share
    for power, factor in ((2, share), (1, share), (0, density)):
        tail += terms[..., power]
        tail *= factor
    np.copysign(tail, z, out=tail)
    is_below = np.signbit(z)
    chance = tail[..., :-1, :] - tail[..., 1:, :]
    chance += is_below[..., :-1, :] != is_below[..., 1:, :]
    return np.maximum(chance, 0, out=chance)


def moved_from_zero(offset: Floats) -> Floats:
    """How far the spike counts as an effect, once a trend has moved it by so many rough spreads."""
    return np.minimum((offset / 0.3) ** 2, 1)


def cumulate(mass: Floats) -> Floats:
    """The CDF at the edges."""
    cdf = np.zeros((*mass.shape[:-1], mass.shape[-1] + 1))
    np.cumsum(mass, axis=-1, out=cdf[..., 1:])
    return cdf
