"""The bias to remove, and the error that remains, when a metric's experiments are pooled.

`adjusted_sd` is cautious by design. Deconvolving with it would subtract more noise than there is and
erase real effects. So here the groups of a metric teach each other what their bias parameters are
like (linear empirical Bayes, by moments), and the error is the one that this implies.
"""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Floats, Ints
from tarelift.bias.batches import Tests


@dataclass(frozen=True)
class GroupErrors:
    """For each group of one metric. `common_variance` is the error in `offset` that all groups share."""

    offset: Floats
    offset_variance: Floats
    bias_variance: Floats
    bias_variance_sd: Floats
    common_variance: float = 0.0


def learn_group_errors(placebos: Tests, n_groups: int) -> GroupErrors:
    """A group without placebos gets zeros: it is not adjusted."""
    present, group = np.unique(placebos.group, return_inverse=True)
    columns = np.zeros((4, n_groups))
    if not len(present):
        return GroupErrors(*columns)
    y, noise = placebos.estimate, placebos.std_error**2
    bias_variance, bias_variance_sd = _bias_variances(y, noise, group)
    weight = 1 / (noise + bias_variance[group])
    total = np.bincount(group, weight)
    offset, variance, common = _shrink(np.bincount(group, weight * y) / total, 1 / total)
    columns[:, present] = offset, variance, bias_variance, bias_variance_sd
    return replace(GroupErrors(*columns), common_variance=common)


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
    if n <= 3:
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
