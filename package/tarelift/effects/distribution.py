"""What goes into the fit of a metric's true effects, and what comes out."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Floats
from tarelift.effects.curves import NoiseClass
from tarelift.effects.grid import EffectGrid

MIN_EXPERIMENTS = 5


@dataclass(frozen=True)
class Corpus:
    """A metric's estimates with their bias removed.

    `noise` is the error that is each estimate's own, and `std_error` the one that effects may scale
    with. `shift_sd` is the error that all share, and `noise_variance_sd` the shared doubt about
    `noise` squared. `independence` is the effective share of the rows, as arms share a control.
    """

    estimate: Floats
    noise: Floats
    std_error: Floats
    shift_sd: float = 0.0
    noise_variance_sd: float = 0.0
    independence: float = 1.0


@dataclass(frozen=True)
class EffectDistribution:
    """An effect is `unit * ratio * (x - cells.zero)`, with x drawn on the cells.

    `ratio` is `(std_error / typical_std_error) ** exponent`. `draws` holds equally likely versions
    of the distribution of x, and `classes` the corpus's noises, in `unit`, with equal weights.
    """

    cells: EffectGrid
    draws: Floats
    unit: float
    exponent: float
    typical_std_error: float
    classes: list[NoiseClass]
    shift_sd: float
    noise_variance_sd: float
    has_signal: bool

    def ratio(self, std_error: Floats) -> Floats:
        return (std_error / self.typical_std_error) ** self.exponent

    def mirrored(self) -> "EffectDistribution":
        return replace(self, cells=self.cells.mirrored(), draws=self.draws[:, ::-1].copy())

    def moments(self) -> tuple[Floats, Floats]:
        """Each draw's mean and standard deviation of effects, for a randomly chosen experiment."""
        mean, variance = self.cells.moments(self.draws)
        mean = mean - self.cells.zero
        first, second = (
            sum(kind.weight.sum() * kind.ratio**power for kind in self.classes) for power in (1, 2)
        )
        spread = second * variance + max(second - first**2, 0) * (len(self.classes) > 1) * mean**2
        return self.unit * first * mean, self.unit * np.sqrt(spread)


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
