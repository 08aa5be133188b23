"""What a metric's effect distribution says of its programme: the spread of effects, and the worth of wins."""

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.scale import reported_moments

# Three equally likely points with a standard normal's variance.
_THREE_POINTS = np.sqrt(1.5) * np.array([[-1], [0], [1]])


def describe_effects(
    distribution: EffectDistribution, shrunk_mean: Floats, is_log: bool, level: float
) -> dict[str, float]:
    means, sds = distribution.moments()
    prior_mean, prior_sd = reported_moments(
        np.median(means), np.sqrt(np.mean(sds**2) + means.var() + distribution.shift_sd**2), is_log
    )
    doubted = np.sqrt(np.maximum(sds**2 + distribution.noise_variance_sd * _THREE_POINTS, 0))
    (lower, upper), sd = np.quantile(doubted, [(1 - level) / 2, (1 + level) / 2]), np.median(sds)
    spreads = reported_moments(np.median(means), np.array([min(lower, sd), sd, max(upper, sd)]), is_log)[1]
    # The effects spread at least as far as their posterior means, which hold outliers that no family fits.
    lower, sd, upper = np.maximum(spreads, shrunk_mean.std() * np.array([0, 1, 1]))
    return {
        "effect_mean": shrunk_mean.mean(),
        "effect_sd": sd,
        "effect_sd_lower": lower,
        "effect_sd_upper": upper,
        "prior_mean": float(prior_mean),
        "prior_sd": float(prior_sd),
        "std_error_exponent": distribution.exponent,
    }


def describe_wins(is_win: Bools, claimed: Floats, shrunk_mean: Floats, improves: Floats) -> dict[str, float]:
    claimed_total, true_total = claimed[is_win].sum(), shrunk_mean[is_win].sum()
    return {
        "false_win_rate": 1 - improves[is_win].mean() if is_win.any() else np.nan,
        "exaggeration_ratio": claimed_total / true_total if claimed_total * true_total > 0 else np.nan,
    }
