"""Totals of launches' effects, and the doubt about them.

A sum's variance is each launch's own, plus what launches share: the distribution and its trends, their
groups' bias, the spread of bias, and a control arm.
"""

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Floats, Ints, squared_sums
from tarelift.bias.scale import as_reported, reported_moments, slope_at
from tarelift.effects.pooling import ARM_CORRELATION, Pooled


def summed(pooled: Pooled, launched: Ints, total: Ints, n_totals: int, reach: Floats, level: float) -> Floats:
    """The mean and interval of each sum of reach times effect. `reach` is by launch."""
    mean = np.bincount(total, reach * _reported(pooled, launched)[0], n_totals)
    margin = ndtri((1 + level) / 2) * total_sds(pooled, launched, total, n_totals, reach)
    return np.array([mean, mean - margin, mean + margin])


def compounded(
    pooled: Pooled, launched: Ints, total: Ints, n_totals: int, reach: Floats, level: float
) -> Floats:
    """The mean and interval of each product of 1 + reach x lift, less 1. Its logarithm is taken as normal."""
    lift, sd = _reported(pooled, launched)
    factor = np.maximum(1 + reach * lift, 1e-300)
    log_mean = np.bincount(total, np.log(factor), n_totals)
    middle = log_mean - np.bincount(total, np.log1p((reach * sd / factor) ** 2), n_totals) / 2
    margin = ndtri((1 + level) / 2) * total_sds(pooled, launched, total, n_totals, reach / factor)
    return as_reported([log_mean, middle - margin, np.maximum(middle + margin, log_mean)], 1)


def _reported(pooled: Pooled, rows: Ints) -> tuple[Floats, Floats]:
    return reported_moments(pooled.shrunk.mean[rows], pooled.shrunk.sd[rows], pooled.curvature)


def total_sds(
    pooled: Pooled, launched: Ints, total: Ints, n_totals: int, factor: Floats | float = 1
) -> Floats:
    """`launched` are places among the metric's ideas, and `total` the sum that each belongs to, times its
    `factor`."""
    shrunk, noise = pooled.shrunk, pooled.corpus.noise[launched]
    weight = factor * slope_at(shrunk.mean[launched], pooled.curvature)
    separate = np.maximum(shrunk.own_variance[launched] - np.mean(shrunk.draw_shift**2, axis=1), 0)
    keep = np.minimum(separate / noise**2, 1)
    passed_on = weight * keep * noise
    by_experiment = squared_sums(total, pooled.record.experiment[launched], passed_on, n_totals)
    # Each column is how far one independent doubt moves each launch.
    shared = [shrunk.draw_shift / np.sqrt(shrunk.draw_shift.shape[1]), shrunk.noise_shift[launched, None]]
    for is_offset, deviations, row in pooled.trend_doubts:
        shared.append(shrunk.sensitivity[int(is_offset), launched, None] * deviations[row[launched]])
    moves = weight[:, None] * np.hstack(shared)
    width = moves.shape[1]
    sums = np.bincount((total[:, None] * width + np.arange(width)).ravel(), moves.ravel(), n_totals * width)
    variance = (
        np.bincount(total, weight**2 * separate - ARM_CORRELATION * passed_on**2, n_totals)
        + ARM_CORRELATION * by_experiment
        + np.sum(sums.reshape(n_totals, width) ** 2, axis=1)
        + pooled.shared.total_variances(launched, keep, weight, total, n_totals)
    )
    return np.sqrt(np.maximum(variance, 0))
