"""How effects differ with their planned standard error and their covariates.

An effect is pivot + ratio * (u + offset - pivot), with one distribution for u. The log ratio and the offset
are each linear in the terms. Each term's coefficients are normal with an unknown spread, which may be zero,
so groups are pooled as far as they are alike (Gelman 2006). The pivot is zero unless effects lie far from it.

Here u is a skewed scale mixture of normals, which is quick to fit and which no single effect can sway. The
likelihood is taken as quadratic about each step, and the spreads are averaged over under it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tarelift import tuning
from tarelift.arrays import Floats, Ints, blocks, normal_pdf, ramp, softmax
from tarelift.effects.binning import fit_rough_normal
from tarelift.effects.corpus import Corpus
from tarelift.effects.covariates import Covariate, Term

_VARIANCES = np.array([0.04, 0.35, 1.3, 6, 60])[:, None]
_LOG_WEIGHTS = np.log([0.2, 0.35, 0.35, 0.09, 0.01])
_SKEW = np.minimum(np.sqrt(_VARIANCES), 2) - 0.8
# The mean, skew, log scale and log weights of u, in rough spreads.
_PRIOR_PRECISION = np.array([1e-2, 2, 1, *[0.7] * len(_LOG_WEIGHTS)])
_N_SHAPE = len(_PRIOR_PRECISION)
_DAMPING, _LONGEST_STEP, _RULED_OUT = 0.01, 0.8, 0.03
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

    def designs(self, std_error: Floats, covariates: list[Covariate]) -> list[tuple[Floats, Ints]]:
        """For each trend, a basis and each experiment's row of it."""
        far, named = tuning.FARTHEST_LOG_ERROR, {covariate.name: covariate for covariate in covariates}
        size = np.clip(np.log(std_error / self.typical_error), -far, far)[:, None], np.arange(len(std_error))
        return [(t.term.basis, t.term.rows(named[t.name])) if t.term else size for t in self.trends]

    def place(self, std_error: Floats, covariates: list[Covariate]) -> Placed:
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


def fit_trends(corpus: Corpus, follows_error: bool) -> Trends:
    log_error = np.log(corpus.planned)
    middle, far = np.median(log_error), tuning.FARTHEST_LOG_ERROR
    typical = float(np.exp(np.clip(log_error, middle - far, middle + far).mean()))
    terms: list[tuple[str, Term | None, bool]] = []
    if follows_error and np.ptp(log_error) > 0.01:
        terms.append(("std_error", None, False))
    for covariate in corpus.covariates:
        if term := Term.of(covariate):
            terms += [(covariate.name, term, False), (covariate.name, term, True)]
    if not terms:
        return Trends([], typical)
    rough = fit_rough_normal(corpus.estimate, corpus.noise)
    pivot = rough.centre * max(1 - (4 * rough.spread / (abs(rough.centre) + 1e-99 * rough.spread)) ** 2, 0)
    trends = Trends(
        [Trend(*term, np.empty(0), np.empty(0), 0, np.empty(0)) for term in terms],
        typical,
        rough.spread,
        pivot,
    )
    designs = trends.designs(corpus.planned, corpus.covariates)
    model = _Model(
        corpus.standardised(np.full(len(log_error), rough.spread), pivot / rough.spread), trends, designs
    )
    weight = 1 / (1 + (corpus.noise / rough.spread) ** 2) ** 1.5
    centres = (
        np.bincount(rows % len(basis), weight, len(basis)) @ basis / weight.sum() for basis, rows in designs
    )
    fitted = model.fit((rough.centre - pivot) / rough.spread)
    return replace(
        trends, trends=[replace(t, centre=centre) for t, centre in zip(fitted, centres, strict=True)]
    )


class _Model:
    def __init__(self, corpus: Corpus, trends: Trends, designs: list[tuple[Floats, Ints]]) -> None:
        self._corpus, self._trends, self._designs = corpus, trends.trends, designs
        ends = np.cumsum([_N_SHAPE, *(basis.shape[1] for basis, _ in designs)])
        self._parts, self._size = list(map(slice, ends[:-1], ends[1:])), int(ends[-1])

    def fit(self, centre: float) -> list[Trend]:
        n, shape = len(self._corpus.estimate), slice(_N_SHAPE)
        theta, precision = np.zeros(self._size), np.full(self._size, 1 / 0.3**2)
        theta[0], precision[shape], trends = centre, _PRIOR_PRECISION, self._trends
        precision[0] += self._corpus.drawer.unseen(1) if self._corpus.drawer else 0
        # Few scores understate the information, and full steps would then never settle.
        caution = 1 + 1.5 / (1 + n / 100)
        for turn in range(-_WARM_UP_STEPS, _MAX_STEPS):
            gradient, information = self._evaluate(theta, 1 + n // _WARM_UP_ROWS * (turn < 0), turn >= 0)
            # The weights can trade with the scale almost for free, and would wander in a large corpus.
            information[range(3, _N_SHAPE), range(3, _N_SHAPE)] += _DAMPING * information[2, 2]
            step = np.zeros(self._size)
            if turn >= 0:
                covariance = np.linalg.inv(information + np.diag(precision))
                mean = covariance @ (gradient + information @ theta)
                for index, part in enumerate(self._parts):
                    known = np.linalg.inv(covariance[part, part])
                    message = known - np.diag(precision[part]), known @ mean[part]
                    trends[index], variance = _average_over_spreads(trends[index], *message)
                    step[part] = trends[index].coefficients - theta[part]
                    precision[part] = 2 / (1 / precision[part] + variance)
                step /= max(np.abs(step).max() / _LONGEST_STEP, caution + 0.5 * (turn >= 4))
                gradient = gradient - information @ step
            curvature = information[shape, shape] + np.diag(precision[shape])
            step[shape] = np.linalg.solve(curvature, gradient[shape] - precision[shape] * theta[shape])
            step[shape] /= max(np.abs(step[shape]).max() / _LONGEST_STEP, caution)
            theta += step
            left = max(np.abs(step[_N_SHAPE:]).max(), np.abs(step).max() / 20) * caution**2
            # Once every trend is ruled out, the shape no longer matters.
            if turn >= 0 and (left < _CLOSE_ENOUGH or max(trend.chance for trend in trends) < _RULED_OUT):
                break
        return [
            replace(trend, coefficients=theta[part] * ramp(trend.chance, *tuning.TREND_RAMP))
            for trend, part in zip(trends, self._parts, strict=True)
        ]

    def _evaluate(self, theta: Floats, stride: int, with_trends: bool) -> tuple[Floats, Floats]:
        """The log likelihood's gradient, and its information as the outer product of the scores."""
        size, rows = self._size if with_trends else _N_SHAPE, np.arange(0, len(self._corpus.estimate), stride)
        gradient, information = np.zeros(size), np.zeros((size, size))
        for block in blocks(len(rows), 16):
            some, sums = rows[block], np.zeros((2, len(rows[block])))
            columns = [basis[index[some]].T for basis, index in self._designs] if with_trends else []
            for trend, part, column in zip(self._trends, self._parts, columns, strict=False):
                sums[int(trend.is_offset)] += theta[part] @ column
            by_shape, *by_sum = _scores(self._corpus.take(some), theta[:_N_SHAPE], np.exp(sums[0]), sums[1])
            by_trend = (
                column * by_sum[t.is_offset] for t, column in zip(self._trends, columns, strict=False)
            )
            scores = np.vstack([by_shape, *by_trend])
            gradient += scores.sum(axis=1)
            information += scores @ scores.T
        return gradient * self._corpus.independence, information * self._corpus.independence


def _scores(corpus: Corpus, shape: Floats, ratio: Floats, offset: Floats) -> tuple[Floats, Floats, Floats]:
    """Each estimate's scores for the shape's parameters, its log ratio and its offset."""
    weight = softmax(_LOG_WEIGHTS + shape[3:])[:, None]
    mean = ratio * (shape[0] + offset + shape[1] * _SKEW)
    spread = _VARIANCES * (ratio * np.exp(shape[2])) ** 2
    # Noise components x components of u x experiments.
    stretch, chance = corpus.stretch.T[:, None], corpus.chance.T[:, None] * weight
    precision = 1 / (spread + corpus.noise**2 * stretch)
    pull = (corpus.estimate - mean) * precision
    share = chance * np.sqrt(precision) * np.exp(-0.5 * np.minimum(pull * (corpus.estimate - mean), 200))
    # A trace of Cauchy takes any estimate that no component could have given.
    width = np.sqrt(ratio**2 + corpus.noise**2)
    share /= share.sum(axis=(0, 1)) + 1e-4 * width / (9 * width**2 + (corpus.estimate - mean[1]) ** 2)
    by_mean, by_variance = share * pull, share * (pull**2 - precision) / 2
    by_weight = share.sum(axis=0) - weight * share.sum(axis=(0, 1))
    if drawer := corpus.drawer:
        # Each estimate's density is divided by the chance that its experiment was recorded.
        low, middle, high = np.exp(np.log(drawer.recorded).mean(axis=0))
        inverse = 1 / np.sqrt(spread + drawer.noise**2 * stretch)
        above, below = (mean - drawer.upper) * inverse, (drawer.lower - mean) * inverse
        recorded = chance * (middle + (high - middle) * ndtr(above) + (low - middle) * ndtr(below))
        scaled = chance * inverse / recorded.sum(axis=(0, 1))
        up, down = (high - middle) * scaled * normal_pdf(above), (low - middle) * scaled * normal_pdf(below)
        by_mean -= up - down
        by_variance += (up * above + down * below) * inverse / 2
        by_weight -= recorded.sum(axis=0) / recorded.sum(axis=(0, 1)) - weight
    by_mean = by_mean.sum(axis=0) * ratio
    by_offset, by_skew = by_mean.sum(axis=0), _SKEW[:, 0] @ by_mean
    by_scale = 2 * (by_variance * spread).sum(axis=(0, 1))
    by_ratio = by_scale + (shape[0] + offset) * by_offset + shape[1] * by_skew
    return np.vstack([by_offset, by_skew, by_scale, by_weight]), by_ratio, by_offset


def _average_over_spreads(trend: Trend, information: Floats, pull: Floats) -> tuple[Trend, float]:
    """The posterior of one trend from its quadratic log likelihood, and the mean of its prior variance."""
    prior = tuning.EXPONENT_PRIOR if trend.term is None else tuning.TERM_PRIORS[trend.is_offset]
    chances, means, sds = (np.array(column)[:, None] for column in zip(*prior, strict=True))
    values, vectors = np.linalg.eigh(information)
    # The shape of u is only roughly right, which no number of experiments makes up for.
    trust = 1 / (1 + np.maximum(values, 0) * tuning.TREND_MISFIT**2)
    values, pull, means = np.maximum(values, 0) * trust, pull @ vectors * trust, means * vectors.sum(axis=0)
    variance, gap = sds**2 / (1 + sds**2 * values), pull - values * means
    log_evidence = means * (pull + gap) + variance * gap**2 - np.log1p(sds**2 * values)
    chance = softmax(np.log(chances[:, 0]) + log_evidence.sum(axis=1) / 2)
    each = means + variance * gap
    mean = chance @ each
    covariance = np.diag(chance @ variance + 1e-12) + (each - mean).T * chance @ (each - mean)
    doubt = vectors @ np.linalg.cholesky(covariance)
    found = replace(trend, coefficients=vectors @ mean, doubt=doubt, chance=float(1 - chance[0]))
    return found, float(chance @ (sds**2 + means**2).mean(axis=1))
