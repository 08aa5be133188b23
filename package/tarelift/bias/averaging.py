"""Average the placebo models by their evidence (Hoeting, Madigan, Raftery and Volinsky 1999).

Under `auto` the models are `normal`, `student_t` and `inflated`. Under the default priors one more says that
the placebos are clean: no bias, and standard errors as stated. Every weight is continuous in the data.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tarelift.arrays import Floats, Ints, ramp, softmax
from tarelift.bias.normal import inflated, normal
from tarelift.bias.posterior import Condition, Fitted, Posterior, integrate, mix
from tarelift.bias.sample import Sample, dot
from tarelift.bias.student import student_t
from tarelift.tuning import (
    CLEAN_ODDS,
    FEW_FOR_RIVALS,
    INFLATION_SCREEN,
    KURTOSIS_BAR,
    KURTOSIS_SCREEN,
    NEGLIGIBLE_CLEAN,
    NEGLIGIBLE_MODEL,
    RIVAL_ODDS,
)

_MODELS: dict[str, Condition] = {"normal": normal, "student_t": student_t, "inflated": inflated}
_NAMES = np.array(list(_MODELS), dtype=object)


@dataclass(frozen=True)
class Average:
    """Groups that give weight to the same models. `positions` are their places in the sample.

    `fits` and `weights` are by model, given that there is bias, and `prob_biased` is the chance of that.
    `clean` is the posterior without bias, where that has a chance. `name` is each group's likeliest model.
    """

    positions: Ints
    name: np.ndarray
    fits: dict[str, Fitted]
    weights: Floats
    prob_biased: Floats
    clean: Posterior | None

    def given_bias(self) -> Fitted:
        first, *others = fits = list(self.fits.values())
        if not others:
            return first
        fine, coarse = (
            mix([getattr(fit, part) for fit in fits], self.weights) for part in ("fine", "coarse")
        )
        return replace(first, fine=fine, coarse=coarse, scales=None)

    def predictive(self) -> Posterior:
        """Over all the models, for predicting tests."""
        parts, weights = [fit.coarse for fit in self.fits.values()], self.weights * self.prob_biased[:, None]
        if self.clean:
            return mix([*parts, self.clean], np.column_stack([weights, 1 - self.prob_biased]))
        return mix(parts, weights)


def average(sample: Sample, name: str, is_thorough: bool) -> list[Average]:
    count = sample.present.sum(axis=1)
    # Exact placebos that mostly agree would drive a Student-t's scale, and every interval, to zero.
    ties = np.vecdot(sample.present, (sample.residual == 0) & (sample.variance == 0))
    is_tied = (ties > 1) & (2 * ties > count)
    # How far each group admits each model.
    admitted, log_evidence = np.zeros((2, len(count), len(_MODELS)))
    asked = list(_MODELS).index("normal" if name == "auto" else name)
    admitted[np.arange(len(count)), np.where(is_tied & (name == "student_t"), 0, asked)] = 1
    fits = {}
    for column, (model, condition) in enumerate(_MODELS.items()):
        if len(groups := np.flatnonzero(admitted[:, column])):
            fits[model] = integrate(condition, _some(sample, groups), is_thorough)
            log_evidence[groups, column] = fits[model].log_evidence + np.log(RIVAL_ODDS) * (column > 0)
        if name == "auto" and model == "normal" and sample.width > FEW_FOR_RIVALS:
            has_enough = ramp(count, FEW_FOR_RIVALS, FEW_FOR_RIVALS + 1) * ~is_tied
            admitted[:, 1:] = _screen(sample, fits[model]) * has_enough[:, None]

    weights, prob_clean = _weigh(log_evidence, admitted, _log_clean_odds(sample))
    likeliest = _NAMES[(weights * (1 - prob_clean[:, None]) + np.outer(prob_clean, [1, 0, 0])).argmax(axis=1)]
    kinds = (weights > 0) @ [2, 4, 8] + (prob_clean > 0)
    place, averages = np.cumsum(admitted > 0, axis=0) - 1, []
    for kind in np.unique(kinds).tolist():
        rows = np.flatnonzero(kinds == kind)
        columns = np.flatnonzero(weights[rows[0]])
        own = {_NAMES[column]: fits[_NAMES[column]].take(place[rows, column]) for column in columns}
        clean = _clean(sample.prior_precision[rows]) if kind % 2 else None
        averages.append(
            Average(rows, likeliest[rows], own, weights[rows][:, columns], 1 - prob_clean[rows], clean)
        )
    return averages


def _some(sample: Sample, groups: Ints) -> Sample:
    return sample if len(groups) == len(sample.centre) else sample.take(groups)


def _weigh(log_evidence: Floats, admitted: Floats, log_clean: Floats) -> tuple[Floats, Floats]:
    """The models' weights given bias, and the chance of none.

    A rival is in the running with the chance `admitted`. Were that a factor of its prior odds, a large Bayes
    factor would turn the screen's slope into a step.
    """
    weights, is_open = np.zeros((len(admitted), 4)), admitted[:, 0] > 0
    weights[~is_open, :3] = admitted[~is_open]
    for runs in product([False, True], repeat=2):
        chance = np.where(runs, admitted[:, 1:], 1 - admitted[:, 1:]).prod(axis=1) * is_open
        if len(rows := np.flatnonzero(chance)):
            running = np.where([True, *runs], log_evidence[rows], -np.inf)
            weights[rows] += chance[rows, None] * softmax(np.column_stack([running, log_clean[rows]]))
    given = np.maximum(weights[:, :3] / weights[:, :3].sum(axis=1, keepdims=True) - NEGLIGIBLE_MODEL, 0)
    return given / given.sum(axis=1, keepdims=True), ramp(weights[:, 3], NEGLIGIBLE_CLEAN, 1)


def _log_clean_odds(sample: Sample) -> Floats:
    """On the scale of the other models' log evidence, which leaves out their priors' constants."""
    rows, log_odds = np.flatnonzero(sample.may_be_clean), np.full(len(sample.centre), -np.inf)
    own = _some(sample, rows)
    misfit = (own.residual + own.centre[:, None]) ** 2 / own.variance + np.log(own.variance)
    constant = np.log(np.diagonal(own.prior_precision, axis1=1, axis2=2)).sum(axis=1) - 2 * np.log(
        own.sd_mean
    )
    log_odds[rows] = np.log(CLEAN_ODDS) - 0.5 * (np.vecdot(own.present, misfit) + constant)
    return log_odds


def _clean(prior_precision: Floats) -> Posterior:
    """One node at zero. A sliver of the prior's variance keeps its covariance invertible."""
    n_groups, n_terms, _ = prior_precision.shape
    ones, covariance = np.ones((n_groups, 1)), 1e-14 * np.linalg.inv(prior_precision)[:, None]
    return Posterior(ones[..., None], 0 * ones, ones, np.zeros((n_groups, 1, n_terms)), covariance)


def _screen(sample: Sample, fitted: Fitted) -> Floats:
    """How far score tests on the normal fit's residuals admit `student_t` and `inflated`. A model that shows
    no sign here would get little weight, and fitting it would cost many times the normal model.
    """
    posterior, present = fitted.fine, sample.present
    mass, count = posterior.mass, present.sum(axis=1)
    coefficients = mass[:, None] @ (posterior.mean - sample.uncentred(np.zeros((1, 1, 1))))
    total = sample.variance + np.vecdot(mass, posterior.bias_sd)[:, None] ** 2
    squared = (sample.residual - dot(sample.design, coefficients)) ** 2 / total
    weighted = present * squared
    size = np.maximum(weighted.sum(axis=1) / count, 1e-300)
    kurtosis = np.vecdot(weighted, squared) / count / np.maximum(size**2, 1e-300)
    heaviness = (kurtosis - 3 * (count - 1) / (count + 1)) * np.sqrt(count / 24)
    share = sample.variance / total
    share -= (np.vecdot(share, present) / count)[:, None]
    slope = np.vecdot(share, weighted) / np.sqrt(2 * np.vecdot(share * present, share) + 1e-12)
    is_bounded = bool(sample.sd_prior and sample.sd_prior.dist == "Uniform")
    bar = np.minimum(count * KURTOSIS_BAR[0], KURTOSIS_BAR[1])
    return np.column_stack(
        [ramp(heaviness / bar, *KURTOSIS_SCREEN), ramp(slope, *INFLATION_SCREEN) * (not is_bounded)]
    )
