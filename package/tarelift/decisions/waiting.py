"""What a running test would gain by going on, less what its traffic would earn in the next test.

More data moves each arm's posterior mean, and is worth the expected rise in the best of those and of not
launching. That is weighed against its cost at several horizons, and the best horizon counts. Charging traffic
at the rate that usual tests earn makes stopping by this value an improvement on running them to their end.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Bools, Floats, Ints, blocks
from tarelift.bias.scale import slope_at
from tarelift.effects.cell_mixture import CellMixture
from tarelift.effects.looks import LookStage
from tarelift.effects.new_ideas import NewIdeas, read_new
from tarelift.effects.pooling import Pooled, Record

# Shares of the information that is still to come.
_HORIZONS = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
# Where the further data may fall, in sds of its prediction. The grid reaches into fat tails.
_STEPS = np.linspace(-1, 1, 41) * np.arcsinh(30)
_NODES, _SPACING = np.sinh(_STEPS), np.cosh(_STEPS)
# An arm is dropped if its part in the experiment's upside is under this share of the average arm's.
_HOPELESS = 0.1


class Arms(NamedTuple):
    """Running arms: each one's place among the running ideas, and its experiment, numbered from 0.

    `gain` is what a launch is expected to earn beyond the best that could launch without these arms. `holds`
    is the chance that the guardrails hold, and must reach `needed`.
    """

    idea: Ints
    experiment: Ints
    gain: Floats
    holds: Floats
    needed: float


def value_of_waiting(pooled: Pooled, running: Record, arms: Arms, rate: float) -> tuple[Floats, Bools]:
    """By arm: its experiment's value, which is 0 if no horizon pays, and whether the arm should go on.

    `rate` is what a usual test earns for each unit of its information.
    """
    new = read_new(pooled.distribution, running)
    noise, sampling, final = (x[arms.idea, None] for x in new.stage)
    # The variance that falls with traffic, now and at each horizon.
    last = np.clip(final - noise + sampling, 1e-12 * sampling, sampling)
    left = 1 / (1 / sampling + np.append(0, _HORIZONS) * (1 / last - 1 / sampling))
    later, chances = _future_gains(pooled, new, arms, LookStage(noise - sampling + left, left, final))
    now, n_arms = np.zeros(arms.experiment.max() + 1), np.bincount(arms.experiment)
    np.maximum.at(now, arms.experiment, np.where(arms.holds >= arms.needed, arms.gain, 0))
    is_best, ahead = _chances_best(later, chances, arms.experiment), now[arms.experiment, None, None]
    upside = np.vecdot(is_best, np.maximum(later - ahead, 0))[:, -1]
    is_kept = upside >= _HOPELESS * (np.bincount(arms.experiment, upside) / n_arms)[arms.experiment]
    is_kept = (is_kept | (arms.gain == ahead[:, 0, 0])) & (last < sampling)[:, 0]
    # The arms that go on share one control.
    n_kept = np.bincount(arms.experiment, is_kept)
    shares = is_kept * (1 + 1 / np.maximum(n_kept, 1)[arms.experiment]) / 2
    cost = rate * np.median(pooled.inflation) * shares[:, None] * (1 / left[:, 1:] - 1 / sampling)
    net = np.zeros((len(now), len(_HORIZONS)))
    np.add.at(net, arms.experiment, np.vecdot(is_best, np.maximum(later, 0)) - cost)
    value = (np.maximum(net.max(axis=1) - now, 0) * (n_kept > 0))[arms.experiment]
    return value, is_kept & (value > 0)


def _future_gains(pooled: Pooled, new: NewIdeas, arms: Arms, stages: LookStage) -> tuple[Floats, Floats]:
    """Arms x horizons x nodes: what a launch may then be expected to gain, rising, and with what chance."""
    drift, corpus = pooled.distribution.looks.drift(stages), new.corpus.take(arms.idea)
    moves, chances = np.empty((2, len(arms.idea), len(_HORIZONS), len(_NODES)))
    resolved = np.empty(moves.shape[:2])
    for part in blocks(len(moves), _HORIZONS.size * _NODES.size * 20 * corpus.stretch.shape[1]):
        some = corpus.take(part)
        belief = CellMixture.before(pooled.distribution, some).given(some, new.wander[arms.idea[part]])
        mean, variance = (x[:, None] for x in belief.moments())
        precision = 1 / (drift.noise[part] + drift.wander[part] * (mean**2 + variance))
        information = np.maximum(precision[:, 1:] - precision[:, :1], 1e-12 * precision[:, :1])
        moves[part], chances[part] = _future_means(belief, 1 / information)
        moves[part] *= pooled.record.sign * slope_at(mean, pooled.curvature)[..., None]
        resolved[part] = information * variance / (1 + information * variance)
    # A guardrail in doubt may clear, as its posterior narrows by as much as this metric's.
    score, bar = ndtri(np.clip(arms.holds, 1e-15, 1 - 1e-15))[:, None], ndtri(min(arms.needed, 1 - 1e-15))
    clears = np.where(score < bar, ndtr((score - bar * np.sqrt(1 - resolved)) / np.sqrt(resolved)), 1)
    clears = clears[..., None]
    order = np.argsort(moves, axis=-1)
    later = arms.gain[:, None, None] + np.take_along_axis(moves, order, -1)
    blocked = np.minimum(later[..., :1], 0)
    return np.dstack([blocked, later]), np.dstack(
        [1 - clears, clears * np.take_along_axis(chances, order, -1)]
    )


def _future_means(belief: CellMixture, further_noise: Floats) -> tuple[Floats, Floats]:
    """How far a further estimate with that variance may move the posterior mean, and with what chance."""
    mean, variance = belief.moments()
    weight, centre, within = (
        x[:, None, None] for x in (belief.weight, belief.mean - mean[:, None], belief.variance)
    )
    noise = further_noise[..., None, None]
    gap = np.sqrt(noise + variance[:, None, None, None]) * _NODES[:, None] - centre
    precision = 1 / (noise + within)
    density = weight * np.sqrt(precision * noise) * np.exp(-0.5 * np.minimum(gap**2 * precision, 200))
    total = density.sum(axis=-1)
    moves, chances = np.vecdot(density, centre + within * precision * gap) / total, total * _SPACING
    chances /= chances.sum(axis=-1, keepdims=True)
    return moves - np.vecdot(chances, moves)[..., None], chances


def _chances_best(later: Floats, chances: Floats, experiment: Ints) -> Floats:
    """For each node, the chance that its arm lies there and above every other. Arms move independently."""
    order, n_arms = np.argsort(experiment, kind="stable"), np.bincount(experiment)
    # Passing a node from above multiplies the chance that every arm lies lower by this.
    passed, is_best = 1 - (chances + 1e-30) / np.cumsum(chances + 1e-30, axis=-1), np.empty(later.shape)
    for k in np.unique(n_arms):
        arms = order[n_arms[experiment[order]] == k].reshape(-1, k).T
        nodes, factors = (np.concatenate(x[arms], axis=-1) for x in (later, passed))
        falling, found = np.argsort(nodes, axis=-1, kind="stable")[..., ::-1], np.empty(nodes.shape)
        below = np.cumprod(np.take_along_axis(factors, falling, -1), axis=-1)
        np.put_along_axis(found, falling, -np.diff(below, prepend=1), -1)
        is_best[arms] = np.split(found, k, axis=-1)
    return is_best
