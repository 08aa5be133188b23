"""The bias to remove, and the error that remains, when a metric's experiments are pooled.

`adjusted_sd` is cautious by design. Deconvolving with it would subtract more noise than there is and
erase real effects. So here the groups of a metric teach each other what their errors are like (linear
empirical Bayes, by moments), and the error is the one that this implies.
"""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Floats, Ints, ramp
from tarelift.bias.batches import group_mean
from tarelift.bias.error_law import ErrorLaw, believe_bias, learn_errors
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.group_moments import FEW_GROUPS, Moments, Residuals
from tarelift.bias.model import MIN_FOR_FLAT
from tarelift.bias.prediction import LEAST_GAIN
from tarelift.bias.results import BiasFit
from tarelift.bias.sample import dot, quadratic
from tarelift.bias.scale import as_modelled
from tarelift.tuning import PLAIN_INFLATION, PRIORS_ONSET


@dataclass(frozen=True)
class Unbiased:
    """One metric's experiments, ready to pool.

    `estimate` has its bias removed and `noise` is the error that is its own. `group_variance` is the
    error that it shares with its placebo group, `common_variance` the one that it shares with the
    whole metric, and `noise_variance_sd` the doubt about `noise` squared.

    Those describe an ordinary error. An experiment's own error is N(0, noise² * stretch[:, j]) with the
    probability chance[:, j]. Column 0 is the ordinary one, and has company only where placebos are wild.
    `wild_doubt` is the posterior sd of the log odds of the other columns.
    `noise` squared is `inflation` times the squared standard error, plus a part that no traffic removes.
    `gain` is the share of an effect that the method shows.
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
    inflation: Floats
    gain: Floats


@dataclass(frozen=True)
class _Lessons:
    """By group, but `ordinary` is by placebo. `chance` has a column for each `stretch` of a glitch."""

    moments: Moments
    inflation: Floats
    ordinary: Floats
    stretch: Floats
    chance: Floats
    wild_doubt: float


class BiasRemover:
    """For the metric that has these groups, on the scale of `curvature`. It learns from the placebos once."""

    def __init__(self, fit: BiasFit, groups: slice, curvature: float) -> None:
        self._fit, self._groups, self._curvature = fit, groups, curvature
        self._span = slice(*np.searchsorted(fit.evidence.placebos.group, [groups.start, groups.stop]))
        placebos = _rescaled(fit.evidence.placebos.take(self._span), curvature)
        self._belief = np.fmax(fit.groups["prob_biased"][groups], 0)
        self._slopes, member = (
            self._belief[:, None] * fit.coefficients[groups, 1:],
            placebos.group - groups.start,
        )
        error = placebos.error - dot(placebos.design[:, 1:], self._slopes[member])
        self._placebos = replace(placebos, error=error, group=member)
        self._lessons = _learn(fit, groups, self._placebos)

    def unbiased(self, rows: slice | Ints, moderation: Floats | float) -> Unbiased:
        """Those of the fit's experiments, with their standard errors times `moderation`."""
        fit, groups, belief, slopes, lessons = (
            self._fit,
            self._groups,
            self._belief,
            self._slopes,
            self._lessons,
        )
        experiments = fit.evidence.experiments.take(rows)
        experiments = _rescaled(
            replace(experiments, std_error=experiments.std_error * moderation), self._curvature
        )
        group, partner = experiments.group - groups.start, fit.evidence.partner[rows]
        slopes_doubt = belief[:, None, None] * fit.covariance[groups, 1:, 1:]
        moments, inflation = lessons.moments, lessons.inflation
        offset, bias_variance = moments.offset[group], moments.bias_variance[group]

        terms = experiments.design[:, 1:]
        estimate = experiments.error - offset - dot(terms, slopes[group])
        doubted = np.ones(len(group))
        paired = np.flatnonzero(partner >= 0)
        partner = partner[paired] - self._span.start
        noise = inflation[group[paired]] * self._placebos.std_error[partner] ** 2
        doubted[paired] -= lessons.ordinary[partner] * bias_variance[paired] / (noise + bias_variance[paired])
        estimate[paired] -= (1 - doubted[paired]) * (self._placebos.error[partner] - offset[paired])
        variance = inflation[group] * experiments.std_error**2 + doubted * bias_variance
        variance += doubted**2 * quadratic(slopes_doubt[group], terms)
        # An experiment that nothing gives an error for gets the least weight that the others have.
        if not variance.all():
            variance[variance == 0] = (
                max(variance.max(), np.var(estimate), np.mean(estimate**2) * 1e-12) or 1.0
            )

        gain = np.maximum(1 + belief * np.nan_to_num(fit.slopes["slope"][groups, -1]), LEAST_GAIN)[group]
        chance = lessons.chance[group]
        return Unbiased(
            estimate / gain,
            np.sqrt(variance) / gain,
            group,
            (moments.offset_variance * group_mean(group, doubted, len(belief)) ** 2)[group] / gain**2,
            moments.common_variance * float(np.mean(doubted / gain)) ** 2,
            moments.bias_variance_sd[group] * (doubted / gain) ** 2,
            np.tile(np.append(1, lessons.stretch), (len(group), 1)),
            np.column_stack([1 - chance.sum(axis=1), chance]),
            lessons.wild_doubt,
            inflation[group] / gain**2,
            gain,
        )


def _rescaled(readings: ErrorReadings, curvature: float) -> ErrorReadings:
    error, std_error = as_modelled(readings.error, readings.std_error, curvature)
    return replace(readings, error=error, std_error=std_error)


def _learn(fit: BiasFit, groups: slice, placebos: ErrorReadings) -> _Lessons:
    """`placebos` are less their slopes, with groups numbered from 0. A group without any keeps its priors."""
    spreads = [fit.groups[name][groups] for name in ("bias_variance", "bias_variance_sd")]
    mean = fit.coefficients[groups, 0], fit.covariance[groups, 0, 0]
    columns = np.array([*mean, *np.fmax(spreads, 0)])
    inflation = np.fmax(fit.groups["inflation"][groups] ** 2 * (fit.model.name == "inflated"), 1)
    ordinary, is_kept = np.zeros(len(placebos.group)), fit.is_fitted[groups][placebos.group]
    if not is_kept.any():
        return _Lessons(
            Moments(*columns), inflation, ordinary, np.empty(0), np.empty((len(inflation), 0)), 0.0
        )

    kept = placebos.take(is_kept)
    present, member = np.unique(kept.group, return_inverse=True)
    given = Residuals(
        kept.error, inflation[kept.group] * kept.std_error**2, kept.weight, member, len(present)
    )
    law = learn_errors(given, kept.relevance, fit.model.name in ("auto", "student_t"))
    learned = _with_posterior(law, Moments(*columns[:, present]), fit)
    if fit.model.has_default_priors:
        # To pair a placebo with an experiment is to say that they share a bias.
        beliefs = np.maximum(believe_bias(law, kept.relevance), fit.has_pairs[groups][present])
        learned = _as_believed(learned, *beliefs)
    # Placebos that are all likely to be wild may, at even odds, be their group's bias instead.
    absent = ramp(law.placebos.count / np.minimum(given.count, 1), 0.5, 0)
    unsure = learned.offset_variance + (absent * (given.mean(given.error) - learned.offset) / 2) ** 2
    columns[:, present] = learned.offset, unsure, learned.bias_variance, learned.bias_variance_sd
    inflation[present] *= law.inflation
    ordinary[is_kept] = law.placebos.weight / given.weight
    chance = np.zeros((len(inflation), len(law.glitches.stretch)))
    chance[present] = law.glitches.by_group(given.total(1 - law.glitches.ordinary), given.count)
    moments = replace(Moments(*columns), common_variance=learned.common_variance)
    return _Lessons(moments, inflation, ordinary, law.glitches.stretch, chance, law.glitches.doubt)


def _with_posterior(law: ErrorLaw, posterior: Moments, fit: BiasFit) -> Moments:
    """The moments, with what each group's own posterior knows better."""

    def blend(share: Floats, new: Floats, old: Floats) -> Floats:
        return share * new + (1 - share) * old

    # Plug-in doubts are smallest just when the placebos happened to be quiet. Where few groups could
    # correct that, the posterior's doubts are the honest ones, as far as it is of the same plain model.
    moments, placebos = law.moments, law.placebos
    unaided = ramp(placebos.count, MIN_FOR_FLAT - 1, MIN_FOR_FLAT) * (placebos.n_groups <= FEW_GROUPS)
    unaided *= (
        (1 - law.glitches.belief) * ramp(law.inflation, PLAIN_INFLATION, 1) * (fit.model.name != "inflated")
    )
    distance = np.hypot(posterior.bias_variance_sd, posterior.bias_variance - moments.bias_variance)
    offset_variance = blend(unaided, posterior.offset_variance, moments.offset_variance)
    bias_variance_sd = blend(
        unaided, np.maximum(distance, moments.bias_variance_sd), moments.bias_variance_sd
    )

    # The user's priors count wherever they leave less doubt than the metric's other groups do.
    for_mean = bool(fit.model.bias_mean) * _surer(posterior.offset_variance, offset_variance)
    for_sd = np.maximum(_surer(posterior.bias_variance_sd, bias_variance_sd), unaided)
    for_sd *= bool(fit.model.bias_sd)
    return Moments(
        blend(for_mean, posterior.offset, moments.offset),
        blend(for_mean, posterior.offset_variance, offset_variance),
        blend(for_sd, posterior.bias_variance, moments.bias_variance),
        blend(for_sd, posterior.bias_variance_sd, bias_variance_sd),
        moments.common_variance,
    )


def _surer(doubt: Floats, other: Floats) -> Floats:
    return ramp(np.divide(doubt, other, out=np.ones(len(doubt)), where=other > 0), *PRIORS_ONSET)


def _as_believed(moments: Moments, has_mean: Floats, has_spread: Floats) -> Moments:
    """The means and the doubts of parameters that are zero but for these chances."""
    offset, variance = moments.offset, moments.bias_variance
    return Moments(
        has_mean * offset,
        has_mean * (moments.offset_variance + (1 - has_mean) * offset**2),
        has_spread * variance,
        np.sqrt(has_spread) * np.hypot(moments.bias_variance_sd, np.sqrt(1 - has_spread) * variance),
        float(has_mean.mean()) * moments.common_variance,
    )
