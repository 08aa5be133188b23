"""What a metric's effect distribution says of its programme: the spread of effects, and the worth of wins."""

import numpy as np

from tarelift.arrays import Bools, Floats, average, median, quantiles
from tarelift.bias.scale import reported_moments
from tarelift.effects.curves import QUANTILES
from tarelift.effects.likelihood import SCENARIOS
from tarelift.effects.pooling import Pooled


def describe_effects(pooled: Pooled, shrunk_mean: Floats, level: float) -> dict[str, float]:
    distribution = pooled.distribution
    means, sds = distribution.moments(pooled.placed)
    mean = average(shrunk_mean, pooled.stands_for)
    shrunk_sd = np.sqrt(average((shrunk_mean - mean) ** 2, pooled.stands_for))
    doubted = np.sqrt(np.maximum(sds**2 + distribution.noise_variance_sd * SCENARIOS[:, None], 0))
    (lower, upper), sd = quantiles(doubted, np.array([1 - level, 1 + level]) / 2), median(sds)
    spreads = reported_moments(
        median(means), np.array([min(lower, sd), sd, max(upper, sd)]), pooled.curvature
    )[1]
    # The effects spread at least as far as their posterior means, which hold outliers that no family fits.
    lower, sd, upper = np.maximum(spreads, shrunk_sd * np.array([0, 1, 1]))
    return {
        "effect_mean": mean,
        "effect_sd": sd,
        "effect_sd_lower": lower,
        "effect_sd_upper": upper,
        "share_improving": share_above_zero(pooled.record.sign * pooled.quantiles.effect),
        "std_error_exponent": distribution.trends.exponent,
    }


def share_above_zero(effects: Floats) -> float:
    """Read off their quantiles, so that the two tables agree. Past the last one it is half a percent."""
    gains = np.sort(effects)
    if gains[0] > 0 or gains[-1] <= 0:
        return float(0.005 + 0.99 * (gains[0] > 0))
    above = np.searchsorted(gains, 0, side="right")
    return float(1 - np.interp(0, gains[above - 1 : above + 1], QUANTILES[above - 1 : above + 1]))


def describe_wins(is_win: Bools, claimed: Floats, shrunk_mean: Floats, improves: Floats) -> dict[str, float]:
    claimed_total, true_total = claimed[is_win].sum(), shrunk_mean[is_win].sum()
    return {
        "false_win_rate": 1 - improves[is_win].mean() if is_win.any() else np.nan,
        "exaggeration_ratio": claimed_total / true_total if claimed_total * true_total > 0 else np.nan,
    }
