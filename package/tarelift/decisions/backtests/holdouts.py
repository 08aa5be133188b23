"""The total of some launches predicts the holdout that withheld them."""

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.scale import as_modelled, as_reported
from tarelift.decisions.backtests.verdicts import Backtest, end_scores
from tarelift.decisions.impact import compounded, summed
from tarelift.effects.pooling import Pooled, Record, as_corpus


def check_holdouts(
    pooled: Pooled,
    is_launched: Bools,
    holdouts: Record,
    holdout: Ints,
    given: Floats,
    reach: Floats,
    level: float,
) -> list[Backtest]:
    """By launch: its row of `holdouts` or -1, its `given` estimate and error, and the share of the holdout's
    units that it reached. Lifts are compounded, as in the company's total."""
    n, is_log, bar = len(holdouts.estimate), holdouts.is_log, ndtri((1 + level) / 2)
    total, combine = holdout % (n + 1), compounded if is_log else summed
    predicted, *ends = combine(pooled, np.flatnonzero(is_launched), total, n + 1, reach, level)[:, :n]
    lower, upper = as_modelled(np.array(ends), np.ones(n), is_log)[0]
    measured, unbiased, std_error, _ = as_corpus(holdouts, 0)
    noise = measured.noise**2 + unbiased.group_variance + unbiased.common_variance
    sd = np.sqrt(((upper - lower) / (2 * bar)) ** 2 + noise)
    claims, errors = as_modelled(reach * given[0], reach * given[1], is_log)
    claimed, count = np.bincount(total, claims, n + 1), np.bincount(total, minlength=n + 1)
    raw_sd = np.sqrt(np.bincount(total, errors**2, n + 1)[:n] + std_error**2)
    middle, realised = (lower + upper) / 2, as_reported(measured.estimate, is_log)
    return [
        Backtest(
            int(count[i]),
            int(count[i]),
            float(as_reported(claimed[i], is_log)),
            predicted[i],
            as_reported(middle[i] + sd[i] * end_scores(level, count[i]), is_log),
            realised[i],
            float(abs(holdouts.estimate[i] - claimed[i]) <= bar * raw_sd[i]),
            float(abs(measured.estimate[i] - middle[i]) <= bar * sd[i]),
        )
        for i in range(n)
    ]
