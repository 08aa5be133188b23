"""Experiments' posteriors on the cells of an effect distribution.

Within a cell, each component of the noise leaves a truncated normal, so nothing is iterated. Arrays are
cells x experiments, after any axis of components. This is most of a large run's cost, so they are worked in
place where that is as clear.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Bools, Floats, normal_pdf, quick_normal_cdf
from tarelift.effects.grid import FARTHEST_Z, EffectGrid, interval_chances, moved_from_zero

# A repeat's noise blurs this many neighbouring cells into nearly one normal.
_MERGED = 3


class Tested(NamedTuple):
    """Experiments, in the distribution's unit. `noise` and `chance` have a row for each component of it."""

    estimate: Floats
    noise: Floats
    chance: Floats
    offset: Floats


class CellPosterior:
    """`mean` and `variance` are by experiment."""

    def __init__(self, cells: EffectGrid, draws: Floats, tested: Tested) -> None:
        self._cells, self._draws, self._tested = cells, draws, tested
        # Effects are held less their offsets, so that all experiments have the same edges.
        edges, widths = (cells.edges - cells.zero)[:, None], cells.widths[:, None]
        y, noise = tested.estimate - tested.offset, tested.noise[:, None]
        z = ((edges - y) / noise).clip(-FARTHEST_Z, FARTHEST_Z)
        density = normal_pdf(z)
        chance = interval_chances(z, density)
        inverse = 1 / (chance + 1e-100)
        shift = density[:, :-1] - density[:, 1:]
        shift *= inverse
        z *= density
        variances = z[:, :-1] - z[:, 1:]
        variances *= inverse
        variances += 1 - shift * shift
        variances *= noise**2
        np.minimum(np.maximum(variances, 0, out=variances), widths**2 / 12, out=variances)
        shift *= noise
        shift += y
        self._means = means = np.minimum(np.maximum(shift, edges[:-1], out=shift), edges[1:], out=shift)
        chance /= widths
        self._likelihood, self._mean, self._variance = chance[0], means[0], variances[0]
        self._share = np.ones((1, 1, 1))
        if len(chance) > 1:
            each = tested.chance[:, None] * chance
            self._likelihood = each.sum(axis=0)
            self._share = (each + 1e-300) / (self._likelihood + len(each) * 1e-300)
            self._mean = np.sum(self._share * means, axis=0)
            self._variance = np.sum(self._share * (variances + (means - self._mean) ** 2), axis=0)
        # The draws have already seen this estimate. Dividing it out keeps it from counting twice.
        self._inverse_evidence = 1 / (draws @ self._likelihood)
        self._mass = (draws.T / len(draws)) @ self._inverse_evidence
        self._mass *= self._likelihood
        self._centre = _total(self._mass, self._mean)
        self._gap = self._mean - self._centre
        self._squares = self._mass * (self._variance + self._gap * self._gap)
        self.mean, self.variance = self._centre + tested.offset, self._squares.sum(axis=0)

    def slopes(self) -> tuple[Floats, Floats, Floats]:
        """Of the mean: in the log of the prior's scale, in its location, and, nearly, in minus the noise's
        variance. Each is the prior's own move, less the covariance with the slope of the log likelihood."""
        mean, variance, (y, noise, *_) = self.mean, self.variance, self._tested
        precision, skew = noise[0] ** -2, _total(self._squares, self._gap)
        if len(self._share) > 1:
            precision = np.minimum(np.sum(_total(self._share, self._mass) / noise**2, axis=0), 1 / variance)
        by_ratio = mean + precision * (variance * (y - 2 * mean) - skew)
        return by_ratio, 1 - precision * variance, precision * (y - mean)

    def draw_shifts(self, rows: Bools, chance_doubt: Floats, scenario: Floats) -> Floats:
        """Those experiments x draws: how far each draw moves the mean."""
        pull = (self._likelihood * self._gap).compress(rows, axis=1)
        shifts = pull.T @ self._draws.T * self._inverse_evidence.T[rows]
        if len(self._share) == 1:
            return shifts
        # A draw that takes wild errors to be commoner also takes these estimates to be wild more often.
        mass, gap = self._mass[:, rows] * self._share[..., rows], self._means[..., rows] - self._centre[rows]
        return shifts + np.outer(chance_doubt @ _total(mass, gap), scenario)

    def quantiles(self, probabilities: Floats) -> Floats:
        """Probabilities x experiments. Within its cell, by the component of the noise likeliest there."""
        y, noise, _, offset = self._tested
        cdf, column = self._mass.copy(), np.arange(len(y))
        for below, above in pairwise(cdf):
            above += below
        cell = (cdf[:-1] < probabilities[:, None, None]).sum(axis=1, dtype=np.int16)
        noise = noise[self._share[:, cell, column].argmax(axis=0), column] if len(noise) > 1 else noise[0]
        above = (cdf[cell, column] - probabilities[:, None]) / self._mass[cell, column]
        ends = (self._cells.edges - self._cells.zero)[np.array([cell, cell + 1])] + offset
        z = ((ends - y) / noise).clip(-FARTHEST_Z, FARTHEST_Z)
        # Reflected into the lower tail, where chances are accurate.
        side = np.where(z[0] + z[1] > 0, -1.0, 1.0)
        bottom, top = ndtr(side * z)
        point = y + noise * side * ndtri((top + above * (bottom - top)).clip(1e-300, 1 - 1e-16))
        return point.clip(*ends)

    def improvement(self, sign: float, shift_sd: Floats) -> tuple[Floats, Floats]:
        """The chance of a strict improvement, and the mean harm. The spike at zero is neither."""
        offset, mass = self._tested.offset, self._mass.copy()
        gain = sign * (self._mean + offset)
        mass[self._cells.zero_cell] *= moved_from_zero(offset)
        improves, harm = (gain > 0).astype(float), np.maximum(-gain, 0)
        if shift_sd.any() or offset.any():
            # An offset leaves zero inside a cell, of which only a part improves.
            blur = (offset != 0) * self._variance + (shift_sd**2 + 1e-24)
            near = (gain * gain < 64 * blur).any(axis=1)
            gain, blur = gain[near], np.sqrt(blur[near])
            z = (gain / blur).clip(-FARTHEST_Z, FARTHEST_Z)
            improves[near] = chance = quick_normal_cdf(z)
            harm[near] = np.maximum(blur * normal_pdf(z) - gain * (1 - chance), 0)
        return _total(mass, improves), _total(mass, harm)

    def significance(self, critical: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The chances that a repeat with this noise is significantly positive, and negative."""
        merge = _merger(len(self._mass), self._cells.zero_cell)
        mass = merge @ self._mass + 1e-300
        gap = merge @ (self._mass * self._gap) / mass
        inverse = 1 / np.sqrt(noise**2 + np.maximum(merge @ self._squares / mass - gap * gap, 0))
        mean, bar = (gap + self.mean) * inverse, critical * inverse
        return _total(mass, quick_normal_cdf(mean - bar)), _total(mass, quick_normal_cdf(-mean - bar))


def _total(first: Floats, second: Floats) -> Floats:
    """The product, summed over the cells."""
    return np.einsum("...ce,...ce->...e", first, second)


@lru_cache(256)
def _merger(n_cells: int, zero_cell: int) -> Floats:
    """Sums runs of cells on either side of the spike, which stays apart."""
    distance = np.arange(n_cells) - zero_cell
    run = np.sign(distance) * -(-np.abs(distance) // _MERGED)
    return (np.unique(run)[:, None] == run).astype(float)
