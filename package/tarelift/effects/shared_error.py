"""Errors in the bias that experiments share, which neither shrinkage nor summing averages out.

A group's error moves its estimates, and through them the fitted distribution. So it is split in two:
the precision-weighted mean over groups shifts every effect alike, and the rest acts as noise.
"""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats, Ints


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

    def total_variance(self, rows: Ints, keep: Floats, weight: Floats) -> float:
        """What to add to the variance of a weighted sum of those rows' posterior means."""
        direct = np.bincount(self.group[rows], weight * keep, len(self.variance))
        loading = direct + self.share * (weight @ (1 - keep))
        counted = (weight * keep) ** 2 @ self.noise_variance[rows]
        return max(loading**2 @ self.variance + weight.sum() ** 2 * self.common_variance - counted, 0)
