"""Which corrections a metric needed, and how far each moved its launches' total."""

from dataclasses import replace

import numpy as np

from tarelift.arrays import Bools
from tarelift.bias.scale import reported_moments
from tarelift.effects.deconvolution import fit_distribution
from tarelift.effects.pooling import Pooled, pool
from tarelift.effects.shrinkage import shrink

# A correction is reported if it is this sure, or else if it is likely and moved this share of the claim.
_SURE, _LIKELY, _MATTERS = 0.95, 0.7, 0.05
# With more degrees of freedom, a t's variance is within 2% of the normal's, which can't move that much.
_FEW_DF = 100


def corrections(pooled: Pooled, is_launched: Bools, method: str, level: float) -> dict[str, float]:
    """By finding's code: the total less that of a fit without the correction."""
    record, corpus, trends = pooled.record, pooled.corpus, pooled.distribution.trends.trends
    chances = {
        "early_stopping": pooled.habits.stopping_chance,
        "missing_losers": corpus.drawer.chance if corpus.drawer else 0,
        "groups_differ": max((trend.chance for trend in trends if trend.term), default=0),
        "effects_follow_std_error": max((trend.chance for trend in trends if not trend.term), default=0),
    }
    # These are made by degrees and have no chance of their own, so only their size can get them reported.
    is_made = {
        "errors_grow_with_lift": pooled.curvature and not record.is_log,
        "noisy_std_errors": (record.df < _FEW_DF).any(),
        "wild_errors": corpus.chance_doubt.any(),
    }
    claimed, moves = np.abs(record.estimate[is_launched]).sum(), {}
    for code in [*(code for code in chances if chances[code] > _LIKELY), *filter(is_made.get, is_made)]:
        move = 0.0
        if is_launched.any():
            move = _total(pooled, is_launched) - _total_without(code, pooled, is_launched, method, level)
        if chances.get(code, 0) > _SURE or abs(move) > _MATTERS * claimed:
            moves[code] = move
    return moves


def borrowing(pooled: Pooled, alone: Pooled, is_launched: Bools) -> dict[str, float]:
    """Likewise for other metrics, if they moved the posteriors by a tenth of their spread."""
    if np.mean(((pooled.shrunk.mean - alone.shrunk.mean) / alone.shrunk.sd) ** 2) < 0.01:
        return {}
    return {"related_metrics": _total(pooled, is_launched) - _total(alone, is_launched)}


def _total(pooled: Pooled, rows: Bools | slice) -> float:
    return float(
        reported_moments(pooled.shrunk.mean[rows], pooled.shrunk.sd[rows], pooled.curvature)[0].sum()
    )


def _total_without(code: str, pooled: Pooled, is_launched: Bools, method: str, level: float) -> float:
    """Some corrections come after the errors and the habits are learned, so those can stand."""
    corpus = pooled.corpus
    if code == "missing_losers":
        corpus = replace(corpus, drawer=None)
    elif code == "groups_differ":
        corpus = replace(corpus, covariates=[])
    elif code != "effects_follow_std_error":
        return _total(pool(pooled.record, is_launched, method, level, without=code), slice(None))
    distribution = fit_distribution(corpus, method, level, code != "effects_follow_std_error")[0]
    shared = pooled.shared.posterior_variance(1 / (1 + (corpus.noise / distribution.unit) ** 2))[is_launched]
    launches = corpus.take(is_launched)
    # Power isn't read, so any bar will do.
    shrunk = shrink(distribution, launches, launches.noise, shared, 1, level, is_launched[is_launched])
    return _total(replace(pooled, shrunk=shrunk), slice(None))
