"""The doubt about a sum of launches' effects.

Its variance is each launch's own, plus what launches share: the distribution, their groups' bias, the
spread of bias, and a control arm.
"""

import numpy as np

from tarelift.arrays import Ints
from tarelift.effects.pooling import ARM_CORRELATION, Pooled
from tarelift.effects.scale import slope_at


def total_sd(pooled: Pooled, rows: Ints, among: Ints, is_log: bool) -> float:
    """`rows` are places among the metric's experiments, and `among` the same among its launches."""
    shrunk, noise = pooled.shrunk, pooled.corpus.noise[rows]
    weight = slope_at(shrunk.mean[rows], is_log)
    draw_shift = shrunk.draw_shift[among]
    separate = np.maximum(shrunk.own_variance[rows] - np.mean(draw_shift**2, axis=1), 0)
    keep = np.minimum(separate / noise**2, 1)
    passed_on = weight * keep * noise
    by_experiment = np.bincount(np.unique(pooled.experiment[rows], return_inverse=True)[1], passed_on)
    rating = weight @ ((pooled.corpus.estimate[rows] - shrunk.mean[rows]) / noise**2)
    variance = (
        weight**2 @ separate
        + np.mean((weight @ draw_shift) ** 2)
        + ARM_CORRELATION * (by_experiment @ by_experiment - passed_on @ passed_on)
        + pooled.shared.total_variance(rows, keep, weight)
        + (rating * pooled.corpus.noise_variance_sd) ** 2
    )
    return float(np.sqrt(variance))
