"""Many small mixtures of normals at once: the form that every exact posterior takes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, normal_pdf
from tarelift.bias.quadrature import log_sum

_MAX_STEPS = 60


@dataclass(frozen=True)
class Mixtures:
    """One mixture a row, one component a column. Each row's weights sum to one."""

    weight: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def flattened(cls, weight: Floats, mean: Floats, sd: Floats) -> "Mixtures":
        """From arrays that broadcast together and hold the components along all axes but the first."""
        return cls(*(x.reshape(len(x), -1) for x in np.broadcast_arrays(weight, mean, sd)))

    def log_density_at_zero(self) -> Floats:
        log_mass = np.log(np.maximum(self.weight, 1e-300) / self.sd) - 0.5 * (self.mean / self.sd) ** 2
        return log_sum(log_mass) - 0.5 * np.log(2 * np.pi)

    def moments(self) -> tuple[Floats, Floats]:
        """Each row's mean and standard deviation."""
        mean = np.vecdot(self.weight, self.mean)
        return mean, np.sqrt(np.vecdot(self.weight, self.sd**2 + (self.mean - mean[:, None]) ** 2))

    def tails_at_zero(self) -> tuple[Floats, Floats]:
        """The chances of a value below zero and above it, each accurate however small."""
        tail = ndtr(-np.abs(self.mean) / self.sd)
        below = np.where(self.mean > 0, tail, 1 - tail)
        above = np.where(self.mean > 0, 1 - tail, tail)
        return np.vecdot(self.weight, below), np.vecdot(self.weight, above)

    def mean_shortfall(self) -> Floats:
        """The mean of max(-x, 0)."""
        z = self.mean / self.sd
        return np.vecdot(self.weight, self.sd * normal_pdf(z) - self.mean * ndtr(-z))

    def quantile(self, probability: float) -> Floats:
        """Newton's method on the normal score of the CDF, which is nearly linear, kept in a bracket."""
        target = ndtri(probability)
        each = self.mean + target * self.sd
        low, high, x = each.min(axis=1), each.max(axis=1), np.vecdot(self.weight, each)
        result, rows = np.empty_like(x), np.arange(len(x))
        weight, mean, inverse = self.weight, self.mean, 1 / self.sd
        for _ in range(_MAX_STEPS):
            z = (x[:, None] - mean) * inverse
            score = ndtri(np.clip(np.vecdot(weight, ndtr(z)), 1e-300, 1 - 1e-16))
            density = np.maximum(np.vecdot(weight * inverse, normal_pdf(z)), 1e-200)
            low, high = np.where(score < target, x, low), np.where(score < target, high, x)
            x = x + (target - score) * normal_pdf(score) / density
            is_inside = (x >= low) & (x <= high)
            result[rows] = x = np.where(is_inside, x, (low + high) / 2)
            # Convergence is quadratic, so the step just taken leaves about the square of this miss.
            go_on = np.abs(target - score) > np.where(is_inside, 1e-4, 1e-9)
            if not go_on.any():
                break
            if not go_on.all():
                rows, x, low, high, weight, mean, inverse = (
                    part[go_on] for part in (rows, x, low, high, weight, mean, inverse)
                )
        return result
