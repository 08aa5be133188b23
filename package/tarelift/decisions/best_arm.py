"""The chance that a variant beats its control and every other variant of its experiment."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, Ints, blocks
from tarelift.effects.pooling import ARM_CORRELATION

_CONTROL_NODES, _CONTROL_WEIGHTS = hermegauss(5)
_SHARES = (np.arange(24) + 0.5) / 24
# An arm is set against this many of the most promising others.
_MOST_RIVALS = 24


def chance_best(
    experiment: Ints, mean: Floats, sd: Floats, estimate: Floats, noise: Floats, improves: Floats
) -> Floats:
    """By arm, with gains positive. `mean` and `sd` are its posterior, and `noise` its estimate's error.

    The chance of an improvement is multiplied by that of then being the best, for normal posteriors. Arms
    share their control's error, so they are compared more sharply than their own intervals suggest.
    """
    best, order = improves.copy(), np.lexsort((-mean - 2 * sd, experiment))
    _, starts, sizes = np.unique(experiment[order], return_index=True, return_counts=True)
    for size in np.unique(sizes[sizes > 1]):
        arms = order[starts[sizes == size, None] + np.arange(size)]
        for part in blocks(len(arms), size * len(_SHARES)):
            some = arms[part]
            chance = improves[some] * _leads(mean[some], sd[some], estimate[some], noise[some])
            best[some] = chance / np.maximum(chance.sum(axis=1, keepdims=True), 1)
    return best


def _leads(mean: Floats, sd: Floats, estimate: Floats, noise: Floats) -> Floats:
    """Experiments x arms: the chance of being the best, given an improvement."""
    kept, luck = np.minimum((sd / noise) ** 2, 1), (estimate - mean) / noise
    rest = 1 - ARM_CORRELATION * (1 - kept)
    precision = 1 + np.sum(ARM_CORRELATION * (1 - kept) / rest, axis=1, keepdims=True)
    control_luck = np.sum(np.sqrt(ARM_CORRELATION) * luck / rest, axis=1, keepdims=True) / precision
    spread = sd * np.sqrt((1 - ARM_CORRELATION) / rest)
    leads, improves = np.zeros((2, *mean.shape))
    for node, weight in zip(_CONTROL_NODES, _CONTROL_WEIGHTS, strict=True):
        control = control_luck + node / np.sqrt(precision)
        centre = mean + noise * kept * (ARM_CORRELATION * luck - np.sqrt(ARM_CORRELATION) * control) / rest
        above = np.maximum(ndtr(centre / spread), 1e-200)
        gains = centre[..., None] - spread[..., None] * ndtri(above[..., None] * _SHARES)
        ahead = np.ones_like(gains)
        for rival in range(min(mean.shape[1], _MOST_RIVALS)):
            beaten = ndtr((gains - centre[:, rival, None, None]) / spread[:, rival, None, None])
            beaten[:, rival] = 1
            ahead *= beaten
        leads += weight * above * ahead.mean(axis=-1)
        improves += weight * above
    return leads / improves
