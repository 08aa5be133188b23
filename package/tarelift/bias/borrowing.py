"""Priors for each group from the other groups of its metric."""

import numpy as np

from tarelift.arrays import Floats
from tarelift.bias.batches import weighted_mean
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.model import Model
from tarelift.bias.normal import normal
from tarelift.bias.posterior import integrate

# With fewer, the spread between groups has no finite posterior mean under a flat prior.
_MIN_LENDERS = 4


def borrow(placebos: ErrorReadings, n_groups: int) -> Floats:
    """Priors for `Model.sample`: all NaN where too few groups have placebos to lend.

    The groups' mean errors are fitted as if they were placebos. That shows how alike the groups are, and
    each group's prior for `bias_mean` is what the others predict for it.
    """
    borrowed, group = np.full((n_groups, 3), np.nan), placebos.group
    count = np.bincount(group, minlength=n_groups)
    lends = count > 0
    if lends.sum() < _MIN_LENDERS:
        return borrowed
    say = placebos.weight * placebos.relevance
    mean, overall = (
        weighted_mean(group, placebos.error, say, n_groups),
        np.average(placebos.error, weights=say),
    )
    # With one placebo a group, the scatter between groups is all that bounds the scatter within one.
    freedom = len(group) - lends.sum()
    about = mean[group] if freedom >= _MIN_LENDERS else np.full(len(group), overall)
    freedom = freedom if freedom >= _MIN_LENDERS else len(group) - 1
    scatter = np.average((placebos.error - about) ** 2, weights=say) * len(group) / freedom
    typical = np.average(placebos.std_error**2, weights=say)
    bias_variance = max(scatter - typical, 0) + max(scatter, typical) * np.sqrt(2 / freedom)
    if not bias_variance:
        return borrowed
    weight = placebos.weight / (placebos.std_error**2 + bias_variance)
    total = np.bincount(group, weight, n_groups)[lends]
    mean, variance = np.bincount(group, weight * placebos.error, n_groups)[lends] / total, 1 / total

    ones = np.ones((1, len(mean)))
    design = ones.astype(np.int64), ones[..., None], ones
    means = ErrorReadings(mean[None], np.sqrt(variance)[None], *design, np.inf * ones, ones, ones)
    sample = Model().sample(means, ones > 0, np.zeros(1), borrowed[:1])
    fit = integrate(normal, sample, is_thorough=False).fine
    between = float(fit.mass[0] @ fit.bias_sd[0] ** 2)
    precision, pull = np.zeros((2, n_groups))
    precision[lends], pull[lends] = 1 / (variance + between), mean / (variance + between)
    others = precision.sum() - precision
    location, spread = (pull.sum() - pull) / others, np.sqrt(between + 1 / others)
    return np.column_stack([location, spread, np.full(n_groups, np.sqrt(bias_variance))])
