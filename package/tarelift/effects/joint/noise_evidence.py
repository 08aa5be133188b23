"""What is known of the correlation of metrics' errors, apart from the experiments' results."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from tarelift.arrays import Floats, Ints

# Past this many sds, a reading says no more of the correlation than it would at this many.
_CLIP = 3.5
# A stated correlation counts towards drawing on other metrics as this many readings would.
_STATED_READINGS = 400


class Curve(NamedTuple):
    """A log density at one point, with its gradient and its information."""

    value: float
    gradient: Floats
    information: Floats


class Readings(NamedTuple):
    """z-scores of pure noise: metrics x readings, NaN where missing. They count as at most `most`.

    Where `must_be_tame`, any spread beyond the standard errors is not noise, and they count for less.
    """

    z: Floats
    most: float
    must_be_tame: bool


@dataclass(frozen=True)
class NoiseEvidence:
    """Readings of pure noise, summed by which metrics they have: `is_present` and `scatter` are patterns x
    metrics x metrics. `stated` and its `precision` are by pair."""

    is_present: Floats
    scatter: Floats
    count: Floats
    stated: Floats
    precision: Floats

    @classmethod
    def of(cls, sources: list[Readings], stated: Floats, precision: Floats) -> Self:
        readings, weights = [], []
        for z, most, must_be_tame in sources:
            is_seen = ~np.isnan(z)
            z, n, variance = np.nan_to_num(z), is_seen.sum(axis=1, keepdims=True), np.ones((len(z), 1))
            for _ in range(8):
                clipped = np.minimum(z**2, _CLIP**2 * variance)
                variance = (clipped.sum(axis=1, keepdims=True) + 1) / (n + 1)
            is_used = is_seen.sum(axis=0) > 1
            readings.append(np.where(is_seen, z / np.sqrt(variance), np.nan).clip(-_CLIP, _CLIP)[:, is_used])
            worth = most / max(float(np.average(variance[:, 0], weights=n[:, 0] + 1e-9)), 1) ** (
                4 * must_be_tame
            )
            weights.append(np.full(is_used.sum(), 1 / np.hypot(1, is_used.sum() / worth)))
        z, weight = np.hstack(readings), np.concatenate(weights)
        bits = 1 << np.arange(len(z))
        codes, pattern = np.unique(bits @ ~np.isnan(z), return_inverse=True)
        z, has = np.nan_to_num(z), codes[:, None] & bits > 0
        scatter = np.zeros((len(codes), len(z), len(z)))
        np.add.at(scatter, pattern, (weight * z[:, None] * z).T)
        is_present = (has[:, None] & has[..., None]).astype(float)
        return cls(
            is_present, scatter, np.bincount(pattern, weight, len(codes)).astype(float), stated, precision
        )

    def curve(self, correlation: Floats) -> Curve:
        """In the pairs' correlations."""
        pairs = pairs_of(len(correlation))
        gap = self.stated - correlation[pairs]
        inverse, log_determinant, squares = self._given(correlation)
        value = self.count @ log_determinant + np.sum(inverse * self.scatter) + self.precision @ gap**2
        gradient = np.sum(squares - self.count[:, None, None] * inverse, axis=0)[pairs]
        information = np.tensordot(self.count, pair_information(inverse), 1) + np.diag(self.precision)
        return Curve(-float(value) / 2, gradient + self.precision * gap, information)

    def help(self, correlation: Floats) -> Floats:
        """By metric: the log of how much likelier the other metrics' readings make its own."""
        inverse, _, squares = self._given(correlation)
        precision, squares, scatter = (np.einsum("pii->pi", x) for x in (inverse, squares, self.scatter))
        precision = precision + (precision == 0)
        read = np.sum(self.count[:, None] * np.log(precision) - squares / precision + scatter, axis=0)
        stated = symmetric(np.minimum(self.precision, _STATED_READINGS) * self.stated**2, len(correlation))
        return (read + stated.sum(axis=0) - 1) / 2

    def _given(self, correlation: Floats) -> tuple[Floats, Floats, Floats]:
        masked = np.where(np.eye(len(correlation)), 1, correlation * self.is_present)
        inverse = np.linalg.inv(masked) * self.is_present
        return inverse, np.linalg.slogdet(masked)[1], inverse @ self.scatter @ inverse


@cache
def pairs_of(n_metrics: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(n_metrics, 1)
    return first, second


def symmetric(by_pair: Floats, n_metrics: int) -> Floats:
    """With ones on the diagonal."""
    matrix, (first, second) = np.eye(n_metrics), pairs_of(n_metrics)
    matrix[first, second] = matrix[second, first] = by_pair
    return matrix


def pair_information(precision: Floats) -> Floats:
    """Pairs x pairs: what one normal reading with this precision tells of its covariances."""
    first, second = pairs_of(precision.shape[-1])
    upper, lower = precision[..., first, :], precision[..., second, :]
    return upper[..., first] * lower[..., second] + upper[..., second] * lower[..., first]
