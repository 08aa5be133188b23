"""Gauss-Legendre rules over a positive scale, placed anew for each group's posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from tarelift.arrays import Floats, Ints, quantile_by_row
from tarelift.bias.batches import Rowwise

_PROBES = (np.arange(12) + 0.5) / 12
_FINE = np.linspace(0, 1, 257)
_MAX_ZOOMS = 12


@cache
def _rule(size: int) -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on [0, 1], and the matrix from node masses to the CDF on a fine grid."""
    nodes, weights = legendre.leggauss(size)
    series = legendre.legvander(nodes, size - 1) * (np.arange(size) + 0.5)
    to_cdf = legendre.legval(2 * _FINE - 1, legendre.legint(series.T, lbnd=-1))
    return (nodes + 1) / 2, weights / 2, to_cdf


@dataclass(frozen=True)
class ScaleRange(Rowwise):
    """For each group, the scales `base * sinh(t)` with t from `low` to `high`.

    The map is linear near zero, where a posterior can peak, and logarithmic in the long right tail.
    """

    base: Floats
    low: Floats
    high: Floats

    def _at(self, share: Floats) -> Floats:
        return self.low[:, None] + (self.high - self.low)[:, None] * share

    def nodes(self, size: int) -> tuple[Floats, Floats]:
        """Scales (groups x size) and the logs of their integration weights."""
        share, weight, _ = _rule(size)
        t = self._at(share)
        width = (self.base * (self.high - self.low))[:, None]
        return self.base[:, None] * np.sinh(t), np.log(np.cosh(t) * weight * width)

    def quantiles(self, mass: Floats, probabilities: Floats) -> Floats:
        """Quantiles of the scale, from the polynomial through the nodes' posterior masses."""
        cdf = np.matmul(mass[:, None, :], _rule(mass.shape[1])[2])[:, 0]
        shares = np.column_stack([quantile_by_row(_FINE, cdf, probability) for probability in probabilities])
        return self.base[:, None] * np.sinh(self._at(shares))


def bracket(
    log_density: Callable[[Ints, Floats], Floats], base: Floats, lower: Floats, upper: Floats, depth: float
) -> ScaleRange:
    """Narrow each group's range to where its log density is within `depth` of the peak.

    `log_density(groups, scales)` is evaluated for the listed groups only.
    """
    low, high = np.arcsinh(lower / base), np.arcsinh(upper / base)
    active = np.arange(len(base))
    for _ in range(_MAX_ZOOMS):
        start, width = low[active], high[active] - low[active]
        t = start[:, None] + width[:, None] * _PROBES
        height = log_density(active, base[active, None] * np.sinh(t)) + np.log(np.cosh(t))
        # The root of the drop is linear for a normal peak, so it interpolates well.
        drop = np.sqrt((height.max(axis=1, keepdims=True) - height) / depth)
        is_coarse = (drop < 1).sum(axis=1) < 5
        low[active] = start + width * _first_crossing(drop, is_coarse)
        high[active] = start + width * (1 - _first_crossing(drop[:, ::-1], is_coarse))
        active = active[is_coarse]
        if not len(active):
            break
    return ScaleRange(base, low, high)


def _first_crossing(drop: Floats, is_coarse: Floats) -> Floats:
    """The share of the range, from its start, that holds no mass."""
    inside = (drop < 1).argmax(axis=1)
    rows, outside = np.arange(len(drop)), np.maximum(inside - 1, 0)
    far, near = drop[rows, outside], drop[rows, inside]
    share = np.where(is_coarse, 0, 0.8 * (far - 1) / np.maximum(far - near, 1e-300))
    return np.where(inside == 0, 0, _PROBES[outside] + share / len(_PROBES))


def condense(points: Floats, mass: Floats, size: int) -> tuple[Floats, Floats]:
    """For each row, the Gauss rule of `size` points that shares the most moments with the given one.

    Lanczos's recurrence gives the distribution's Jacobi matrix, whose eigenvalues are the points.
    """
    jacobi = np.zeros((len(points), size, size))
    previous, current, link = np.zeros(mass.shape), np.sqrt(mass), np.zeros(len(mass))
    for step in range(size):
        following = points * current - link[:, None] * previous
        jacobi[:, step, step] = diagonal = np.vecdot(following, current)
        following -= diagonal[:, None] * current
        if step + 1 < size:
            jacobi[:, step + 1, step] = link = np.sqrt(np.vecdot(following, following))
            previous, current = current, following / np.maximum(link, 1e-300)[:, None]
    values, vectors = np.linalg.eigh(jacobi)
    return np.clip(values, points[:, :1], points[:, -1:]), vectors[:, 0] ** 2
