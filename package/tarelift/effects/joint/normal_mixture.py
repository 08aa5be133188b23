"""A mixture of multivariate normals for an idea's true effects, seen through correlated noise.

Given its component, an idea's z-scores are N(gain * mean, gain * covariance * gain + noise), so posteriors
are in closed form (Bovy, Hogg and Roweis 2011). Metrics come first in every array, then components, then
ideas, so that each step is a few long vector operations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tarelift.arrays import Floats
from tarelift.effects.joint.aligned import Aligned


@dataclass(frozen=True)
class Mixture:
    """Component 0 is the ideas that do nothing. `noise` is the correlation of the metrics' errors."""

    mean: Floats
    covariance: Floats
    log_weight: Floats
    noise: Floats

    @property
    def overall_covariance(self) -> Floats:
        weight = np.exp(self.log_weight)
        gap = self.mean - (self.mean @ weight)[:, None]
        return self.covariance @ weight + gap * weight @ gap.T


class Marginal(NamedTuple):
    """By idea, on one metric: the chance of no effect, the moments, and the slope of minus the log density
    in the estimate."""

    null: Floats
    mean: Floats
    variance: Floats
    pull: Floats

    @classmethod
    def mixed(cls, share: Floats, parts: "Marginal") -> "Marginal":
        """From parts that have a leading axis, and each one's share."""
        null, mean, variance, pull = (np.sum(share * values, axis=0) for values in parts)
        return cls(null, mean, variance + np.sum(share * (parts.mean - mean) ** 2, axis=0), pull)


class Conditioned:
    """The mixture given some ideas. `precision` is that of their z-scores, and `pull` is that times their
    residuals. `share` is each component's posterior chance, and `log_density` is by idea."""

    def __init__(self, mixture: Mixture, rows: Aligned) -> None:
        self._mixture, self._rows, diagonal = mixture, rows, np.diag_indices(len(rows.z))
        self._noise = mixture.noise[..., None] * (rows.shared[:, None] * rows.shared)
        self._noise[diagonal] = 1
        total = mixture.covariance[..., None] * (rows.gain[:, None] * rows.gain)[:, :, None]
        total += self._noise[:, :, None]
        self.precision, log_determinant = _invert(total)
        self._residual = rows.z[:, None] - rows.gain[:, None] * mixture.mean[..., None]
        self.pull = np.einsum("ijkn,jkn->ikn", self.precision, self._residual)
        misfit = log_determinant + np.einsum("ikn,ikn->kn", self.pull, self._residual)
        self._log_joint = mixture.log_weight[:, None] - misfit / 2
        self.share, self.log_density = _normalise(self._log_joint)

    def together(self, metric: int) -> tuple[Marginal, Floats]:
        """Given all the metrics. Then the mean's slope in each z-score, with the shares held."""
        mixture, gain = self._mixture, self._rows.gain
        loading = mixture.covariance[metric, ..., None] * gain[:, None]
        slopes = np.einsum("ikn,ijkn->jkn", loading, self.precision)
        mean = mixture.mean[metric, :, None] + np.einsum("ikn,ikn->kn", loading, self.pull)
        # The usual difference of two covariances would lose a very precise estimate's variance to rounding.
        variance = np.einsum("jkn,jn->kn", slopes, self._noise[metric]) / np.maximum(gain[metric], 1e-300)
        belief = self._belief(self.share, mean, np.maximum(variance, 0), self.pull[metric] * gain[metric])
        return belief, np.einsum("jkn,kn->jn", slopes, self.share)

    def alone(self, metric: int) -> Marginal:
        """Given that metric only."""
        log_joint, pull, prior, total = self._marginal(metric)
        mean = self._mixture.mean[metric, :, None] + prior * pull
        return self._belief(_normalise(log_joint)[0], mean, prior / total, pull)

    def help_for(self, metric: int) -> Floats:
        """By idea: the log of how much likelier the other metrics make this one's estimate."""
        precision = self.precision[metric, metric]
        others = self._log_joint + (self.pull[metric] ** 2 / precision - np.log(precision)) / 2
        return self.log_density - _normalise(others)[1] - _normalise(self._marginal(metric)[0])[1]

    def _marginal(self, metric: int) -> tuple[Floats, ...]:
        prior, gain = self._mixture.covariance[metric, metric, :, None], self._rows.gain[metric]
        residual, total = self._residual[metric], 1 + prior * gain**2
        log_joint = self._mixture.log_weight[:, None] - (np.log(total) + residual**2 / total) / 2
        return log_joint, gain * residual / total, prior, total

    @staticmethod
    def _belief(share: Floats, mean: Floats, variance: Floats, pull: Floats) -> Marginal:
        return Marginal.mixed(share, Marginal(np.eye(len(share), 1), mean, variance, pull))


def _normalise(log_mass: Floats) -> tuple[Floats, Floats]:
    """Over the components: the shares, and the log of the total."""
    peak = log_mass.max(axis=0)
    mass = np.exp(np.maximum(log_mass - peak, -200))
    total = mass.sum(axis=0)
    return mass / total, peak + np.log(total)


def _invert(matrices: Floats) -> tuple[Floats, Floats]:
    """In place, with the log determinants, by bordering: each row in turn joins the inverse of those above.
    LAPACK's overhead for each small matrix makes it many times slower."""
    determinant = matrices[0, 0].copy()
    matrices[0, 0] = 1 / determinant
    for row in range(1, len(matrices)):
        known, border = matrices[:row, :row], matrices[row, :row]
        slopes = np.einsum("ijkn,jkn->ikn", known, border)
        left = matrices[row, row] - np.einsum("ikn,ikn->kn", slopes, border)
        determinant *= left
        matrices[row, row] = inverse = 1 / left
        matrices[:row, row] = np.multiply(slopes, -inverse, out=border)
        known -= slopes[:, None] * border
    return matrices, np.log(determinant)
