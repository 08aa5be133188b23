"""Many small mixtures of normals at once: the form that every exact posterior takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, log_sum, normal_pdf, quick_normal_cdf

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
        below, above = self._component_tails
        return np.vecdot(self.weight, below), np.vecdot(self.weight, above)

    def mean_shortfall(self, sign: Floats) -> Floats:
        """The mean of max(-sign * x, 0), with a sign for each row."""
        harm = np.where(sign[:, None] > 0, *self._component_tails)
        spread = np.vecdot(self.weight * self.sd, normal_pdf(self.mean / self.sd))
        return spread - sign * np.vecdot(self.weight * self.mean, harm)

    @cached_property
    def _component_tails(self) -> tuple[Floats, Floats]:
        tail, is_positive = ndtr(-np.abs(self.mean) / self.sd), self.mean > 0
        return np.where(is_positive, tail, 1 - tail), np.where(is_positive, 1 - tail, tail)

    def _quantile(self, probability: float, moments: tuple[Floats, Floats]) -> Floats:
        """Halley's method on the normal score of the CDF, which is nearly linear, kept in a bracket."""
        target, (centre, spread) = ndtri(probability), moments
        if self.weight.shape[1] == 1:
            return centre + target * spread
        # Cantelli's inequality bounds any distribution's quantile by its moments.
        low = centre - spread * np.sqrt((1 - probability) / probability)
        high = centre + spread * np.sqrt(probability / (1 - probability))
        x, result, rows = centre + target * spread, np.empty_like(centre), np.arange(len(centre))
        weight, mean, inverse = self.weight, self.mean, 1 / self.sd
        peak = weight * inverse
        for _ in range(_MAX_STEPS):
            z = (x[:, None] - mean) * inverse
            score = ndtri(np.vecdot(weight, quick_normal_cdf(z)).clip(1e-300, 1 - 1e-16))
            heights = peak * np.exp(-0.5 * z * z)
            density = np.maximum(np.vecdot(heights, np.ones(z.shape[1])), 1e-100)
            low, high = np.where(score < target, x, low), np.where(score < target, high, x)
            miss = target - score
            step = miss * np.exp(-0.5 * score**2) / density
            bend = (miss * score - step * np.vecdot(heights, z * inverse) / density) / 2
            x = x + step / (1 + bend.clip(-0.5, 0.5))
            is_inside = (x >= low) & (x <= high)
            result[rows] = x = np.where(is_inside, x, (low + high) / 2)
            # Convergence is cubic, so where the score is nearly straight this step has all but finished.
            go_on = np.abs(miss) > np.where(is_inside & (np.abs(bend) < 0.003), 0.02, 1e-9)
            if not go_on.any():
                break
            if not go_on.all():
                rows, x, low, high, weight, mean, inverse, peak = (
                    part.compress(go_on, axis=0) for part in (rows, x, low, high, weight, mean, inverse, peak)
                )
        return result

    def summary(self, level: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's mean, standard deviation and equal-tailed interval."""
        moments = self.moments()
        return *moments, self._quantile((1 - level) / 2, moments), self._quantile((1 + level) / 2, moments)
