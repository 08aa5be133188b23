"""One check's numbers, and whether they hold."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtri, stdtrit

from tarelift import tuning
from tarelift.arrays import Floats


@dataclass(frozen=True)
class Backtest:
    """Totals are as reported, and `ends` are quantiles of the realised one at `end_chances`.

    `n_experiments` counts an experiment's arms once.
    """

    n: int
    n_totalled: int
    claimed: float
    predicted: float
    ends: Floats
    realised: float
    raw_coverage: float = np.nan
    coverage: float = np.nan
    n_experiments: int = 0

    @property
    def is_inside(self) -> bool:
        return bool(self.ends[1] <= self.realised <= self.ends[2])

    def verdict(self, sign: float, level: float) -> str:
        far_lower, _, _, far_upper = self.ends
        gap = self.realised - self.predicted
        if not far_lower <= self.realised <= far_upper and abs(gap) > tuning.TOTAL_SLACK * abs(
            self.predicted
        ):
            return "understated" if sign * gap > 0 else "overstated"
        # The exact binomial tail, since a handful of results is usual.
        missed, allowed = (1 - self.coverage) * self.n_experiments, 1 - level + tuning.COVERAGE_SLACK
        if missed > 0 and betainc(missed, self.n_experiments - missed + 1, allowed) < tuning.FALSE_ALARMS / 2:
            return "too_sure"
        return "holds"


def end_chances(level: float) -> Floats:
    """Of the far lower end that fails a check, the interval's two ends, and the far upper end."""
    tails = np.array([min(tuning.FALSE_ALARMS, 1 - level), 1 - level]) / 2
    return np.append(tails, 1 - tails[::-1])


def end_scores(level: float, n_totalled: int) -> Floats:
    """Those ends in sds of a total. A few effects from fat tails sum to nothing like a normal, far out."""
    chances = end_chances(level)
    return np.where([True, False, False, True], stdtrit(3 + n_totalled / 2, chances), ndtri(chances))
