"""The bias to remove, and the error that remains, when a metric's experiments are pooled.

`adjusted_sd` is cautious by design. Deconvolving with it would subtract more noise than there is and
erase real effects. So here the groups of a metric teach each other what their bias parameters are
like (linear empirical Bayes, by moments), and the error is the one that this implies.

With weights w = 1 / (std_error² + t) and residuals r about a group's weighted mean m, its `bias_sd`
squared is t = (sum w r² - sum f std_error²) / sum f, where f = w (1 - w / sum w) (DerSimonian and Kacker
2007). Each group's m and t are then pulled towards the mean over groups (Morris 1983).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.batches import group_mean
from tarelift.bias.model import MIN_FOR_FLAT
from tarelift.bias.prediction import LEAST_GAIN
from tarelift.bias.results import BiasFit
from tarelift.bias.sample import dot, quadratic

# This many groups are too few to learn how they differ.
_FEW_GROUPS = 3


@dataclass(frozen=True)
class Unbiased:
    """One metric's experiments, ready to pool.

    `estimate` has its bias removed and `noise` is the error that is its own. `group_variance` is the
    error that it shares with its placebo group, `common_variance` the one that it shares with the
    whole metric, and `noise_variance_sd` the doubt about `noise` squared.

    Those describe an ordinary error. An experiment's own error is N(0, noise² * stretch[:, j]) with the
    probability chance[:, j]. Column 0 is the ordinary one, and has company only where placebos are wild.
    `wild_doubt` is the posterior sd of the log odds of the other columns.
    """

    estimate: Floats
    noise: Floats
    group: Ints
    group_variance: Floats
    common_variance: float
    noise_variance_sd: Floats
    stretch: Floats
    chance: Floats
    wild_doubt: float


def remove_bias(fit: BiasFit, groups: slice, rows: slice) -> Unbiased:
    """For the metric that has these groups and these experiments."""
    evidence, n_groups = fit.evidence, groups.stop - groups.start
    span = slice(*np.searchsorted(evidence.placebos.group, [groups.start, groups.stop]))
    placebos, experiments = evidence.placebos.take(span), evidence.experiments.take(rows)
    member, group = placebos.group - groups.start, experiments.group - groups.start
    fitted = {name: np.nan_to_num(values[groups]) for name, values in fit.groups.items()}
    coefficients, covariance = fit.coefficients[groups], fit.covariance[groups]

    # With slopes, inflation and wild placebos taken out, what is left follows the plain normal model.
    error = placebos.error - dot(placebos.design[:, 1:], coefficients[member, 1:])
    inflation, is_wild = _tame(error - coefficients[member, 0], placebos.std_error, member, fitted)
    noise = (inflation[member] * placebos.std_error) ** 2
    is_kept = ~is_wild & fit.is_fitted[placebos.group]
    learned, common_variance = _learn(error[is_kept], noise[is_kept], member[is_kept], n_groups)
    offset, offset_variance, bias_variance, bias_variance_sd = learned

    # Plug-in doubts are smallest just when the placebos happened to be quiet. Where few groups could
    # correct that, the posterior's doubts are the honest ones.
    count = np.bincount(member[is_kept], minlength=n_groups)
    is_unaided = (count >= MIN_FOR_FLAT) & (np.count_nonzero(count) <= _FEW_GROUPS) & (inflation == 1)
    distance = np.hypot(fitted["bias_variance_sd"], fitted["bias_variance"] - bias_variance)
    offset_variance = np.where(is_unaided, covariance[:, 0, 0], offset_variance)
    bias_variance_sd = np.where(is_unaided, np.maximum(distance, bias_variance_sd), bias_variance_sd)

    # The user's priors count wherever they leave less doubt than the metric's other groups do.
    is_empty = count == 0
    for_mean = is_empty | (bool(fit.model.bias_mean) & (covariance[:, 0, 0] < offset_variance))
    for_sd = is_empty | (bool(fit.model.bias_sd) & (fitted["bias_variance_sd"] < bias_variance_sd))
    offset = np.where(for_mean, coefficients[:, 0], offset)
    offset_variance = np.where(for_mean, covariance[:, 0, 0], offset_variance)
    bias_variance = np.where(for_sd, fitted["bias_variance"], bias_variance)[group]
    bias_variance_sd = np.where(for_sd, fitted["bias_variance_sd"], bias_variance_sd)[group]

    terms = experiments.design[:, 1:]
    estimate = experiments.error - offset[group] - dot(terms, coefficients[group, 1:])
    doubted = np.ones(len(group))
    paired = np.flatnonzero(evidence.partner[rows] >= 0)
    partner = evidence.partner[rows][paired] - span.start
    paired, partner = paired[is_kept[partner]], partner[is_kept[partner]]
    doubted[paired] = noise[partner] / (noise[partner] + bias_variance[paired])
    estimate[paired] -= (1 - doubted[paired]) * (error[partner] - offset[group[paired]])
    variance = (inflation[group] * experiments.std_error) ** 2 + doubted * bias_variance
    variance += doubted**2 * quadratic(covariance[group, 1:, 1:], terms)
    # An experiment that nothing gives an error for gets the least weight that the others have.
    variance[variance == 0] = max(variance.max(), np.var(estimate), np.mean(estimate**2) * 1e-12) or 1.0

    gain = np.maximum(1 + np.nan_to_num(fit.slopes["slope"][groups, -1]), LEAST_GAIN)[group]
    return Unbiased(
        estimate / gain,
        np.sqrt(variance) / gain,
        group,
        (offset_variance * group_mean(group, doubted, n_groups) ** 2)[group] / gain**2,
        common_variance * float(np.mean(doubted / gain)) ** 2,
        bias_variance_sd * (doubted / gain) ** 2,
        np.ones((len(group), 1)),
        np.ones((len(group), 1)),
        0.0,
    )


def _tame(
    residual: Floats, std_error: Floats, group: Ints, fitted: dict[str, Floats]
) -> tuple[Floats, Bools]:
    """Each group's factor for its standard errors, and which placebos are wild.

    Under a Student-t the factor is the one that the placebos show, without those so far out that a group
    of this size would rarely hold one. The t's own variance would hand their share to every experiment.
    """
    inflation, is_heavy = np.maximum(fitted["inflation"], 1), fitted["tail_dof"] > 0
    rows, is_wild = np.flatnonzero(is_heavy[group]), np.zeros(len(group), dtype=bool)
    squared = residual[rows] ** 2 / (std_error[rows] ** 2 + fitted["bias_variance"][group[rows]])
    is_wild[rows] = squared > np.sqrt(20 * np.bincount(group)[group[rows]])
    size = group_mean(group[rows][~is_wild[rows]], squared[~is_wild[rows]], len(inflation))
    return np.where(is_heavy, np.sqrt(np.maximum(size, 1)), inflation), is_wild


def _learn(y: Floats, noise: Floats, group: Ints, n_groups: int) -> tuple[Floats, float]:
    """By group: the offset, its variance, the bias variance and its standard error. Then the variance of
    the error that all offsets share. A group without placebos gets zeros.
    """
    columns, common = np.zeros((4, n_groups)), 0.0
    is_apart = _stand_apart(y, noise, group, n_groups)[group]
    for chosen in (is_apart, ~is_apart):
        if not chosen.any():
            continue
        present, member = np.unique(group[chosen], return_inverse=True)
        bias_variance, bias_variance_sd = _bias_variances(y[chosen], noise[chosen], member)
        weight = 1 / (noise[chosen] + bias_variance[member])
        total = np.bincount(member, weight)
        offset, variance, common = _shrink(np.bincount(member, weight * y[chosen]) / total, 1 / total)
        columns[:, present] = offset, variance, bias_variance, bias_variance_sd
    return columns, common


def _stand_apart(y: Floats, noise: Floats, group: Ints, n_groups: int) -> Bools:
    """Groups far wilder than most, which must not teach the rest. A thin group can't show by itself that
    one of its placebos is wild.
    """
    count = np.bincount(group, minlength=n_groups)
    if (count > 0).sum() < 5:
        return np.zeros(n_groups, dtype=bool)
    squared = (y - np.median(y)) ** 2
    usual = noise + max(np.median(squared) / chdtri(1, 0.5) - np.median(noise), 0)
    size = np.bincount(group, np.divide(squared, usual, out=np.zeros(len(y)), where=usual > 0), n_groups)
    sizes, index = np.unique(np.maximum(count, 1), return_inverse=True)
    return size > 2 * chdtri(sizes, 1e-4)[index]


def _bias_variances(y: Floats, noise: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Each group's `bias_sd` squared and its standard error, shrunk before it is cut off at zero."""
    count = np.bincount(group)
    floor = 1e-12 * (np.mean(y**2) + np.mean(noise)) + 1e-300
    is_thin = count < 2
    if is_thin.all():
        if len(y) == 1:
            return np.where(noise > 0, floor, y**2 + floor), y**2 + noise
        # Lone placebos can't tell a group's bias from a test's. Calling it all the test's gives
        # the right error in either case.
        variance, sd = _bias_variances(y, noise, np.zeros_like(group))
        return np.repeat(variance, len(count)), np.repeat(sd, len(count))
    typical = np.bincount(group, noise) / count
    guess = np.maximum(np.bincount(group, (y - (np.bincount(group, y) / count)[group]) ** 2) / count, floor)
    for _ in range(4):
        # DerSimonian and Laird's estimator under general weights, unbiased while it is left uncut.
        weight = 1 / (noise + guess[group])
        total = np.bincount(group, weight)
        residual = y - (np.bincount(group, weight * y) / total)[group]
        free = weight * (1 - weight / total[group])
        reach = np.bincount(group, free)[~is_thin]
        excess = np.bincount(group, weight * residual**2 - free * noise)[~is_thin] / reach
        sampling = 2 * (count[~is_thin] - 1) / reach**2
        shrunk, error, shared = _shrink(excess, sampling)
        common = float(np.average(shrunk, weights=count[~is_thin] - 1))
        guess, sd = np.full(len(count), common), np.sqrt(2) * (typical + max(common, 0))
        guess[~is_thin], sd[~is_thin] = shrunk, np.sqrt(error + shared)
        result = np.maximum(guess, floor)
        # Weights that followed a group's own noise would favour the groups that came out low.
        trust = (count - 1) / (count - 1 + 4 * (len(count) - 1))
        guess = trust * result + (1 - trust) * np.maximum(common, floor)
    return result, sd


def _shrink(value: Floats, variance: Floats) -> tuple[Floats, Floats, float]:
    """Pull group estimates towards their mean. Returns them, their own errors and their common error."""
    n = len(value)
    if n <= _FEW_GROUPS:
        return value, variance, 0.0
    between = float(np.var(value))
    for _ in range(8):
        weight = 1 / (variance + between)
        mean = np.average(value, weights=weight)
        between = max(np.average((value - mean) ** 2 * n / (n - 1) - variance, weights=weight**2), 0)
    # Morris's factor allows for the spread between groups being itself an estimate.
    pull = (n - 3) / (n - 1) * variance / (variance + between)
    common = np.mean(pull) ** 2 / np.sum(1 / (variance + between))
    return value + pull * (mean - value), (1 - pull) * variance, float(common)
