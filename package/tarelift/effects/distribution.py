"""A metric's fitted distribution of true effects."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Floats
from tarelift.effects.grid import EffectGrid
from tarelift.effects.trends import Placed, Trends

MIN_EXPERIMENTS = 5


@dataclass(frozen=True)
class EffectDistribution:
    """An experiment's effect is `ratio * (unit * (x - cells.zero) + offset)`, with x drawn on the cells and
    the ratio and offset from `trends`. It is reported on the scale that `curvature` gives.

    `draws` holds equally likely versions of the distribution of x. `scenario` says, for each, by how many
    sds it takes wild errors and missing losers to be commoner than their best guess.
    """

    n_experiments: int
    cells: EffectGrid
    draws: Floats
    scenario: Floats
    unit: float
    trends: Trends
    shift_sd: float
    noise_variance_sd: float
    has_signal: bool
    curvature: float = 0.0

    def mirrored(self) -> "EffectDistribution":
        return replace(self, cells=self.cells.mirrored(), draws=self.draws[:, ::-1].copy())

    def moments(self, placed: Placed, standard: tuple[Floats, Floats] | None = None) -> tuple[Floats, Floats]:
        """The mean and standard deviation of effects, for one of those experiments at random.

        They are by draw, or else for the `standard` mean and variance of x.
        """
        mean, variance = standard or self.cells.moments(self.draws)
        mean, moved = self.unit * (mean - self.cells.zero), placed.ratio * placed.offset
        ratio_gap, moved_gap = placed.ratio - placed.ratio.mean(), moved - moved.mean()
        between = mean**2 * np.mean(ratio_gap**2) + 2 * mean * np.mean(ratio_gap * moved_gap) + moved.var()
        within = np.mean(placed.ratio**2) * self.unit**2 * variance
        return mean * placed.ratio.mean() + moved.mean(), np.sqrt(within + np.maximum(between, 0))


@dataclass(frozen=True)
class Quantiles:
    """At `QUANTILES`; the curves are at `NOISE_MULTIPLES` too."""

    observed: Floats
    effect: Floats
    lower: Floats
    upper: Floats
    simulated: Floats
    fitted: Floats

    def mirrored(self) -> "Quantiles":
        parts = self.observed, self.effect, self.upper, self.lower, self.simulated, self.fitted
        return Quantiles(*(-part[..., ::-1] for part in parts))
