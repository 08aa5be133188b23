"""The doubt about sums of launches' effects.

A sum's variance is each launch's own, plus what launches share: the distribution and its trends, their
groups' bias, the spread of bias, and a control arm.
"""

import numpy as np

from tarelift.arrays import Floats, Ints, squared_sums
from tarelift.bias.scale import slope_at
from tarelift.effects.pooling import ARM_CORRELATION, Pooled


def total_sds(pooled: Pooled, launched: Ints, total: Ints, n_totals: int) -> Floats:
    """`launched` are places among the metric's experiments, and `total` the sum that each belongs to."""
    shrunk, noise = pooled.shrunk, pooled.corpus.noise[launched]
    weight = slope_at(shrunk.mean[launched], pooled.curvature)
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
