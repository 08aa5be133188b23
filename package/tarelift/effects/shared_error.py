"""Errors in the bias that experiments share, which neither shrinkage nor summing averages out.

A group's error moves its estimates, and through them the fitted distribution. So it is split in two:
the precision-weighted mean over groups shifts every effect alike, and the rest acts as noise.
"""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats, Ints, squared_sums


@dataclass(frozen=True)
class SharedError:
    """`group` is by experiment; `variance` and `share` (of the corpus's precision) are by group."""

    group: Ints
    variance: Floats
    share: Floats
    common_variance: float

    @classmethod
    def of(cls, group: Ints, variance: Floats, precision: Floats, common_variance: float) -> "SharedError":
        """`variance` holds, for each experiment, that of its group's error."""
        _, first, index = np.unique(group, return_index=True, return_inverse=True)
        return cls(index, variance[first], np.bincount(index, precision) / precision.sum(), common_variance)

    @property
    def _mean_variance(self) -> float:
        return float(self.share**2 @ self.variance)

    @property
    def shift_variance(self) -> float:
        return self._mean_variance + self.common_variance

    @property
    def noise_variance(self) -> Floats:
        """By experiment: the variance of its group's error about the mean over groups."""
        return np.maximum(self.variance * (1 - 2 * self.share) + self._mean_variance, 0)[self.group]

    def posterior_variance(self, keep: Floats) -> Floats:
        """What to add to a posterior that keeps the share `keep` of its estimate."""
        covariance = (self.share * self.variance)[self.group] - self._mean_variance
        return np.maximum(self.shift_variance + 2 * keep * covariance, 0)

    def total_variances(self, rows: Ints, keep: Floats, weight: Floats, total: Ints, n_totals: int) -> Floats:
        """What to add to the variances of weighted sums of those rows' posterior means.

        A group's error reaches a sum directly through its own rows, and through the distribution in all.
        """
        group, direct = self.group[rows], weight * keep
        spread, crossed, counted, whole = (
            np.bincount(total, values, n_totals)
            for values in (
                weight - direct,
                direct * (self.share * self.variance)[group],
                direct**2 * self.noise_variance[rows],
                weight,
            )
        )
        variance = squared_sums(total, group, direct * np.sqrt(self.variance[group]), n_totals)
        variance = variance + 2 * spread * crossed + spread**2 * self._mean_variance
        return np.maximum(variance + whole**2 * self.common_variance - counted, 0)
