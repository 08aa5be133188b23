"""Standard errors that are themselves estimates, with `df` degrees of freedom.

An experiment's noise is then a Student-t. A placebo is given the standard error under which its error is
as surprising to a normal model as it truly is, so that the models need not know of `df`.
"""

import numpy as np
from scipy.special import digamma, ndtri, polygamma, stdtrit

from tarelift.arrays import Floats, Ints, softmax
from tarelift.bias.batches import group_mean, group_quantile
from tarelift.tuning import FARTHEST_LOG_ERROR

# From here a t's 95% interval is within 0.13% of the normal's, so `df` is taken as infinite.
LARGE_DF = 1000
_STEPS = np.linspace(-6.4, 4.8, 15)
_ROUNDS = 4
_PRIOR_DFS = np.geomspace(0.25, LARGE_DF, 25)


def critical_value(df: Floats, level: float) -> Floats:
    """Half the width of a central interval, in standard errors."""
    critical, is_noisy = np.full(len(df), ndtri((1 + level) / 2)), np.isfinite(df)
    distinct, index = np.unique(df[is_noisy], return_inverse=True)
    critical[is_noisy] = stdtrit(distinct, (1 + level) / 2)[index]
    return critical


def t_as_normals(df: Floats) -> tuple[Floats, Floats]:
    """For each row, factors for a variance and their chances: a trapezoid rule over the log precision."""
    half, reach = df[:, None] / 2, np.exp(-(_STEPS + 3) / 1.3)
    log_precision = (_STEPS - reach) / np.sqrt(np.maximum(half, 0.25))
    log_density = half * (log_precision - np.exp(log_precision))
    return np.exp(-log_precision), softmax(log_density + np.log1p(reach / 1.3))


def normal_score(t: Floats, df: Floats) -> Floats:
    """The normal deviate with the same tail as a Student-t's."""
    z, rows = t.copy(), np.isfinite(df)
    z[rows] /= np.sqrt(_widening(t[rows] ** 2, df[rows]))
    return z


def _widening(squared: Floats, df: Floats) -> Floats:
    """(t / z)², by Wallace's (1959) approximation."""
    ratio = np.maximum(squared / df, 1e-12)
    return ratio / np.log1p(ratio) * ((8 * df + 3) / (8 * df + 1)) ** 2


def steady_errors(error: Floats, std_error: Floats, df: Floats, group: Ints) -> Floats:
    """Placebos' standard errors for a normal model. Only those with a finite `df` change."""
    is_noisy = np.isfinite(df) & (std_error > 0)
    if not is_noisy.any():
        return std_error
    rows = np.flatnonzero(np.isin(group, group[is_noisy]) & (std_error > 0))
    error, is_noisy, group = error[rows], is_noisy[rows], np.unique(group[rows], return_inverse=True)[1]
    variance, df = moderate_variances(std_error[rows] ** 2, df[rows], group)
    # Only the noise has a t's tails. So start from no bias, and admit what stands a standard error clear.
    mean, spread = np.zeros((2, len(rows)))
    for _ in range(_ROUNDS):
        total = variance + spread
        # Satterthwaite's degrees of freedom for the noise and the bias together.
        widened = total * _widening((error - mean) ** 2 / total, df * (total / variance) ** 2)
        steady, weight = variance + is_noisy * (widened - total), 1 / widened
        precision = np.bincount(group, weight)[group]
        mean = np.bincount(group, weight * error)[group] / precision
        information = np.bincount(group, weight**2)
        excess = np.bincount(group, weight**2 * ((error - mean) ** 2 - steady)) / information
        spread = np.maximum(excess - np.sqrt(2 / information), 0)[group]
        mean *= 1 - 1 / np.maximum(mean**2 * precision, 1)
    result = std_error.copy()
    result[rows[is_noisy]] = np.sqrt(steady[is_noisy])
    return result


def moderate_variances(variance: Floats, df: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Each variance pulled towards its group's, and its new degrees of freedom (Smyth 2004).

    The true variances are scaled inverse chi-squared with d degrees of freedom about v, so the moderated one
    is (d v + df s²) / (d + df). An error over its root is Student's t with d + df. 1 / d is a posterior
    mean. Otherwise variances that came out small by chance would look like bias, or like real effects.
    """
    count, df, far = np.bincount(group), np.minimum(df, 1e9), 2 * FARTHEST_LOG_ERROR
    half, index = np.unique(df / 2, return_inverse=True)
    log_variance = np.log(variance) + (np.log(half) - digamma(half))[index]
    middle = group_quantile(group, log_variance, len(count), 0.5)[group]
    log_variance = log_variance.clip(middle - far, middle + far)
    centre = group_mean(group, log_variance, len(count))[group]
    squares = np.bincount(group, (log_variance - centre) ** 2)[:, None]
    expected = group_mean(group, polygamma(1, half)[index], len(count))[:, None] + polygamma(
        1, _PRIOR_DFS / 2
    )
    # The logs have heavier tails than a normal's, so their variance has half of its degrees of freedom.
    chance = softmax(-((count[:, None] - 1) * np.log(expected) + squares / expected) / 4)
    prior_df = 1 / (chance @ (1 / _PRIOR_DFS))
    # A test far more precise than the rest is of another kind, and not a lucky one of theirs.
    prior = np.exp(centre + (digamma(prior_df / 2) - np.log(prior_df / 2))[group])
    prior = np.minimum(prior, variance * np.exp(far))
    # The others can lend no more than they have.
    lent = np.minimum(prior_df[group], np.bincount(group, df)[group] - df)
    return variance + lent / (lent + df) * (prior - variance), df + lent
