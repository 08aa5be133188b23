"""Each group's mean bias and bias variance by moments, with a metric's groups teaching each other.

With weights w = 1 / (std_error² + t) and residuals r about a group's weighted mean m, its `bias_sd`
squared is t = (sum w r² - sum f std_error²) / sum f, where f = w (1 - w / sum w) (DerSimonian and Kacker
2007). Each group's m and t are then pulled towards the mean over groups (Morris 1983).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from tarelift.arrays import Floats, Ints, average, median, ramp
from tarelift.bias.batches import weighted_mean
from tarelift.tuning import APART_CHANCE, APART_ONSET, FEW_FOR_APART, OWN_WEIGHTS

# Morris's factor is zero for this many groups: they are too few to learn how they differ.
FEW_GROUPS = 3
# The median of a squared standard normal.
MEDIAN_SQUARE = float(chdtri(1, 0.5))


@dataclass(frozen=True)
class Residuals:
    """One metric's placebos, less their slopes. `noise` is a variance, and `weight` how far each counts.

    Groups are numbered from 0, and none is empty.
    """

    error: Floats
    noise: Floats
    weight: Floats
    group: Ints
    n_groups: int

    @cached_property
    def count(self) -> Floats:
        """By group, weighted."""
        return self.total(1.0)

    def total(self, values: Floats | float) -> Floats:
        """By group, weighted."""
        return np.bincount(self.group, self.weight * values, self.n_groups).astype(float, copy=False)

    def mean(self, values: Floats, weight: Floats | float = 1.0) -> Floats:
        return weighted_mean(self.group, values, self.weight * weight, self.n_groups)

    def as_one_group(self, weight: Floats | float = 1.0) -> "Residuals":
        return Residuals(self.error, self.noise, self.weight * weight, np.zeros_like(self.group), 1)


@dataclass(frozen=True)
class Moments:
    """By group. `common_variance` is that of the error which all the offsets share."""

    offset: Floats
    offset_variance: Floats
    bias_variance: Floats
    bias_variance_sd: Floats
    common_variance: float = 0.0


def learn_moments(placebos: Residuals, relevance: Floats, has_glitches: bool) -> Moments:
    """With `has_glitches`, a lone placebo that is far out is left for them to explain."""
    group = placebos.group
    apart = _stand_apart(placebos) * (np.bincount(group) > has_glitches)
    bias_variance, bias_variance_sd = _bias_variances(placebos, relevance, apart)
    precision = 1 / (placebos.noise + bias_variance[group])
    # A group whose placebos are all wild has only the others to go by.
    presence = np.minimum(placebos.count, 1)
    usual = placebos.as_one_group(1 - apart[group]).mean(placebos.error, precision)
    mean = presence * placebos.mean(placebos.error, precision) + (1 - presence) * usual
    variance = presence / placebos.total(precision)
    offset, offset_variance, common = _shrink(mean, variance, presence * (1 - apart), apart)
    return Moments(offset, offset_variance, bias_variance, bias_variance_sd, common)


def _stand_apart(placebos: Residuals) -> Floats:
    """How far each group is wilder than most, and so must neither teach the rest nor learn from them."""
    if placebos.n_groups <= FEW_FOR_APART:
        return np.zeros(placebos.n_groups)
    squared = (placebos.error - median(placebos.error)) ** 2
    usual = placebos.noise + max(median(squared) / MEDIAN_SQUARE - median(placebos.noise), 0)
    size = placebos.total(np.divide(squared, usual, out=np.zeros(len(usual)), where=usual > 0))
    counts, index = np.unique(np.bincount(placebos.group), return_inverse=True)
    apart = ramp(size / chdtri(counts, APART_CHANCE)[index], *APART_ONSET)
    # Standing apart is relative, so the tamest group never does.
    return apart - apart.min()


def _bias_variances(placebos: Residuals, relevance: Floats, apart: Floats) -> tuple[Floats, Floats]:
    """Each group's `bias_sd` squared and its standard error, shrunk before it is cut off at zero."""
    y, noise, group = placebos.error, placebos.noise, placebos.group
    # A sliver of freedom would leave the sums below all rounding.
    freedom = np.where(placebos.count > 1 + 1e-6, placebos.count - 1, 0)
    # How far a group has the two placebos that a variance needs.
    firmness, typical = np.minimum(freedom, 1), placebos.mean(noise, relevance)
    floor = 1e-12 * average(y**2 + noise, placebos.weight * relevance) + 1e-300
    teaching = firmness * (1 - apart)
    result = sd = np.zeros(placebos.n_groups)
    if teaching.any():
        guess = np.maximum(placebos.mean((y - placebos.mean(y, relevance)[group]) ** 2, relevance), floor)
        for _ in range(4):
            # DerSimonian and Laird's estimator under general weights, unbiased while it is left uncut.
            precision = 1 / (noise + guess[group])
            share = placebos.weight * precision
            share /= np.bincount(group, share)[group]
            residual, free = y - np.bincount(group, share * y)[group], precision * (1 - share)
            reach = np.where(freedom > 0, placebos.total(free), 1)
            excess = (freedom > 0) * placebos.total(precision * residual**2 - free * noise) / reach
            sampling = np.where(freedom > 0, 2 * np.maximum(freedom, 1) / reach**2, 1)
            shrunk, error, shared = _shrink(excess, sampling, teaching, apart)
            common = average(shrunk, freedom * teaching)
            result = np.maximum(firmness * shrunk + (1 - firmness) * common, floor)
            unknown = 2**0.5 * (typical + max(common, 0))
            sd = firmness**2 * np.sqrt(error + shared) + (1 - firmness**2) * unknown
            # Weights that followed a group's own noise would favour the groups that came out low.
            trust = np.maximum(freedom / (freedom + OWN_WEIGHTS * (placebos.n_groups - 1) + 1e-300), apart)
            guess = trust * result + (1 - trust) * max(common, floor)
    if (untaught := 1 - min(teaching.sum(), 1)) > 0:
        lone: tuple[Floats, Floats]
        if placebos.n_groups == 1:
            squared = placebos.mean(y**2, relevance)
            lone = np.where(typical > 0, floor, squared + floor), squared + typical
        else:
            # Lone placebos can't tell a group's bias from a test's. Calling it all the test's gives
            # the right error in either case.
            lone = _bias_variances(placebos.as_one_group(1 - apart[group]), relevance, np.zeros(1))
        result, sd = (own + untaught * (other - own) for own, other in zip((result, sd), lone, strict=True))
    # Nor can one that stands apart.
    alone = apart * (1 - firmness) * placebos.mean(y**2, relevance)
    return result + alone, sd + alone


def _shrink(value: Floats, variance: Floats, teaching: Floats, apart: Floats) -> tuple[Floats, Floats, float]:
    """Pull group estimates towards their mean. Returns them, their own errors and their common error."""
    n = float(teaching.sum())
    if n <= FEW_GROUPS:
        return value, variance, 0.0
    between = float(teaching @ (value - teaching @ value / n) ** 2 / n)
    # In units of a typical variance, since squared precisions of variances could overflow.
    unit = between + float(variance[teaching > 0].min())
    for _ in range(8):
        precision = unit / (variance + between)
        weight = teaching * precision
        mean = weight @ value / weight.sum()
        excess = (value - mean) ** 2 * n / (n - 1) - variance
        before, between = between, max((weight * precision) @ excess / (weight @ precision), 0)
        if abs(between - before) <= 1e-9 * unit:
            break
    # Morris's factor allows for the spread between groups being itself an estimate.
    pull = (1 - apart) * (n - 3) / (n - 1) * variance / (variance + between)
    common = (teaching @ pull / n) ** 2 / np.sum(teaching / (variance + between))
    return value + pull * (mean - value), (1 - pull) * variance, float(common)
