"""Pool one metric's experiments: learn how they were run, fit their distribution, and shrink each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from tarelift import tuning
from tarelift.arrays import Bools, Floats, Ints, ramp
from tarelift.bias.moment_estimator import Unbiased
from tarelift.bias.scale import as_modelled
from tarelift.effects.binning import fit_rough_normal
from tarelift.effects.corpus import Corpus
from tarelift.effects.covariates import Covariate
from tarelift.effects.deconvolution import fit_distribution
from tarelift.effects.distribution import EffectDistribution, Quantiles
from tarelift.effects.drawer import chance_of_record, weigh_drawer
from tarelift.effects.early_looks import LookPairs, learn_looks
from tarelift.effects.habits import Habits, find_habits
from tarelift.effects.looks import LookStage
from tarelift.effects.noise import fit_curvature, moderate, student_mixture
from tarelift.effects.reruns import with_repeats
from tarelift.effects.sequential import is_past
from tarelift.effects.shared_error import SharedError
from tarelift.effects.shrinkage import Shrunk, shrink
from tarelift.effects.trends import Placed

# Between the errors of two arms of equal size that share a control.
ARM_CORRELATION = 0.5


@dataclass(frozen=True)
class Record:
    """A metric's experiments as given, or as log ratios where `is_log`.

    A missing `std_error` is 0 and a missing `df` infinite. The errors as `planned` and at the `first` look
    are NaN where missing, as is the look nearest `half` of the information. `test_sd` is the error that the
    significance test assumes, and `sign` is 1 where higher is better and else -1. `experiment` numbers the
    rows, with arms alike.
    `remove_bias` takes a curvature, and factors on the standard errors. `repeats` holds any further runs of
    these ideas, and the row here of each.
    """

    estimate: Floats
    std_error: Floats
    df: Floats
    planned: Floats
    first: Floats
    half_estimate: Floats
    half_std_error: Floats
    is_running: Bools
    test_sd: Floats
    experiment: Ints
    covariates: list[Covariate]
    is_log: bool
    sign: float
    significance_level: float
    remove_bias: Callable[[float, Floats], Unbiased]
    repeats: "tuple[Record, Ints] | None" = None

    @property
    def critical(self) -> float:
        return float(ndtri(1 - self.significance_level / 2))

    @property
    def has_early_look(self) -> Bools:
        """A snapshot that was only repeated after the end is none."""
        has_moved = (self.half_estimate != self.estimate) | (self.half_std_error != self.std_error)
        return np.isfinite(self.half_estimate) & (self.std_error > 0) & has_moved


@dataclass(frozen=True)
class Pooled:
    """Arrays run along the metric's ideas. `corpus` pools the runs of each, and `first_runs` has only one.

    `std_error` and `test_sd` are on the corpus's scale. `stands_for` is the number of experiments run for
    each one recorded. `inflation` is as in `Unbiased`.
    """

    record: Record
    corpus: Corpus
    first_runs: Corpus
    std_error: Floats
    test_sd: Floats
    inflation: Floats
    habits: Habits
    stands_for: Floats
    shared: SharedError
    distribution: EffectDistribution
    quantiles: Quantiles
    shrunk: Shrunk

    @property
    def curvature(self) -> float:
        return self.distribution.curvature

    @cached_property
    def placed(self) -> Placed:
        return self.distribution.trends.place(self.corpus.planned, self.corpus.covariates)

    @cached_property
    def trend_doubts(self) -> list[tuple[bool, Floats, Ints]]:
        """For each trend, whether it is in the offset, its deviations, and each experiment's row of them."""
        trends = self.distribution.trends
        designs = zip(trends.trends, trends.designs(self.corpus.planned, self.corpus.covariates), strict=True)
        # A doubt about planned errors that were only inferred acts as one about the size of all effects.
        record, n = self.record, len(self.std_error)
        inferred = np.log(self.std_error / self.corpus.planned) * np.isnan(
            np.fmin(record.planned, record.first)
        )
        is_significant = is_past(np.abs(self.habits.z), record.critical)
        sd = (
            tuning.STOPPED_SIZE_DOUBT
            * (inferred @ is_significant)
            / (1 + is_significant.sum())
            / np.sqrt(n + 100)
        )
        size = False, np.full((1, 1), sd), np.zeros(n, dtype=np.int64)
        return [size, *((trend.is_offset, trend.deviations(basis), rows) for trend, (basis, rows) in designs)]


def pool(record: Record, is_launched: Bools, method: str, level: float, without: str = "") -> Pooled:
    """`without` is what to leave out: `reruns`, `early_stopping`, or the finding's code of a correction to
    the errors. Then only launches are shrunk."""
    independence, has_error = independence_of(record.experiment), record.std_error > 0
    curvature = 0 if without == "errors_grow_with_lift" else curvature_of(record, has_error)
    corpus, unbiased, std_error, test_sd = as_corpus(record, curvature, without)

    spread = fit_rough_normal(corpus.estimate, corpus.noise).spread
    precision = 1 / (spread**2 + corpus.noise**2 + unbiased.group_variance)
    shared = SharedError.of(unbiased.group, unbiased.group_variance, precision, unbiased.common_variance)
    noise = np.sqrt(corpus.noise**2 + shared.noise_variance)
    # Doubts about different groups' noise are independent, so they partly cancel in the corpus.
    doubt = np.bincount(shared.group, precision**2 * unbiased.noise_variance_sd) / (precision @ precision)

    z = record.sign * record.estimate / np.where(has_error, record.std_error, noise)
    habits = find_habits(z, std_error, record.planned, record.first, record.critical, independence)
    planned = std_error if without == "early_stopping" else habits.planned
    corpus = replace(
        corpus,
        noise=noise,
        planned=planned,
        shift_sd=shared.shift_variance**0.5,
        noise_variance_sd=float(np.linalg.norm(doubt)),
        independence=independence,
        stopping_chance=ramp(habits.stopping_chance, *tuning.STOPPING_RAMP) * (without != "early_stopping"),
    )
    bias = as_modelled(record.estimate, std_error, curvature)[0] - corpus.estimate
    drawer = weigh_drawer(corpus, habits, bias, planned / std_error, record.sign)
    # How tests are run shows in the first runs, since a result decides whether there is another.
    first_runs = replace(corpus, drawer=drawer)
    corpus = pool_repeats(first_runs, record, curvature, corpus.shift_sd, without)
    distribution, quantiles = fit_distribution(corpus, method, level)
    shift_variance = shared.posterior_variance(spread**2 / (spread**2 + noise**2))
    rows = is_launched if without else slice(None)
    bars = (record.critical * test_sd * (corpus.noise / noise))[rows], shift_variance[rows]
    shrunk = shrink(distribution, corpus.take(rows), *bars, record.sign, level, is_launched[rows])
    recorded = chance_of_record(habits, drawer.recorded[1, :: int(record.sign)][:2] if drawer else np.ones(2))
    given, distribution = (
        (record, corpus, first_runs, std_error, test_sd, unbiased.inflation),
        replace(distribution, curvature=curvature or float(record.is_log)),
    )
    if not without and record.has_early_look.any():
        pairs = pair_looks(record, curvature, replace(first_runs, noise=unbiased.noise), unbiased, std_error)
        # A test that stopped because it was significant rose since its early look by luck alone.
        weight = 1 - corpus.stopping_chance * is_past(np.abs(z), record.critical)
        distribution = replace(
            distribution, looks=learn_looks(distribution, pairs, weight[record.has_early_look])
        )
    return Pooled(*given, habits, 1 / recorded, shared, distribution, quantiles, shrunk)


def independence_of(experiment: Ints) -> float:
    """The effective share of the rows, as an experiment's arms share a control."""
    _, place, arms = np.unique(experiment, return_inverse=True, return_counts=True)
    return float(np.mean(1 / (1 + (arms[place] - 1) * ARM_CORRELATION)))


def curvature_of(record: Record, is_used: Bools) -> float:
    """What those rows show beyond the record's own scale."""
    if record.is_log or not (rows := is_used & (record.std_error > 0)).any():
        return 0.0
    return fit_curvature(
        record.estimate[rows], record.std_error[rows], independence_of(record.experiment[rows])
    )


def pair_looks(
    record: Record, curvature: float, corpus: Corpus, unbiased: Unbiased, std_error: Floats
) -> LookPairs:
    """Along the rows that have an early look, with the last one's bias. The rest are from `as_corpus`."""
    rows, curvature = record.has_early_look, 0 if record.is_log else curvature
    early, early_error = as_modelled(record.half_estimate[rows], record.half_std_error[rows], curvature)
    last, last_error = as_modelled(record.estimate[rows], record.std_error[rows], curvature)
    corpus, sampling = corpus.take(rows), (unbiased.inflation * std_error**2)[rows]
    early_sampling = sampling * (early_error / last_error) ** 2
    stage = LookStage(
        np.maximum(corpus.noise**2 - sampling, 0) + early_sampling, early_sampling, corpus.noise**2
    )
    return LookPairs(corpus, corpus.estimate + (early - last) / unbiased.gain[rows], stage)


def pool_repeats(
    first: Corpus, record: Record, curvature: float, shift_sd: float, without: str = ""
) -> Corpus:
    if not record.repeats or without == "reruns":
        return first
    repeats, idea = record.repeats
    return with_repeats(first, beside_the_fit(repeats, curvature, shift_sd, without)[0], idea)


def beside_the_fit(
    record: Record, curvature: float, shift_sd: float, without: str = ""
) -> tuple[Corpus, Floats, LookStage]:
    corpus, unbiased, std_error, test_sd = as_corpus(record, curvature, without)
    # The part of a group's error that moved the whole distribution is not this estimate's own.
    noise = np.sqrt(corpus.noise**2 + np.maximum(unbiased.group_variance - shift_sd**2, 0))
    planned = np.where(np.isnan(record.planned), std_error, record.planned)
    sampling = np.minimum(unbiased.inflation * std_error**2, noise**2)
    final = noise**2 - sampling + sampling * np.minimum(planned / std_error, 1) ** 2
    return replace(corpus, noise=noise, planned=planned), test_sd, LookStage(noise**2, sampling, final)


def as_corpus(record: Record, curvature: float, without: str = "") -> tuple[Corpus, Unbiased, Floats, Floats]:
    """With no shared error yet. The last two are `std_error` and `test_sd` on the corpus's scale."""
    straight = as_modelled(record.estimate, record.std_error, curvature)[1]
    std_error, df = moderate(straight, record.df + (np.inf if without == "noisy_std_errors" else 0))
    unbiased = record.remove_bias(curvature, std_error / np.where(straight > 0, straight, np.inf))
    std_error = np.where(std_error > 0, std_error, unbiased.noise)
    kept = slice(1 if without == "wild_errors" else None)
    wild, chance = unbiased.stretch[:, kept, None], unbiased.chance[:, kept, None]
    noisy, noisy_chance = student_mixture(df, np.minimum(std_error / unbiased.noise, 1) ** 2)
    corpus = Corpus(
        unbiased.estimate,
        unbiased.noise,
        std_error,
        (wild * noisy[:, None]).reshape(len(df), -1),
        (chance / chance.sum(axis=1, keepdims=True) * noisy_chance[:, None]).reshape(len(df), -1),
        np.repeat(unbiased.wild_doubt * (np.arange(wild.shape[1]) > 0), noisy.shape[1]),
        record.covariates,
    )
    return corpus, unbiased, std_error, as_modelled(record.estimate, record.test_sd, curvature)[1]
