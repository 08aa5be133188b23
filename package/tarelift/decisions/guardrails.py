"""The chance that an idea does no more harm than its guardrails allow."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, blocks
from tarelift.effects.cell_mixture import CellMixture
from tarelift.effects.corpus import Corpus
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.shrinkage import Shrunk

_N_POINTS = 64


def chance_within(
    distribution: EffectDistribution, corpus: Corpus, shrunk: Shrunk, sign: float, limit: float
) -> Floats:
    """On one metric alone: that the harm is at most `limit`, on the scale modelled. No effect is no harm."""
    cells, chance = distribution.cells, np.empty(len(corpus.noise))
    shared = np.maximum(shrunk.sd**2 - shrunk.own_variance, 0)
    for part in blocks(len(chance), len(cells.widths) * corpus.stretch.shape[1]):
        some = corpus.take(part)
        belief = CellMixture.before(distribution, some).given(some)
        is_spike = np.arange(belief.mean.shape[1]) % len(cells.widths) == cells.zero_cell
        room = limit + 8 * np.sqrt(belief.variance) * is_spike
        variance = belief.variance + shared[part, None] * ~is_spike
        chance[part] = replace(belief, mean=belief.mean + sign * room, variance=variance).improvement(sign)[0]
    return chance.clip(0, 1)


def chance_of_all(each: Floats, correlation: Floats, null: Floats) -> Floats:
    """From guardrails x ideas. An idea moves no metric with the chance `null`. Otherwise they have a normal
    copula, which is integrated by conditioning on one after another (Genz 1992)."""
    if len(each) == 1:
        return each[0]
    null = np.minimum(null, each.min(axis=0)) * (1 - 1e-9)
    each = (each - null) / (1 - null)
    values, vectors = np.linalg.eigh(correlation)
    covariance = vectors * np.maximum(values, 1e-6) @ vectors.T
    root = np.linalg.cholesky(covariance) / np.sqrt(np.diag(covariance))[:, None]
    # A Kronecker lattice, after an even first coordinate.
    steps = np.append(1 / _N_POINTS, np.sqrt(np.arange(2, len(each) + 1) + np.pi / 10))
    points, chance = steps[:, None] * (np.arange(_N_POINTS) + 0.5) % 1, np.empty(each.shape[1])
    for part in blocks(len(chance), _N_POINTS * len(each)):
        bars = ndtri(each[:, part].clip(1e-12, 1 - 1e-12))[..., None]
        drawn, product = np.zeros((*bars.shape[:2], _N_POINTS)), 1.0
        for index, bar in enumerate(bars):
            holds = ndtr((bar - np.tensordot(root[index], drawn, 1)) / root[index, index])
            drawn[index], product = ndtri(np.maximum(holds * points[index], 1e-300)), product * holds
        chance[part] = np.mean(product, axis=1)
    return null + (1 - null) * chance.clip(1 - np.sum(1 - each, axis=0), each.min(axis=0))
