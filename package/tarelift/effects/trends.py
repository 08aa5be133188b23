"""How effects differ with their planned standard error and their covariates.

An effect is pivot + ratio * (u + offset - pivot), with one distribution for u. The log ratio and the offset
are each linear in the terms. Each term's coefficients are normal with an unknown spread, which may be zero,
so groups are pooled as far as they are alike (Gelman 2006). The pivot is zero unless effects lie far from it.

Here u is the mixture of `trend_scores`, which is quick to fit and which no single effect can sway. The
likelihood is taken as quadratic about each step, and the spreads are averaged over under it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, Ints, blocks, ramp, softmax
from tarelift.effects.binning import RoughNormal
from tarelift.effects.corpus import Corpus
from tarelift.effects.covariates import Covariate, Term
from tarelift.effects.noise import about_median
from tarelift.effects.trend_scores import N_WEIGHTS, Scorer

# The mean, skew, log scale and log weights of u, in rough spreads.
_PRIOR_PRECISION = np.array([1e-2, 2, 1, *[0.7] * N_WEIGHTS])
_N_SHAPE = len(_PRIOR_PRECISION)
_SHAPE, _NONE = slice(_N_SHAPE), np.zeros(1)
_DAMPING = np.diag([0, 0, 0, *[0.01] * N_WEIGHTS])
_LONGEST_STEP, _RULED_OUT, _BELIEVED = 0.8, 0.03, 0.2
_WARM_UP_ROWS, _WARM_UP_STEPS, _MAX_STEPS, _CLOSE_ENOUGH = 2000, 2, 12, 0.02


@dataclass(frozen=True)
class Trend:
    """One term's part in the log ratio or in the offset. Without a `term` it is the standard error's.

    `chance` is that of any dependence. The columns of `doubt` add up to the coefficients' covariance.
    """

    name: str
    term: Term | None
    is_offset: bool
    coefficients: Floats
    doubt: Floats
    chance: float
    centre: Floats

    def deviations(self, basis: Floats) -> Floats:
        """By row of the basis, independent parts of the doubt. What all experiments share belongs to u."""
        return (basis - self.centre) @ self.doubt


class Placed(NamedTuple):
    """Experiments' effects are `ratio * (u + offset)`."""

    ratio: Floats
    offset: Floats


@dataclass(frozen=True)
class Trends:
    """Offsets are in `unit`s until they are placed."""

    trends: list[Trend]
    typical_error: float
    unit: float = 1.0
    pivot: float = 0.0

    @property
    def exponent(self) -> float:
        return sum(float(trend.coefficients[0]) for trend in self.trends if trend.term is None)

    @property
    def is_flat(self) -> bool:
        return not any(trend.coefficients.any() for trend in self.trends)

    def designs(self, std_error: Floats, covariates: list[Covariate]) -> list[tuple[Floats, Ints]]:
        """For each trend, a basis and each experiment's row of it."""
        far, named = tuning.FARTHEST_LOG_ERROR, {covariate.name: covariate for covariate in covariates}
        size = np.clip(np.log(std_error / self.typical_error), -far, far)[:, None], np.arange(len(std_error))
        return [(t.term.basis, t.term.rows(named[t.name])) if t.term else size for t in self.trends]

    def place(self, std_error: Floats, covariates: list[Covariate]) -> Placed:
        if self.is_flat:
            return Placed(np.ones(len(std_error)), np.zeros(len(std_error)))
        log_ratio, offset = sums = np.zeros((2, len(std_error)))
        for trend, (basis, rows) in zip(self.trends, self.designs(std_error, covariates), strict=True):
            sums[int(trend.is_offset)] += (basis @ trend.coefficients)[rows]
        return Placed(np.exp(log_ratio), self.unit * offset + self.pivot * np.expm1(-log_ratio))

    def variances(self, std_error: Floats, covariates: list[Covariate]) -> Floats:
        """Of each experiment's log ratio, and of its offset in `unit`s."""
        sums = np.zeros((2, len(std_error)))
        for trend, (basis, rows) in zip(self.trends, self.designs(std_error, covariates), strict=True):
            sums[int(trend.is_offset)] += np.sum(trend.deviations(basis) ** 2, axis=1)[rows]
        return sums


def fit_trends(corpus: Corpus, rough: RoughNormal, follows_error: bool) -> Trends:
    log_error, middle = about_median(np.log(corpus.planned))
    typical = float(np.exp(middle + log_error.mean()))
    terms: list[tuple[str, Term | None, bool]] = []
    if follows_error and np.ptp(log_error) > 0.01:
        terms.append(("std_error", None, False))
    for covariate in corpus.covariates:
        if term := Term.of(covariate):
            terms += [(covariate.name, term, False), (covariate.name, term, True)]
    if not terms:
        return Trends([], typical)
    pivot = rough.centre * max(1 - (4 * rough.spread / (abs(rough.centre) + 1e-99 * rough.spread)) ** 2, 0)
    trends = Trends(
        [Trend(*term, np.empty(0), np.empty(0), 0, np.empty(0)) for term in terms],
        typical,
        rough.spread,
        pivot,
    )
    designs = trends.designs(corpus.planned, corpus.covariates)
    corpus = corpus.standardised(rough.spread, pivot / rough.spread)
    model, weight = _Model(corpus, trends, designs), 1 / (1 + corpus.noise**2)
    weight *= np.sqrt(weight)
    centres = (np.bincount(rows, weight, len(basis)) @ basis / weight.sum() for basis, rows in designs)
    fitted = model.fit((rough.centre - pivot) / rough.spread)
    return replace(
        trends, trends=[replace(t, centre=centre) for t, centre in zip(fitted, centres, strict=True)]
    )


class _Model:
    def __init__(self, corpus: Corpus, trends: Trends, designs: list[tuple[Floats, Ints]]) -> None:
        self._corpus, self._trends, self._designs = corpus, trends.trends, designs
        ends = np.cumsum([_N_SHAPE, *(basis.shape[1] for basis, _ in designs)]).tolist()
        self._parts, self._size = list(map(slice, ends[:-1], ends[1:])), ends[-1]
        self._blocks = [(rows, Scorer.of(corpus.take(rows))) for rows in blocks(len(corpus.estimate), 8)]

    def fit(self, centre: float) -> list[Trend]:
        corpus, n, trends = self._corpus, len(self._corpus.estimate), self._trends
        theta, precision = np.zeros(self._size), np.full(self._size, 1 / 0.3**2)
        theta[0], precision[_SHAPE] = centre, _PRIOR_PRECISION
        precision[0] += corpus.drawer.unseen(1) if corpus.drawer else 0
        # Few scores understate the information, and full steps would then never settle.
        caution = 1 + 1.5 / (1 + n / 100)
        self._warm_up(theta, precision, caution)
        pace, last = 1 / caution, None
        for _ in range(_MAX_STEPS):
            gradient, information = self._summed(self._scores(theta, *block) for block in self._blocks)
            covariance = np.linalg.inv(information + np.diag(precision))
            mean, step = covariance @ (gradient + information @ theta), np.zeros(self._size)
            for index, part in enumerate(self._parts):
                known = np.linalg.inv(covariance[part, part])
                message = known - np.diag(precision[part]), known @ mean[part]
                trends[index], variance = _average_over_spreads(trends[index], *message)
                step[part] = trends[index].coefficients - theta[part]
                precision[part] = 2 / (1 / precision[part] + variance)
            step /= max(np.abs(step).max() * pace / _LONGEST_STEP, 1)
            step[_SHAPE] = _shape_step(gradient - information @ step, information, theta, precision)
            step[_SHAPE] /= max(np.abs(step[_SHAPE]).max() * pace / _LONGEST_STEP, 1)
            if last is not None:
                # Aitken's relaxation shortens steps that swing to and fro, and lengthens ones that creep.
                pull = information @ (change := last - step) + precision * change
                pace = min(max(pace * float(pull @ last / (pull @ change + 1e-300)), pace / 3), 1.0)
            theta, last = theta + pace * step, step
            left = max(np.abs(step[_N_SHAPE:]).max(), np.abs(step).max() / 20) * pace * caution**2
            # The less a trend is believed the less its size matters, and once all are ruled out nothing does.
            if left * ramp(max(trend.chance for trend in trends), _RULED_OUT, _BELIEVED) < _CLOSE_ENOUGH:
                break
        return [
            replace(trend, coefficients=theta[part] * ramp(trend.chance, *tuning.TREND_RAMP))
            for trend, part in zip(trends, self._parts, strict=True)
        ]

    def _warm_up(self, theta: Floats, precision: Floats, caution: float) -> None:
        """Moves the shape's part of `theta` alone, on a sample."""
        stride = 1 + len(self._corpus.estimate) // _WARM_UP_ROWS
        some = Scorer.of(self._corpus.take(slice(None, None, stride))) if stride > 1 else self._blocks[0][1]
        for _ in range(_WARM_UP_STEPS):
            gradient, information = self._summed([some.scores(theta[_SHAPE], _NONE, _NONE)[0]])
            step = _shape_step(gradient, information, theta, precision)
            theta[_SHAPE] += step / max(np.abs(step).max() / _LONGEST_STEP, caution)

    def _scores(self, theta: Floats, rows: slice, scorer: Scorer) -> Floats:
        """Parameters x those experiments."""
        scores, sums = np.empty((self._size, len(scorer.estimate))), [_NONE, _NONE]
        for trend, part, (basis, index) in zip(self._trends, self._parts, self._designs, strict=True):
            basis.T.take(index[rows], axis=1, out=scores[part], mode="clip")
            sums[trend.is_offset] = sums[trend.is_offset] + theta[part] @ scores[part]
        scores[_SHAPE], *by_sum = scorer.scores(theta[_SHAPE], *sums)
        for trend, part in zip(self._trends, self._parts, strict=True):
            scores[part] *= by_sum[trend.is_offset]
        return scores

    def _summed(self, parts: Iterable[Floats]) -> tuple[Floats, Floats]:
        """The log likelihood's gradient, and its information as the outer product of the scores."""
        gradient: Any = 0
        information: Any = 0
        for scores in parts:
            scores = scores.astype(float, copy=False)
            gradient, information = gradient + scores.sum(axis=1), information + scores @ scores.T
        # The weights can trade with the scale almost for free, and would wander in a large corpus.
        information[_SHAPE, _SHAPE] += information[2, 2] * _DAMPING
        return gradient * self._corpus.independence, information * self._corpus.independence


def _shape_step(gradient: Floats, information: Floats, theta: Floats, precision: Floats) -> Floats:
    curvature = information[_SHAPE, _SHAPE] + np.diag(precision[_SHAPE])
    return np.linalg.solve(curvature, gradient[_SHAPE] - precision[_SHAPE] * theta[_SHAPE])


@cache
def _prior(mixture: tuple[tuple[float, float, float], ...]) -> tuple[Floats, Floats, Floats]:
    """The log chances, and columns of the means and the variances."""
    chances, means, sds = np.array(mixture).T
    return np.log(chances), means[:, None], sds[:, None] ** 2


def _average_over_spreads(trend: Trend, information: Floats, pull: Floats) -> tuple[Trend, float]:
    """The posterior of one trend from its quadratic log likelihood, and the mean of its prior variance."""
    prior = tuning.EXPONENT_PRIOR if trend.term is None else tuning.TERM_PRIORS[trend.is_offset]
    log_chances, means, variances = _prior(prior)
    values, vectors = np.linalg.eigh(information)
    # The shape of u is only roughly right, which no number of experiments makes up for.
    values = np.maximum(values, 0)
    trust = 1 / (1 + values * tuning.TREND_MISFIT**2)
    values, pull, turned = values * trust, pull @ vectors * trust, means * vectors.sum(axis=0)
    gain, gap = 1 + variances * values, pull - values * turned
    variance = variances / gain
    log_evidence = turned * (pull + gap) + variance * gap**2 - np.log(gain)
    chance = softmax(log_chances + log_evidence.sum(axis=1) / 2)
    each = turned + variance * gap
    mean = chance @ each
    covariance = np.diag(chance @ variance + 1e-12) + (each - mean).T * chance @ (each - mean)
    doubt = vectors @ np.linalg.cholesky(covariance)
    found = replace(trend, coefficients=vectors @ mean, doubt=doubt, chance=float(1 - chance[0]))
    return found, float(chance @ (variances + means**2)[:, 0])
