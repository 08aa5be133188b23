"""The first run of an idea predicts its repeat, under a fit to first runs alone."""

from dataclasses import replace

import numpy as np

from tarelift.arrays import Bools, Ints, squared_sums
from tarelift.bias.scale import as_reported, slope_at
from tarelift.decisions.backtests.forecasts import Forecasts, sum_up
from tarelift.decisions.backtests.verdicts import Backtest
from tarelift.decisions.impact import total_sds
from tarelift.effects.pooling import Record, as_corpus, pool
from tarelift.effects.shrinkage import Shrunk

# A glitch larger than this many ordinary errors is too rare to belong in an interval.
_WILDEST = 5


def check_reruns(
    first: Record, repeats: Record, idea: Ints, is_win: Bools, is_alike: Bools, method: str, level: float
) -> Backtest:
    """By repeat: its row of `first`, whether that run won, and whether the two share a placebo group."""
    is_repeated = np.bincount(idea, minlength=len(first.estimate)) > 0
    pooled = pool(first, is_repeated, method, level, without="reruns")
    # Only those were shrunk, which saves most of a large metric's fit. The rest stand in for no total.
    place = np.maximum(np.cumsum(is_repeated) - 1, 0)
    shrunk = {name: x if name == "draw_shift" else x[..., place] for name, x in vars(pooled.shrunk).items()}
    pooled = replace(pooled, shrunk=Shrunk(**shrunk))
    again, unbiased, _, _ = as_corpus(repeats, 0 if first.is_log else pooled.curvature)
    noise = again.noise**2 * np.vecdot(again.chance, np.minimum(again.stretch, _WILDEST**2))
    # An error in a group's bias moves the prediction and the repeat alike, unless the repeat is in another.
    apart = np.mean(~is_alike) ** 2
    shared = replace(pooled.shared, variance=apart * pooled.shared.variance, common_variance=0)
    mean, bias_variance = pooled.shrunk.mean[idea], unbiased.group_variance * ~is_alike
    # The wins make the second of two totals.
    order, total = np.argsort(idea), is_win.astype(np.int64)
    added = total_sds(replace(pooled, shared=shared), idea[order], total[order], 2) ** 2
    added += squared_sums(total, unbiased.group, slope_at(mean, pooled.curvature) * np.sqrt(bias_variance), 2)
    variance = np.maximum(pooled.shrunk.sd[idea] ** 2 - pooled.corpus.shift_sd**2, 0) + noise + bias_variance
    raw_error = np.hypot(first.std_error[idea], repeats.std_error)
    found = Forecasts(
        is_win,
        as_reported(first.estimate[idea], first.is_log),
        (repeats.estimate - first.estimate[idea]) / np.where(raw_error > 0, raw_error, np.nan),
        mean,
        variance,
        noise,
        again.estimate,
        np.full(len(idea), pooled.curvature),
    )
    return sum_up(found, repeats.experiment, level, float(added[1]))
