"""The columns on which effects may depend, as terms of a regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, Ints, ramp

_STEPS = np.linspace(0, 1, 65)
# Rarer levels get the metric's own distribution. With fewer experiments, a fit would follow noise.
_MOST_LEVELS, _FEWEST = 200, 6


@dataclass(frozen=True)
class Covariate:
    """`values` are numbers, NaN where missing, or else codes for `labels`, -1 where missing.

    A date is a number of days, and its last value describes the next experiment.
    """

    name: str
    values: np.ndarray
    labels: list[str] | None = None
    is_date: bool = False

    @property
    def is_blank(self) -> bool:
        return not (np.isfinite(self.values).any() if self.labels is None else self.labels)


@dataclass(frozen=True)
class Term:
    """A covariate as rows of `basis`, whose coefficients have one prior variance. Its last row, of zeros, is
    for a value that is missing or was never seen.

    A category has a column for each of `levels`. A number has a line and three waves over `span`.
    """

    basis: Floats
    levels: dict[str, int] | None = None
    span: tuple[float, float] = (0, 1)

    @classmethod
    def of(cls, covariate: Covariate) -> Self | None:
        """None if it doesn't vary."""
        values, labels = covariate.values, covariate.labels
        if labels is not None:
            count = np.bincount(values[values >= 0])
            common = sorted(np.flatnonzero(count >= _FEWEST), key=lambda code: (-count[code], labels[code]))
            levels = {labels[code]: place for place, code in enumerate(common[:_MOST_LEVELS])}
            if len(levels) < 2:
                return None
            # Levels are taken about their average, or they could all move together, as the distribution does.
            sizes = count[common[:_MOST_LEVELS]]
            return cls(np.vstack([np.eye(len(sizes)) - sizes / sizes.sum(), 0 * sizes]), levels)
        known = values[np.isfinite(values)]
        low, high = np.quantile(known, [0.01, 0.99], method="nearest") if len(known) else (0, 0)
        waves = np.cos(np.pi * np.outer(_STEPS, [2, 3, 4])) * tuning.WAVE_SIZES
        basis = np.vstack([np.column_stack([np.sqrt(12) * (_STEPS - 0.5), waves]), np.zeros(4)])
        return cls(basis, span=(low, high)) if high > low else None

    def rows(self, covariate: Covariate) -> Ints:
        """Each experiment's row of the basis."""
        unknown = len(self.basis) - 1
        if self.levels is not None:
            places = [self.levels.get(label, unknown) for label in covariate.labels or ()]
            return np.array([*places, unknown])[
                covariate.values if places else np.full(len(covariate.values), -1)
            ]
        step = np.rint(ramp(covariate.values, *self.span) * (len(_STEPS) - 1))
        return np.fmin(step, unknown).astype(np.int64)
