"""From placebos to independent readings of their group's bias, and from tests to regression rows."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.batches import Rowwise, Tests, group_mean, group_quantile, weighted_mean
from tarelift.bias.noisy_errors import normal_score, steady_errors
from tarelift.bias.notes import Note
from tarelift.bias.overlap import thin_overlaps
from tarelift.tuning import IDLE_PLACEBO, NOISY_PLACEBO, TELLING_Z

# These only word a status.
_UNLIKE_RATIO = 2.0
_FAR_SDS = 4.0


@dataclass(frozen=True)
class ErrorReadings(Rowwise):
    """`error` is the estimate less any known true effect.

    A row of `design` holds 1, the covariates standardised in the group, and the known true effect in
    the group's `effect_unit`. `weight` is below 1 for a placebo that may overlap others, and `relevance` for
    one too noisy to say how large its group's errors are. An experiment's `df` is as given, and a placebo's
    is infinite, because its `std_error` allows for it.
    """

    error: Floats
    std_error: Floats
    group: Ints
    design: Floats
    counts: Floats
    df: Floats
    weight: Floats
    relevance: Floats


@dataclass(frozen=True)
class Evidence:
    """`reading` is each placebo's row in `placebos`, and `partner` each experiment's own; -1 is none.

    `term_unit` (groups x design columns) is what one step of each column is worth, and 0 where the
    group's placebos don't vary in it. `z_score` is each reading's raw normal score, or NaN.
    """

    placebos: ErrorReadings
    experiments: ErrorReadings
    reading: Ints
    partner: Ints
    term_unit: Floats
    is_bare: Bools
    notes: Ints
    experiment_notes: Ints
    z_score: Floats


def gather_evidence(experiments: Tests, placebos: Tests, n_groups: int) -> Evidence:
    """Placebos must be sorted by group."""
    is_telling, weight = _noisiness(placebos, n_groups) < IDLE_PLACEBO, np.zeros(len(placebos.group))
    weight[is_telling], notes = _independent(placebos.take(is_telling), n_groups)
    is_used = weight > 0
    used = placebos.take(is_used)
    is_bare = (np.bincount(used.group, minlength=n_groups) > 0) & ~_any(used, used.std_error > 0, n_groups)
    # Without standard errors a placebo's bias can't be told from its noise, so there is none to share.
    keys, served = (test.pair * n_groups + test.group for test in (used, experiments))
    is_paired = (used.pair >= 0) & ~is_bare[used.group]
    is_paired[is_paired] = np.isin(keys[is_paired], served)
    notes |= _any(used, (used.pair >= 0) & ~is_paired, n_groups) * Note.UNPAIRED_PLACEBOS
    merged, row = _merge_pairs(used, np.where(is_paired, keys, -1))
    reading = np.full(len(is_used), -1)
    reading[is_used] = row

    centre, spread = _standardisation(merged, n_groups)
    effect_unit = np.sqrt(group_mean(merged.group, merged.true_effect**2, n_groups))
    term_unit = np.column_stack([np.ones(n_groups), spread, effect_unit])

    def to_readings(tests: Tests, std_error: Floats) -> ErrorReadings:
        ones, unit = np.ones(len(tests.group)), term_unit[tests.group]
        terms = np.column_stack([ones, tests.covariates - centre[tests.group], tests.true_effect])
        design = np.divide(terms, unit, out=np.zeros_like(terms), where=(unit > 0) & ~np.isnan(terms))
        error, df = tests.estimate - tests.true_effect, np.where(std_error > 0, tests.df, np.inf)
        return ErrorReadings(error, std_error, tests.group, design, tests.counts, df, ones, ones)

    # The spread of placebos without standard errors is the whole error, the experiment's included.
    targets = to_readings(experiments, np.where(is_bare[experiments.group], 0, experiments.std_error))
    raw = to_readings(merged, merged.std_error)
    z_score = normal_score(raw.error / np.where(raw.std_error > 0, raw.std_error, np.nan), raw.df)
    # The square of a precision, so that even its squared error fades as a placebo gets noisier.
    relevance = np.maximum(_noisiness(used, n_groups) / NOISY_PLACEBO, 1) ** -4
    readings = replace(
        raw,
        std_error=steady_errors(raw.error, raw.std_error, raw.df, raw.group),
        df=np.full(len(z_score), np.inf),
        weight=group_mean(row, weight[is_used], len(z_score)),
        relevance=group_mean(row, relevance, len(z_score)),
    )
    partner = _look_up(keys[is_paired], row[is_paired], served)
    unlike = _unlike(experiments.std_error, targets, replace(readings, std_error=raw.std_error), is_bare)
    return Evidence(readings, targets, reading, partner, term_unit, is_bare, notes, unlike, z_score)


def _any(tests: Tests, is_so: Bools, n_groups: int) -> Bools:
    return np.bincount(tests.group[is_so], minlength=n_groups) > 0


def _noisiness(placebos: Tests, n_groups: int) -> Floats:
    """Each standard error over the lower quartile of its group's errors, which noisy placebos can't move.

    What a placebo shows beyond all doubt counts among those errors, for itself.
    """
    error, std_error, group = (
        np.abs(placebos.estimate - placebos.true_effect),
        placebos.std_error,
        placebos.group,
    )
    size, least = np.hypot(error, std_error), np.full(n_groups, np.inf)
    np.minimum.at(least, group, np.where(size > 0, size, np.inf))
    # Most groups have no such placebo, and need no sorting.
    rows = _any(placebos, std_error > NOISY_PLACEBO * least[group], n_groups)[group] & (size > 0)
    scale = np.maximum(group_quantile(group[rows], size[rows], n_groups, 0.25), least)
    return std_error / (scale[group] + np.maximum(error - TELLING_Z * std_error, 0))


def _independent(placebos: Tests, n_groups: int) -> tuple[Floats, Ints]:
    """How far each placebo adds information, and each group's notes."""
    group, count = placebos.group, np.bincount(placebos.group, minlength=n_groups)
    first = (np.cumsum(count) - count)[group]
    differs = (placebos.estimate != placebos.estimate[first]) | (placebos.pair != placebos.pair[first])
    is_copied = (count > 1) & ~_any(placebos, differs, n_groups)
    has_scale = _any(
        placebos, (placebos.estimate != placebos.true_effect) | (placebos.std_error > 0), n_groups
    )
    weight, notes = thin_overlaps(placebos, n_groups)
    weight *= has_scale[group] & (~is_copied[group] | (np.arange(len(group)) == first))
    return weight, np.where(
        has_scale, notes | is_copied * Note.IDENTICAL_PLACEBOS, (count > 0) * Note.PLACEBOS_WITHOUT_SCALE
    )


def _merge_pairs(placebos: Tests, keys: Ints) -> tuple[Tests, Ints]:
    """Placebos that share one bias read it as their precision-weighted mean. Also returns each one's row."""
    rows, paired = np.arange(len(keys)), np.flatnonzero(keys >= 0)
    _, first, pair = np.unique(keys[paired], return_index=True, return_inverse=True)
    if len(first) == len(paired):
        return placebos, rows
    leader = rows.copy()
    leader[paired] = paired[first][pair]
    row = (np.cumsum(leader == rows) - 1)[leader]
    merged, slot = placebos.take(leader == rows), row[paired[first]]
    precision = placebos.std_error[paired] ** -2
    total = np.bincount(pair, precision)
    shared = np.bincount(pair) > 1
    for name in ("estimate", "true_effect"):
        mean = np.bincount(pair, precision * getattr(placebos, name)[paired]) / total
        getattr(merged, name)[slot[shared]] = mean[shared]
    merged.std_error[slot[shared]] = total[shared] ** -0.5
    merged.df[slot] = np.bincount(pair, placebos.df[paired])
    np.add.at(merged.counts, row[leader != rows], placebos.counts[leader != rows])
    return merged, row


def _look_up(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys)
    nearest = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[nearest] == wanted, values[nearest], -1)


def _standardisation(placebos: Tests, n_groups: int) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each covariate among each group's placebos that have it."""
    centre, spread = np.zeros((2, n_groups, placebos.covariates.shape[1]))
    for column, values in enumerate(placebos.covariates.T):
        group, values = placebos.group[~np.isnan(values)], values[~np.isnan(values)]
        centre[:, column] = group_mean(group, values, n_groups)
        spread[:, column] = np.sqrt(group_mean(group, (values - centre[group, column]) ** 2, n_groups))
    return centre, np.where(spread > 1e-12 * np.abs(centre), spread, 0)


def _unlike(std_error: Floats, experiments: ErrorReadings, placebos: ErrorReadings, is_bare: Bools) -> Ints:
    """Notes for experiments that lie both far from their placebos' average and outside their range."""
    n_groups, group = len(is_bare), experiments.group
    scatter = np.sqrt(group_mean(placebos.group, placebos.error**2, n_groups))
    noise = np.where(is_bare[placebos.group], scatter[placebos.group], placebos.std_error)
    typical = np.exp(
        weighted_mean(placebos.group, np.log(np.maximum(noise, 1e-300)), placebos.relevance, n_groups)
    )
    least, most = np.full(n_groups, np.inf), np.zeros(n_groups)
    np.minimum.at(least, placebos.group, noise)
    np.maximum.at(most, placebos.group, noise)
    has_placebos = (most > 0)[group]
    is_quieter = has_placebos & (std_error > np.maximum(_UNLIKE_RATIO * typical, most)[group])
    is_noisier = (
        has_placebos & ~is_bare[group] & (std_error < np.minimum(typical / _UNLIKE_RATIO, least)[group])
    )
    is_far = (np.abs(experiments.design) > _FAR_SDS).any(axis=1)
    return (
        is_quieter * Note.QUIETER_PLACEBOS | is_noisier * Note.NOISIER_PLACEBOS | is_far * Note.EXTRAPOLATED
    )
