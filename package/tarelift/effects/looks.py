"""How a result moves between a look and the end.

The effect x is what the last look measures. A look with the share t of the last one's information reads

    exp(fade * a) * x + its own error + N(0, (stretch - 1) * step + wander * a * x²),

where a = (1 - sqrt(t)) / (1 - sqrt(1/2)) is 1 at the half-way look, and step is the variance that the rest of
the test would remove. The two looks share the rest of their error. A cumulative metric's standard error
may hardly fall as it goes on, or rise, so t counts as at most `furthest` and at most 1 / t.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tarelift.arrays import Floats


class LookStage(NamedTuple):
    """Variances: of a look's error, of the part of that which falls with traffic, and of the last look's."""

    noise: Floats
    sampling: Floats
    final: Floats

    def take(self, rows: Any) -> "LookStage":
        return LookStage(*(x[rows] for x in self))


class Drift(NamedTuple):
    """A look reads `factor` times the effect, with the variance `noise` plus `wander` times its square.
    `shared` is the covariance of its error with the last look's."""

    factor: Floats
    noise: Floats
    wander: Floats
    shared: Floats


@dataclass(frozen=True)
class Looks:
    """The defaults are a steady effect, measured in independent steps."""

    fade: Any = 0.0
    stretch: Any = 1.0
    wander: Any = 0.0
    furthest: Any = 1.0

    def drift(self, stage: LookStage) -> Drift:
        fall = stage.noise - stage.final
        step = np.abs(fall) / np.maximum(1 - fall / stage.sampling, 1)
        step = np.maximum(step, (1 - self.furthest) * stage.sampling)
        ahead = (1 - np.sqrt(np.maximum(1 - step / stage.sampling, 0))) / (1 - np.sqrt(0.5))
        noise = stage.noise + (self.stretch - 1) * step
        return Drift(np.exp(self.fade * ahead), noise, self.wander * ahead, stage.noise - step)
