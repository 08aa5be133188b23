"""A check's numbers, from a normal forecast of each result."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints, squared_sums
from tarelift.bias.scale import as_reported, slope_at
from tarelift.decisions.backtests.verdicts import Backtest, end_scores
from tarelift.effects.pooling import ARM_CORRELATION


class Forecasts(NamedTuple):
    """By result. `claimed` is as reported. The rest are on the scale of `curvature`, but for `raw_z`: how
    many sds the raw result lay from the raw claim. `separate` is the part of `variance` that a total adds up.
    """

    is_win: Bools
    claimed: Floats
    raw_z: Floats
    mean: Floats
    variance: Floats
    separate: Floats
    realised: Floats
    curvature: Floats


def sum_up(found: Forecasts, experiment: Ints, level: float, added_variance: float = 0) -> Backtest:
    wins, bar = found.is_win, ndtri((1 + level) / 2)
    mean, sd, curvature = found.mean[wins], np.sqrt(found.variance[wins]), found.curvature[wins]
    predicted = float(as_reported(mean + curvature * sd**2 / 2, curvature).sum())
    errors = slope_at(mean + curvature * sd**2 * 0.75, curvature) * np.sqrt(found.separate[wins])
    together = squared_sums(np.zeros(len(sd), dtype=np.int64), experiment[wins], errors, 1)[0]
    variance = (1 - ARM_CORRELATION) * errors @ errors + ARM_CORRELATION * together + added_variance
    return Backtest(
        len(wins),
        int(wins.sum()),
        float(found.claimed[wins].sum()),
        predicted,
        predicted + np.sqrt(variance) * end_scores(level, len(sd)),
        float(as_reported(found.realised[wins], curvature).sum()),
        float(np.mean(np.abs(raw_z) <= bar)) if len(raw_z := found.raw_z[~np.isnan(found.raw_z)]) else np.nan,
        float(np.mean((found.realised - found.mean) ** 2 <= bar**2 * found.variance)),
        len(np.unique(experiment)),
    )
