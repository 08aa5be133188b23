"""Standard errors that are themselves estimates, with `df` degrees of freedom.

An experiment's noise is then a Student-t. A placebo is given the standard error under which its error is
as surprising to a normal model as it truly is, so that the models need not know of `df`.
"""

import numpy as np
from scipy.special import digamma, ndtri, polygamma, stdtrit

from tarelift.arrays import Floats, Ints, softmax

# From here a t's 95% interval is within 0.13% of the normal's, so `df` is taken as infinite.
LARGE_DF = 1000
_STEPS = np.linspace(-6.4, 4.8, 15)
_ROUNDS = 4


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
    variance, df = _moderate(std_error[rows] ** 2, np.minimum(df[rows], 1e9), group)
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


def _moderate(variance: Floats, df: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Pull each variance towards its group's, and count the degrees of freedom gained (Smyth 2004).

    Otherwise those that came out small by chance would all look too small, which is what bias looks like.
    """
    count = np.bincount(group)
    log_variance = np.log(variance) - digamma(df / 2) + np.log(df / 2)
    centre = (np.bincount(group, log_variance) / count)[group]
    scatter = np.bincount(group, (log_variance - centre) ** 2) / np.maximum(count - 1, 1)
    distinct, index = np.unique(df, return_inverse=True)
    excess = scatter - np.bincount(group, polygamma(1, distinct / 2)[index]) / count
    # The trigamma function is close to 1 / (x - 0.5). The others can lend no more than they have.
    lent = np.minimum(1 + 2 / np.maximum(excess, 1e-9)[group], np.bincount(group, df)[group] - df)
    half = np.maximum(lent, 1) / 2
    typical = np.exp(centre + digamma(half) - np.log(half))
    return (lent * typical + df * variance) / (lent + df), lent + df
