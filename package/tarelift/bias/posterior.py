"""The one form that every bias model's posterior takes, whether it was integrated or sampled.

A test's error is its design row times the coefficients, plus a deviation whose scale is
`sqrt((inflation * std_error) ** 2 + bias_sd ** 2)`. The deviation is normal or Student-t.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from tarelift.arrays import Floats, log_sum, softmax
from tarelift.bias.batches import Rowwise
from tarelift.bias.quadrature import ScaleRange, bracket, condense
from tarelift.bias.sample import Sample

# The Student-t model's degrees of freedom, equally likely beforehand.
DOFS = np.array([3.0, 6.0, 12.0])


def _scale_mixture() -> tuple[Floats, Floats]:
    """A Student-t is a normal whose precision has a gamma distribution: a trapezoid rule for that.

    The last factor, and the last row of chances, are a normal deviation's.
    """
    steps = np.linspace(-6.1, 2.0, 16)
    reach = np.exp(-(steps + 2.5) / 1.3)
    log_precision = steps - reach
    log_density = DOFS[:, None] / 2 * (log_precision - np.exp(log_precision))
    chances = softmax(log_density + np.log1p(reach / 1.3))
    return np.append(np.exp(-log_precision), 1), block_diag(chances, 1)


_HEAVY_TAILS = _scale_mixture()
_NORMAL_TAILS = np.ones(1), np.ones((1, 1))


@dataclass(frozen=True)
class Posterior(Rowwise):
    """Groups x nodes. `weight`'s last axis ends with a normal deviation, after `DOFS` if any node is heavy.

    At each node the coefficients are normal, with `mean` and `covariance`.
    """

    weight: Floats
    bias_sd: Floats
    inflation: Floats
    mean: Floats
    covariance: Floats

    @property
    def is_heavy(self) -> bool:
        return self.weight.shape[2] > 1

    @property
    def tails(self) -> tuple[Floats, Floats]:
        """The factors that stretch a deviation's variance, and their chances along `weight`'s last axis."""
        return _HEAVY_TAILS if self.is_heavy else _NORMAL_TAILS

    @property
    def n_components(self) -> int:
        """In the mixture of normals that predicts a test."""
        return int(self.bias_sd.shape[1]) * len(self.tails[0])

    @property
    def mass(self) -> Floats:
        return self.weight.sum(axis=2)

    def scale_squared(self, std_error: Floats) -> Floats:
        """Of each row's deviation, at each node."""
        return (self.inflation * std_error[:, None]) ** 2 + self.bias_sd**2

    def coefficients(self) -> tuple[Floats, Floats]:
        """Their mean and covariance over all nodes."""
        mass = self.mass[:, None]
        mean = mass @ self.mean
        gap = self.mean - mean
        total = self.covariance + gap[..., None] * gap[..., None, :]
        return mean[:, 0], (mass @ total.reshape(*gap.shape[:2], -1)).reshape(total[:, 0].shape)

    def reweighted(self, factor: Floats) -> "Posterior":
        """Each column of `factor` multiplies an equal run of nodes."""
        weight = self.weight.reshape(*factor.shape, -1) * factor[..., None]
        weight /= weight.reshape(len(weight), -1).sum(axis=1)[:, None, None]
        return replace(self, weight=weight.reshape(self.weight.shape))


def heavy_weight(by_dof: Floats) -> Floats:
    """A `Posterior`'s weight, from that of each of `DOFS`."""
    return np.dstack([by_dof, np.zeros(by_dof.shape[:2])])


def mix(parts: list[Posterior], weights: Floats) -> Posterior:
    """The nodes of all the parts, which have these weights (groups x parts)."""
    if len(parts) == 1:
        return parts[0]
    weight = [part.weight * share[:, None, None] for part, share in zip(parts, weights.T, strict=True)]
    if any(part.is_heavy for part in parts):
        weight = [x if x.shape[2] > 1 else x * (np.arange(len(DOFS) + 1) == len(DOFS)) for x in weight]
    names = "bias_sd", "inflation", "mean", "covariance"
    return Posterior(
        np.hstack(weight), *(np.hstack([getattr(part, name) for part in parts]) for name in names)
    )


@dataclass(frozen=True)
class Fitted:
    """`fine` describes the parameters, and `coarse`, with fewer nodes, predicts tests.

    `scales` is the rule whose nodes are `fine.bias_sd`, if there is one.
    """

    fine: Posterior
    coarse: Posterior
    log_evidence: Floats
    scales: ScaleRange | None

    def take(self, rows: np.ndarray) -> "Fitted":
        """`rows` ascend."""
        if len(rows) == len(self.log_evidence):
            return self
        scales = self.scales.take(rows) if self.scales else None
        return Fitted(self.fine.take(rows), self.coarse.take(rows), self.log_evidence[rows], scales)


# From a sample and scales (groups x nodes), the log density at each and the posterior given it. A true
# flag asks only for a rough density.
Condition = Callable[[Sample, Floats, bool], tuple[Floats, Posterior]]


def integrate(condition: Condition, sample: Sample, is_thorough: bool) -> Fitted:
    """`is_thorough` reaches further into the tails, for a posterior that will be reweighted."""

    def log_density(groups: np.ndarray, scale: Floats) -> Floats:
        return condition(sample if len(groups) == len(sample.centre) else sample.take(groups), scale, True)[0]

    size, depth = (96, 50) if is_thorough else (28, 18)
    scales = bracket(log_density, *sample.sd_limits(), depth)
    scale, log_width = scales.nodes(size)
    log_mass, given = condition(sample, scale, False)
    mass = softmax(log_mass + log_width)
    coarse = fine = given.reweighted(mass)
    if not is_thorough and sample.width > 3:
        # Every prediction is smooth in the log of this floor plus the squared scale.
        floor = fine.covariance[:, :, 0, 0].min(axis=1, keepdims=True)
        few = 14 if sample.width <= 8 else 8 if sample.width <= 64 else 5
        points, weight = condense(np.log1p(scale**2 / floor), mass, few)
        coarse = condition(sample, np.sqrt(floor * np.expm1(points)), False)[1].reweighted(weight)
    has_rule = fine.bias_sd.shape == scale.shape
    return Fitted(fine, coarse, log_sum(log_mass + log_width), scales if has_rule else None)
