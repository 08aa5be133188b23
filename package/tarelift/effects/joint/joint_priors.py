"""Priors on the joint parameters, and the average over what the two correlation matrices may be like."""

from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, softmax
from tarelift.effects.joint.joint_likelihood import Parameters
from tarelift.effects.joint.noise_evidence import Curve, pair_information, pairs_of

# A total beside its parts would otherwise make the likelihood rise without end.
_LEAST_EIGENVALUE = 0.004

_Structure = tuple[float, Floats, Floats]


class Normal(NamedTuple):
    mean: Floats
    covariance: Floats


def broad_prior(layout: Parameters, centre: Floats) -> Normal:
    """`centre` is each metric's rough mean effect, which may be far from zero."""
    mean, sd = np.zeros(layout.size), np.empty(layout.size)
    sd[layout.mean], sd[layout.log_sd] = np.hypot(tuning.JOINT_MEAN_SD, centre), tuning.JOINT_LOG_SD_SD
    sd[layout.effect], (mean[layout.noise], sd[layout.noise]) = 1, tuning.BROAD_NOISE
    mean[layout.log_odds], sd[layout.log_odds] = np.log(tuning.JOINT_SIZE_CHANCES), tuning.JOINT_ODDS_SD
    return Normal(mean, np.diag(sd**2))


def barrier(layout: Parameters, theta: Floats) -> Curve:
    """Powers of the two determinants (Lewandowski, Kurowicka and Joe 2009). They keep a mode away from the
    singular matrices, where it would otherwise often lie and the posterior mean never does."""
    value, gradient, information = 0.0, np.zeros(layout.size), np.zeros((layout.size, layout.size))
    for part, matrix, power in zip(
        (layout.effect, layout.noise), layout.correlations(theta), tuning.DETERMINANT_POWERS, strict=True
    ):
        values, vectors = np.linalg.eigh(matrix - _LEAST_EIGENVALUE * np.eye(len(matrix)))
        if values[0] < 1e-9:
            return Curve(-np.inf, gradient, information)
        inverse = vectors / values @ vectors.T
        value += power * np.log(values).sum()
        gradient[part] = 2 * power * inverse[pairs_of(layout.n_metrics)]
        information[part, part] = 2 * power * pair_information(inverse)
    return Curve(value, gradient, information)


def average_over_structures(
    layout: Parameters, broad: Normal, theta: Floats, likelihood: Curve
) -> tuple[Normal, Floats]:
    """A normal prior that leads to the averaged posterior's mean, and that posterior's covariance.

    Each structure is a normal prior on the pairs, weighed by its evidence under a quadratic likelihood.
    """
    in_pair = np.eye(layout.n_metrics)[np.array(pairs_of(layout.n_metrics))].sum(axis=0)
    overlap, both = in_pair @ in_pair.T, slice(layout.effect.start, layout.noise.stop)

    def over_pairs(chance: float, mean: float, common: float, by_metric: float, own: float) -> _Structure:
        covariance = common**2 + by_metric**2 * overlap + own**2 * np.eye(len(overlap))
        return chance, np.full(len(overlap), mean), covariance

    effects, noises = ([*starmap(over_pairs, x)] for x in (tuning.EFFECT_STRUCTURES, tuning.NOISE_STRUCTURES))
    structures = [
        (a[0] * b[0], np.append(a[1], b[1]), np.block([[a[2], 0 * overlap], [0 * overlap, b[2]]]))
        for a, b in product(effects, noises)
    ]
    apart = over_pairs(*tuning.ALIKE_GAP)[2]
    for chance, mean, shared in starmap(over_pairs, tuning.ALIKE_STRUCTURES):
        structures.append((chance, np.tile(mean, 2), np.block([[shared + apart, shared], [shared, shared]])))
    means, priors = (np.repeat(x[None], len(structures), axis=0) for x in broad)
    prior_chances, means[:, both], priors[:, both, both] = zip(*structures, strict=True)
    information = likelihood.information
    pull = likelihood.gradient + information @ theta
    inflated, gap = np.eye(layout.size) + priors @ information, pull - means @ information
    covariances = np.linalg.solve(inflated, priors)
    step = np.matvec(covariances, gap)
    evidence = np.vecdot(means, pull + gap) + np.vecdot(gap, step) - np.linalg.slogdet(inflated)[1]
    chances = softmax(np.log(prior_chances) + evidence / 2)
    mean, prior = chances @ (means + step), np.tensordot(chances, priors, 1)
    spread = means + step - mean
    covariance = np.tensordot(chances, covariances, 1) + spread.T * chances @ spread
    return Normal(mean - prior @ (pull - information @ mean), prior), covariance
