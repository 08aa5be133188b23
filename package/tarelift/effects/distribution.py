"""A metric's fitted distribution of true effects."""

from dataclasses import dataclass, field, replace

import numpy as np

from tarelift.arrays import Floats
from tarelift.effects.grid import EffectGrid
from tarelift.effects.looks import Looks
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
    looks: Looks = field(default_factory=Looks)

    def mirrored(self) -> "EffectDistribution":
        return replace(self, cells=self.cells.mirrored(), draws=self.draws[:, ::-1].copy())

    def averaged(self) -> "EffectDistribution":
        """With the mean of the draws alone, which is all that new experiments need."""
        return replace(self, draws=self.draws.mean(axis=0, keepdims=True), scenario=np.zeros(1))

    def moments(self, placed: Placed, standard: tuple[Floats, Floats] | None = None) -> tuple[Floats, Floats]:
        """The mean and standard deviation of effects, for one of those experiments at random.

        They are by draw, or else for the `standard` mean and variance of x.
        """
        mean, variance = standard or self.cells.moments(self.draws)
        mean, both = (
            self.unit * (mean - self.cells.zero),
            np.array([placed.ratio, placed.ratio * placed.offset]),
        )
        ratio, moved = centres = both.mean(axis=1)
        both -= centres[:, None]
        (of_ratio, crossed), (_, of_moved) = np.vecdot(both[:, None], both) / both.shape[1]
        between = mean**2 * of_ratio + 2 * mean * crossed + of_moved
        within = (ratio**2 + of_ratio) * self.unit**2 * variance
        return mean * ratio + moved, np.sqrt(within + np.maximum(between, 0))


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
