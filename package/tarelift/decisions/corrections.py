"""Which corrections a metric needed, and how far each moved its launches' total."""

import numpy as np

from tarelift.arrays import Bools
from tarelift.bias.scale import reported_moments
from tarelift.effects.pooling import Pooled, pool

# A correction is reported if it is this sure, or else if it moved the total by this share of the claim.
_SURE, _MATTERS = 0.95, 0.05


def corrections(pooled: Pooled, is_launched: Bools, method: str, level: float) -> dict[str, float]:
    """By finding's code: the total less that of a fit without the correction."""
    corpus, trends = pooled.corpus, pooled.distribution.trends.trends
    chances = {
        "early_stopping": pooled.habits.stopping_chance,
        "missing_losers": corpus.drawer.chance if corpus.drawer else 0,
        "groups_differ": max((trend.chance for trend in trends if trend.term), default=0),
        "effects_follow_std_error": max((trend.chance for trend in trends if not trend.term), default=0),
        "errors_grow_with_lift": 0.9 * (bool(pooled.curvature) and not pooled.record.is_log),
        "noisy_std_errors": 0.9 * bool(np.any(pooled.record.df < 100)),
        "wild_errors": 0.9 * bool(corpus.chance_doubt.any()),
    }
    claimed, moves = np.abs(pooled.record.estimate[is_launched]).sum(), {}
    for code in (code for code, chance in chances.items() if chance > 0.7):
        other = pool(pooled.record, is_launched, method, level, without=code)
        move = _total(pooled, is_launched) - _total(other, slice(None))
        if chances[code] > _SURE or abs(move) > _MATTERS * claimed:
            moves[code] = move
    return moves


def _total(pooled: Pooled, rows: Bools | slice) -> float:
    return float(
        reported_moments(pooled.shrunk.mean[rows], pooled.shrunk.sd[rows], pooled.curvature)[0].sum()
    )
