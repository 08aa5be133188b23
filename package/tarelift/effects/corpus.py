"""A metric's estimates, with all that is known of how they came to be recorded."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tarelift.arrays import Floats, ramp
from tarelift.effects.covariates import Covariate


@dataclass(frozen=True)
class Drawer:
    """An experiment is significant if its effect plus `noise` falls under `lower` or over `upper`.

    `recorded` has three equally likely rows: how often one under, between and over them is recorded.
    `chance` is that of any being missing.
    """

    lower: Floats
    upper: Floats
    noise: Floats
    recorded: Floats
    chance: float

    def unseen(self, scenario: int) -> float:
        """From 0 to 1, how far the bulk of the effects is hidden."""
        return float(1 - self.recorded[scenario, 1]) ** 2


@dataclass(frozen=True)
class Corpus:
    """Estimates with their bias removed.

    An estimate's own error is normal, with `noise` squared times a column of `stretch` as its variance, by
    the chances in `chance`. `chance_doubt` is what one sd of the doubt about those does to their logs.
    `planned` is the standard error that effects may scale with. `shift_sd` is the error that all share, and
    `noise_variance_sd` the shared doubt about `noise` squared. `independence` is the effective share of the
    rows, as arms share a control.
    """

    estimate: Floats
    noise: Floats
    planned: Floats
    stretch: Floats
    chance: Floats
    chance_doubt: Floats = field(default_factory=lambda: np.zeros(1))
    covariates: list[Covariate] = field(default_factory=list)
    drawer: Drawer | None = None
    shift_sd: float = 0.0
    noise_variance_sd: float = 0.0
    independence: float = 1.0
    stopping_chance: float = 0.0
    share_repeated: float = 0.0

    @property
    def ordinariness(self) -> float:
        """How far SIMEX holds. It adds normal noise, as if each test had one look and all were recorded."""
        is_mixed = self.stretch.shape[1] > 1
        wildness = is_mixed and float(np.vdot(self.chance, np.log(self.stretch) ** 2)) / len(self.chance)
        unusual = ramp(max(wildness, self.share_repeated), 0, 0.1)
        return 1 - max(self.stopping_chance, self.drawer.chance if self.drawer else 0, unusual)

    @classmethod
    def plain(cls, estimate: Floats, std_error: Floats) -> Self:
        ones = np.ones((len(estimate), 1))
        return cls(estimate, std_error, std_error, ones, ones)

    def standardised(self, ratio: Any, offset: Any) -> Self:
        """With each effect x as x / ratio - offset. A ratio of -1 mirrors the corpus."""
        if drawer := self.drawer:
            ends = drawer.lower / ratio - offset, drawer.upper / ratio - offset
            lower, upper = np.minimum(*ends), np.maximum(*ends)
            recorded = drawer.recorded[:, ::-1] if np.all(ratio < 0) else drawer.recorded
            drawer = Drawer(lower, upper, drawer.noise / np.abs(ratio), recorded, drawer.chance)
        return replace(
            self, estimate=self.estimate / ratio - offset, noise=self.noise / np.abs(ratio), drawer=drawer
        )

    def take(self, rows: Any) -> Self:
        if drawer := self.drawer:
            drawer = replace(
                drawer, lower=drawer.lower[rows], upper=drawer.upper[rows], noise=drawer.noise[rows]
            )
        covariates = [replace(covariate, values=covariate.values[rows]) for covariate in self.covariates]
        arrays = {
            name: getattr(self, name)[rows] for name in ("estimate", "noise", "planned", "stretch", "chance")
        }
        return replace(self, **arrays, covariates=covariates, drawer=drawer)
