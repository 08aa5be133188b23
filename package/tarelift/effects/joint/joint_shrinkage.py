"""Let one metric's posteriors draw on the other metrics of each idea.

The metric's own fit knows its shape, its habits and its bias better than the joint model does. So the joint
posterior is multiplied by the ratio of two that see only this metric: the own fit's, and the joint model's.
To first order that adds their difference, by a weight that falls as the other metrics remove variance.
Where those tell nothing, the own posterior comes back as it was.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Bools, Floats, blocks, normal_pdf
from tarelift.effects.joint.aligned import Aligned, Member
from tarelift.effects.joint.learning import JointModel
from tarelift.effects.joint.noise_evidence import pairs_of
from tarelift.effects.joint.normal_mixture import Conditioned, Marginal
from tarelift.effects.shrinkage import Shrunk

# In a metric's spreads: an effect smaller than this is no improvement.
_HAIR = 0.01
_TINY = 1e-300


class Own(NamedTuple):
    """A metric's ideas on its own. `trust` is how far its fit saw all that the joint model did. `noise` and
    `critical` describe a repeat, and the rest is as for `shrink`."""

    member: Member
    shrunk: Shrunk
    trust: float
    noise: Floats
    critical: Floats
    noise_variance_sd: float
    level: float
    is_totalled: Bools | None


class Drawn(NamedTuple):
    """`carry` takes a gain, and each idea's own chance of a greater one. It gives the joint chance.
    `null` is the chance that the idea moves no metric."""

    shrunk: Shrunk
    carry: Callable[[float, Floats], Floats]
    null: Floats


def draw_together(model: JointModel, metric: int, rows: Aligned, own: Own) -> Drawn:
    """`rows` run along the member's ideas."""
    member, old = own.member, own.shrunk
    scale, weight = member.scale, model.belief[metric] * member.relevance
    together, alone, left, moves = _condition(model, metric, rows, own.trust)
    kept = own.trust * _say(left)
    step = scale * (together.mean - alone.mean * kept) + (kept - 1) * (old.mean - member.shift)
    variance = (
        scale**2
        * together.variance
        * (old.own_variance / (scale**2 * alone.variance + _TINY)) ** np.minimum(kept, 1)
    )
    moves = np.column_stack([(weight * scale * moves).T, np.sqrt(weight * (1 - weight)) * step])
    mean, remaining = old.mean + weight * step, 1 + weight * (left - 1)
    own_variance = old.own_variance + weight * (variance - old.own_variance) + np.sum(moves**2, axis=1)
    noise_shift = old.noise_shift + weight * own.noise_variance_sd * (together.pull - alone.pull) / scale
    shared = np.maximum(old.sd**2 - old.own_variance - old.noise_shift**2, 0) + noise_shift**2
    sd = np.sqrt(own_variance + shared)

    def carry(gain: float, known: Floats) -> Floats:
        # No effect at all is no improvement, and no harm.
        bar = gain / np.abs(scale) - member.shift / scale + (_HAIR if gain >= 0 else -_HAIR)
        first, second = (_probit(_above(belief, bar)) for belief in (together, alone))
        # One metric can hardly tell no effect from a small one, so its fit has less say where that matters.
        say = kept / np.sqrt(left + _TINY) * (1 - alone.null) ** 2
        found = ndtr(first + say * (_probit(known) - second))
        return known + weight * (found - known)

    # The further the posterior has moved, the less of its old shape it keeps.
    moved = (together.mean - alone.mean) ** 2 / (alone.variance + _TINY)
    likeness = 1 + weight * (own.trust * np.minimum(left, 1 / (left + _TINY)) * np.exp(-moved / 2) - 1)
    draws = old.draw_shift
    if (marked := own.is_totalled) is not None:
        parts = remaining[marked, None] * draws / np.sqrt(draws.shape[1]), moves[marked]
        draws = np.hstack(parts) * np.sqrt(draws.shape[1] + moves.shape[1])
    shrunk = replace(
        _reshaped(own, mean, sd, likeness),
        prob_improves=carry(0, old.prob_improves),
        own_variance=own_variance,
        draw_shift=draws,
        noise_shift=noise_shift,
        sensitivity=remaining * old.sensitivity,
    )
    return Drawn(shrunk, carry, weight * together.null)


def _condition(
    model: JointModel, metric: int, rows: Aligned, trust: float
) -> tuple[Marginal, Marginal, Floats, Floats]:
    """The marginals given all metrics and given this one, the share of the variance that is left, and how far
    each independent doubt about the model moves the mean (doubts x ideas)."""
    n, layout = rows.z.shape[1], model.layout
    marginals = np.empty((2, len(Marginal._fields), len(model.mixtures), n))
    slopes, pull, sized_pull = np.empty((3, layout.n_metrics, n))
    for index, mixture in enumerate(model.mixtures):
        for part in blocks(n, mixture.covariance.size // 2):
            given = Conditioned(mixture, rows.take(part))
            together, by_z = given.together(metric)
            marginals[:, :, index, part] = together, given.alone(metric)
            if index == 0:
                shared_pull = given.pull * given.share
                slopes[:, part], pull[:, part] = by_z, shared_pull.sum(axis=1)
                sized_pull[:, part] = layout.multiples @ shared_pull
    together, alone = (Marginal.mixed(model.shares[:, None], Marginal(*parts)) for parts in marginals)
    left = np.minimum(together.variance / (alone.variance + _TINY), 1.2)

    # The mean's slopes in the parameters, for a normal posterior.
    first, second = pairs_of(layout.n_metrics)
    sd, by_mean = np.exp(model.theta[layout.log_sd, None]), -slopes * rows.gain
    by_mean[metric] += 1
    by_covariance = (by_mean * sd)[:, None] * (sized_pull * rows.gain * sd)
    by_effects = layout.covariance_slopes(model.theta) @ by_covariance.reshape(-1, n)
    slopes, pull = slopes * rows.shared, pull * rows.shared
    by_noise = -slopes[first] * pull[second] - slopes[second] * pull[first]
    # The own fit stands in for the joint model's view of this metric alone, and brings its own doubt.
    shrinks = trust * _say(left) * np.maximum(1 - alone.variance * rows.gain[metric] ** 2, 0)
    by_mean[metric] -= shrinks
    by_effects[metric] -= 2 * shrinks * (alone.mean - model.theta[layout.mean][metric])
    moves = model.doubt.T @ np.vstack([by_mean, by_effects, by_noise])
    apart = np.sqrt(np.prod(model.shares)) * (marginals[0, 1, -1] - marginals[0, 1, 0])
    return together, alone, left, np.vstack([moves, apart])


def _say(left: Floats) -> Floats:
    """The own fit's weight, from the share of the variance that is left. It falls faster than that share,
    because metrics that tell much of each idea also tell more of the distribution than the own fit saw."""
    return left * np.minimum(left, 1 / (left + _TINY)) ** 2


def _reshaped(own: Own, mean: Floats, sd: Floats, likeness: Floats) -> Shrunk:
    """Each summary is a normal posterior's, with a share of how the old one differed from a normal's."""
    old, sign, z = own.shrunk, np.sign(own.member.scale), ndtri((1 + own.level) / 2)
    direction = np.sign(own.member.shift + own.member.scale * own.member.estimate + _TINY)

    def as_normal(mean: Floats, sd: Floats) -> Floats:
        total, gain = np.hypot(sd, own.noise), (sign * mean / (sd + _TINY)).clip(-30, 30)
        same, other = (ndtr((side * mean - own.critical) / total) for side in (direction, -direction))
        # What a normal's loss exceeds that of its mean by.
        spare = sd * (normal_pdf(gain) - np.abs(gain) * ndtr(-np.abs(gain)))
        return np.array([_probit(same + other), _probit(same), spare])

    before, after, stretch = as_normal(old.mean, old.sd), as_normal(mean, sd), sd / (old.sd + _TINY)
    power, replication = ndtr(
        after[:2] + likeness * (_probit(np.array([old.power, old.replication_prob])) - before[:2])
    )
    spare = np.maximum(old.expected_loss - np.maximum(-sign * old.mean, 0), 0)
    spare = (
        likeness * spare * np.minimum((after[2] + _TINY) / (before[2] + _TINY), 2) + (1 - likeness) * after[2]
    )
    return replace(
        old,
        mean=mean,
        sd=sd,
        lower=mean + likeness * stretch * (old.lower - old.mean) - (1 - likeness) * z * sd,
        upper=mean + likeness * stretch * (old.upper - old.mean) + (1 - likeness) * z * sd,
        expected_loss=np.maximum(-sign * mean, 0) + spare,
        power=np.maximum(power, replication),
        replication_prob=replication,
    )


def _above(belief: Marginal, bar: Floats) -> Floats:
    """The chance of an effect above the bar, as if any effect were normal."""
    some = np.maximum(1 - belief.null, 1e-12)
    mean = belief.mean / some
    sd = np.sqrt(np.maximum(belief.variance / some - belief.null * mean**2, _TINY))
    return some * ndtr((mean - bar) / sd) + belief.null * ndtr(-4 * bar / _HAIR)


def _probit(chance: Floats) -> Floats:
    return ndtri(np.clip(chance, 1e-12, 1 - 1e-12))
