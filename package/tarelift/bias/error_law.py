"""What one metric's placebos show of its errors: their bias, their inflation and their glitches.

Glitches are judged against a fit that they can't move, and the rest is then fitted without them. Repeating
that would make a glitch's weight feed on itself, and results jump. Bias and inflation count as far as they
are believed, so that clean placebos leave the experiments nearly as they were.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_ndtr

from tarelift.arrays import Floats, average, log_sum, median, quantiles, ramp, softmax
from tarelift.bias.batches import group_quantile
from tarelift.bias.group_moments import MEDIAN_SQUARE, Moments, Residuals, learn_moments
from tarelift.bias.wild_errors import Glitches, fit_glitches
from tarelift.tuning import (
    BIAS_SIZES,
    CLEAN_ODDS,
    FEW_FOR_RIVALS,
    INFLATION_ODDS,
    INFLATION_ONSET,
    INFLATION_SIZE,
    INFLATION_SPREAD,
    LONE_FAULT_ODDS,
    OWN_SCALE,
    WINSOR_Z,
)


@dataclass(frozen=True)
class ErrorLaw:
    """`inflation` is each group's factor for its squared standard errors. `placebos` have that in their
    `noise`, and the chance of being no glitch in their `weight`.
    """

    placebos: Residuals
    moments: Moments
    inflation: Floats
    glitches: Glitches


def learn_errors(given: Residuals, relevance: Floats, is_robust: bool) -> ErrorLaw:
    """Only with `is_robust` are inflation and glitches looked for."""
    enough = float(ramp(given.weight.sum(), FEW_FOR_RIVALS, FEW_FOR_RIVALS + 1)) * is_robust
    if not enough:
        moments = learn_moments(given, relevance, has_glitches=False)
        return ErrorLaw(given, moments, np.ones(given.n_groups), Glitches.none(len(given.error)))

    tamed = replace(given, error=_winsorised(given))
    pilot, moments, inflation = _with_inflation(tamed, relevance, enough)
    residual, doubt = _held_out(pilot, moments)
    variance = pilot.noise + _steadied(pilot, moments.bias_variance)[given.group] + doubt
    z = (residual + given.error - tamed.error) / np.sqrt(variance)
    least = average((given.noise + doubt) / variance, given.weight) ** 0.5
    glitches = fit_glitches(z, given.weight, least, enough)
    if not glitches.belief and np.array_equal(tamed.error, given.error):
        return ErrorLaw(pilot, moments, inflation, glitches)
    ordinary = replace(given, weight=given.weight * np.maximum(glitches.ordinary, 1e-100))
    return ErrorLaw(*_with_inflation(ordinary, relevance, enough), glitches)


def _with_inflation(
    placebos: Residuals, relevance: Floats, share: float
) -> tuple[Residuals, Moments, Floats]:
    """The placebos with their noise inflated, their moments then, and each group's factor."""
    moments = learn_moments(placebos, relevance, has_glitches=True)
    inflation = 1 + share * _excess(placebos, moments)
    if (inflation > 1).any():
        placebos = replace(placebos, noise=placebos.noise * inflation[placebos.group])
        moments = learn_moments(placebos, relevance, has_glitches=True)
    return placebos, moments, inflation


def _winsorised(placebos: Residuals) -> Floats:
    """Errors cut off at a distance that medians give: a gross one would hide itself from any moment."""
    group, n_groups = placebos.group, placebos.n_groups
    # The metric's median has a vote in a group too thin to outvote a glitch.
    thin = np.flatnonzero(np.bincount(group) < 3)
    votes = np.append(group, thin), np.append(placebos.error, np.full(len(thin), median(placebos.error)))
    centre = group_quantile(*votes, n_groups, 0.5)[group]
    excess = (placebos.error - centre) ** 2 / MEDIAN_SQUARE - placebos.noise
    # A median fits one placebo of each group exactly, so thin groups are judged by their widest gaps.
    pooled = quantiles(excess, 0.5 + 0.25 * n_groups / len(group))
    own, share = group_quantile(group, excess, n_groups, 0.5), ramp(placebos.count, *OWN_SCALE)
    variance = placebos.noise + np.maximum(share * own + (1 - share) * pooled, 0)[group]
    # Exact placebos that mostly agree give no distance.
    reach = np.where(variance > 0, WINSOR_Z * np.sqrt(variance), np.inf)
    return np.clip(placebos.error, centre - reach, centre + reach)


def _held_out(placebos: Residuals, moments: Moments) -> tuple[Floats, Floats]:
    """Each placebo's error less the offset that the others give, and that offset's variance."""
    group = placebos.group
    doubt = moments.offset_variance[group]
    # The floor is for a placebo that is all its group has. Its residual is then zero.
    keep = np.maximum(1 - placebos.weight * doubt / (placebos.noise + moments.bias_variance[group]), 0.01)
    return (placebos.error - moments.offset[group]) / keep, doubt / keep


def _steadied(placebos: Residuals, bias_variance: Floats) -> Floats:
    """A thin group takes the usual bias variance, because its own would swallow its glitches."""
    share = ramp(placebos.count, *OWN_SCALE)
    return share * bias_variance + (1 - share) * median(bias_variance)


def _excess(placebos: Residuals, moments: Moments) -> Floats:
    """Each group's inflation less 1: the slope of squared errors on squared standard errors, as far as
    it is believed. Thin groups show it together. It takes no more than the bias variance has to give.
    """
    group, stated, (residual, doubt) = placebos.group, placebos.noise, _held_out(placebos, moments)
    bias_variance = _steadied(placebos, moments.bias_variance)[group]
    precision = 1 / (stated + bias_variance + doubt)
    squared, gap = (residual**2 - doubt - stated - bias_variance) * precision, precision * stated
    # A thick group's own bias variance takes up the level of its squares, and the metric's that of the rest.
    own = ramp(placebos.count, *OWN_SCALE)[group]
    relative = (precision / precision.max()) ** 2
    centre = placebos.as_one_group().mean(stated, relative)
    gap = gap - precision * (own * placebos.mean(stated, relative)[group] + (1 - own) * centre)
    # Under the normal, a square has a variance of 2.
    score, information = placebos.total(gap * squared) / 2, placebos.total(gap**2) / 2
    pooled = _believed(score.sum(), information.sum(), INFLATION_ODDS)
    # Groups may differ about the metric's slope, and one may have a slope that the rest lack.
    reach = (INFLATION_SPREAD * pooled) ** 2
    shared = pooled + reach * (score - information * pooled) / (1 + reach * information)
    alone = _believed(score, information, INFLATION_ODDS / placebos.n_groups)
    typical = placebos.mean(stated, precision)
    room = np.divide(moments.bias_variance, typical, out=0 * typical, where=typical > 0)
    return np.clip(np.maximum(shared, alone), 0, room)


def _believed(score: Floats, information: Floats, odds: float) -> Floats:
    """A slope that is zero, or with these odds half-normal: its estimate, as far as it is believed."""
    precision = information + INFLATION_SIZE**-2
    z = score / np.sqrt(precision)
    belief = expit(np.log(2 * odds / (INFLATION_SIZE * np.sqrt(precision))) + z**2 / 2 + log_ndtr(z))
    return ramp(belief, INFLATION_ONSET, 1) * np.maximum(score, 0) / precision


def believe_bias(law: ErrorLaw, relevance: Floats) -> tuple[Floats, Floats]:
    """By group, the chances that bias has a mean, and that it has a spread.

    A group's evidence is its own and its metric's, since thin groups can show together what none can alone.
    """
    placebos, moments = law.placebos, law.moments
    group, n_groups = placebos.group, placebos.n_groups
    is_stated = np.bincount(group, placebos.noise == 0, n_groups) == 0
    if not is_stated.any():
        return np.ones(n_groups), np.ones(n_groups)
    noise = np.where(is_stated[group], placebos.noise, 1)
    placebos = replace(placebos, noise=noise, weight=placebos.weight * np.maximum(is_stated[group], 1e-100))
    sizes, whole = np.array(BIAS_SIZES) ** 2, placebos.as_one_group()

    def log_average(log_ratios: Floats) -> Floats:
        return log_sum(log_ratios) - np.log(log_ratios.shape[-1])

    def for_spread(some: Residuals, squared: Floats, lost: float) -> Floats:
        # The likelihood of equal errors, with Kish's effective number of them.
        precision = some.mean(noise, relevance)[some.group] / noise
        count = some.total(precision) ** 2 / some.total(precision**2)
        ratio = some.mean(squared / noise, precision)
        grown = 1 + sizes
        return log_average(
            count[:, None] * ratio[:, None] * (1 - 1 / grown) / 2
            - np.maximum(count - lost, 0)[:, None] * np.log(grown) / 2
        )

    within = (placebos.error - placebos.mean(placebos.error, 1 / noise)[group]) ** 2
    own_spread = for_spread(placebos, within, 1)
    # About the metric's mean, so that groups which differ count as a spread.
    all_spread = for_spread(whole, (placebos.error - whole.mean(placebos.error, 1 / noise)) ** 2, 1)

    precision = 1 / (noise + moments.bias_variance[group])
    score, information = placebos.total(precision * placebos.error), placebos.total(precision)
    variance = whole.mean(1 / precision, relevance * precision) * sizes

    def for_mean(score: Floats, information: Floats, variance: Floats) -> Floats:
        shrunk = 1 + information[:, None] * variance
        return (score[:, None] ** 2 * variance / shrunk - np.log(shrunk)) / 2

    each = for_mean(score, information, variance)
    together = for_mean(score.sum(keepdims=True), information.sum(keepdims=True), variance)
    # The groups share one mean, or each has its own.
    all_mean = log_average(np.hstack([together, each.sum(axis=0, keepdims=True)]))

    def combined(own: Floats, metric: Floats) -> Floats:
        return np.logaddexp(metric, own - np.log(n_groups)) - np.log1p(1 / n_groups)

    mean, spread = combined(log_average(each), all_mean), combined(own_spread, all_spread)
    lone = np.log(LONE_FAULT_ODDS)
    cases = np.column_stack(
        [0 * mean + np.log(CLEAN_ODDS * (1 + 2 * LONE_FAULT_ODDS)), mean + lone, spread + lone, mean + spread]
    )
    clean, mean_only, spread_only, _ = softmax(cases).T
    has_mean, has_spread = np.maximum(1 - is_stated * (clean + np.array([spread_only, mean_only])), 0)
    return has_mean, has_spread
