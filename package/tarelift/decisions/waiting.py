"""What a running test would gain by going on, less what its traffic would earn in the next test.

More data moves each arm's posterior mean, and is worth the expected rise in the best of those and of not
launching. That is weighed against its cost at several horizons, and the best horizon counts (Frazier and
Powell 2010). Charging traffic at the rate that usual tests earn makes stopping an improvement on them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tarelift.arrays import Floats, Ints, blocks
from tarelift.bias.scale import slope_at
from tarelift.effects.cell_mixture import CellMixture
from tarelift.effects.looks import Stage
from tarelift.effects.pooling import Pooled, Record, read_new

# Shares of the information that is still to come.
_HORIZONS = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
# Where tests cost more than they earn, traffic is still worth this share of their gain, or none would stop.
_LEAST_RATE = 0.1
# Where the further data may fall, in sds of its prediction. The grid reaches into fat tails.
_STEPS = np.linspace(-1, 1, 41) * np.arcsinh(30)
_NODES, _SPACING = np.sinh(_STEPS), np.cosh(_STEPS)


def value_of_waiting(pooled: Pooled, running: Record, gain: Floats, rate: float) -> Floats:
    """For each running arm, its experiment's value: 0 if no horizon pays.

    `gain` is what launching the arm now would earn beyond launching no running one. `rate` is the
    `traffic_rate`. Both are as reported.
    """
    distribution, new = pooled.distribution, read_new(pooled.distribution, running)
    noise, sampling, final = (x[:, None] for x in new.stage)
    to_come = np.maximum(noise - final, 0) / sampling
    # At each horizon, the variance that falls with traffic.
    left = sampling / (1 + np.append(0, _HORIZONS) * to_come / np.maximum(1 - to_come, 1e-12))
    drift = distribution.looks.drift(Stage(noise - sampling + left, left, final))
    belief = CellMixture.before(distribution, new.corpus).given(new.corpus, new.wander)
    mean, variance = belief.moments()
    precision = 1 / (drift.noise + drift.wander * (mean**2 + variance)[:, None])
    moves, chances = _future_means(belief, np.maximum(precision[:, 1:] - precision[:, :1], 1e-12 / noise))
    moves *= running.sign * slope_at(mean, pooled.curvature)[:, None, None]
    _, experiment, n_arms = np.unique(running.experiment, return_inverse=True, return_counts=True)
    # Arms share one control.
    traffic = np.zeros((len(n_arms), len(_HORIZONS)))
    np.add.at(traffic, experiment, (1 / left[:, 1:] - 1 / sampling) * (1 + 1 / n_arms[experiment, None]) / 2)
    net = _value_of_data(gain, moves, chances, experiment) - rate * np.median(pooled.inflation) * traffic
    return (
        np.maximum(net.max(axis=1), 0)[experiment] * (np.bincount(experiment, to_come[:, 0]) > 0)[experiment]
    )


def traffic_rate(plans: Mapping[str, Any], test_cost: float) -> float:
    """What a test of the median size earns for each unit of its information, from `plan_tests`' columns."""
    usual = list(plans["traffic_multiple"]).index(1)
    gain = plans["expected_gain"][usual]
    return float(max(gain, _LEAST_RATE * (gain + test_cost)) * plans["std_error"][usual] ** 2)


def _future_means(belief: CellMixture, information: Floats) -> tuple[Floats, Floats]:
    """Arms x horizons x nodes: how far the posterior mean may move, and with what chance.

    `information` is the precision that each horizon adds.
    """
    mean, variance = belief.moments()
    moves, chances = np.empty((2, *information.shape, len(_NODES)))
    for part in blocks(len(mean), moves[0].size * belief.weight.shape[1] // 4):
        weight, centre, within = (
            x[part, None, None] for x in (belief.weight, belief.mean - mean[:, None], belief.variance)
        )
        noise = 1 / information[part, :, None, None]
        gap = np.sqrt(noise + variance[part, None, None, None]) * _NODES[:, None] - centre
        precision = 1 / (noise + within)
        density = weight * np.sqrt(precision * noise) * np.exp(-0.5 * np.minimum(gap**2 * precision, 200))
        total = density.sum(axis=-1)
        moves[part] = np.vecdot(density, centre + within * precision * gap) / total
        chances[part] = total * _SPACING
    chances /= chances.sum(axis=-1, keepdims=True)
    return moves - np.vecdot(chances, moves)[..., None], chances


def _value_of_data(gain: Floats, moves: Floats, chances: Floats, experiment: Ints) -> Floats:
    """Experiments x horizons: the expected rise in the best of 0 and the arms' gains, which move apart."""
    order, n_arms = np.argsort(experiment, kind="stable"), np.bincount(experiment)
    value = np.zeros((len(n_arms), moves.shape[1]))
    by_size = np.argsort(moves, axis=-1)
    later = gain[:, None, None] + np.take_along_axis(moves, by_size, -1)
    chances = np.take_along_axis(chances, by_size, -1) + 1e-30
    # Passing a node from above multiplies the chance that every arm lies lower by this.
    passed = 1 - chances / np.cumsum(chances, axis=-1)
    for k in np.unique(n_arms):
        arms = order[n_arms[experiment[order]] == k].reshape(-1, k)
        nodes, factors = (np.concatenate(x[arms.T], axis=-1) for x in (later, passed))
        falling = np.argsort(-nodes, axis=-1)
        is_best = -np.diff(np.cumprod(np.take_along_axis(factors, falling, -1), axis=-1), prepend=1)
        best = np.vecdot(is_best, np.maximum(np.take_along_axis(nodes, falling, -1), 0))
        value[n_arms == k] = best - np.maximum(gain[arms].max(axis=1, keepdims=True), 0)
    return np.maximum(value, 0)
