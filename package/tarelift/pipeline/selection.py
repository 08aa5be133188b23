"""From the settings and the estimate tables to the model and the arrays that the bias models take."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats, Ints
from tarelift.bias.batches import Tests
from tarelift.bias.model import Model
from tarelift.bias.noisy_errors import LARGE_DF
from tarelift.errors import InputError, suggest
from tarelift.pipeline.indexing import Estimates, Rows
from tarelift.settings import Settings
from tarelift.tables.conversion import as_numbers


@dataclass(frozen=True)
class Selection:
    """Some whole metrics. `groups` and the two sets of rows are their places in the `Estimates`."""

    groups: Ints
    group_metric: Ints
    experiment_rows: Ints
    experiment_metric: Ints
    experiments: Tests
    placebo_rows: Ints
    placebos: Tests
    covariates: tuple[str, ...]


def bias_model(settings: Settings) -> Model:
    priors = settings.priors
    model = Model(
        name=settings.bias_model or ("normal" if any(dict(priors).values()) else "auto"),
        bias_mean=priors.bias_mean,
        bias_sd=priors.bias_sd,
        effect=None if priors.effect and priors.effect.is_flat else priors.effect,
        borrows=settings.bias_borrowing,
        asks_for_pymc=settings.engine == "pymc",
        draws=settings.pymc_draws,
        seed=settings.pymc_seed,
        is_difference=settings.effect_scale == "difference",
    )
    if settings.engine == "exact" and not model.is_exact:
        raise InputError(
            "The setting `engine` is `exact`, but these priors or this `bias_model` need PyMC. "
            "Set `engine` to `auto`."
        )
    return model


def select(estimates: Estimates, metrics: list[int], model: Model, covariates: tuple[str, ...]) -> Selection:
    is_chosen = np.isin(np.arange(len(estimates.metrics)), metrics)
    is_own = is_chosen[estimates.group_metric]
    renumbered, listed = np.cumsum(is_own) - 1, estimates.settings.bias_covariates
    for name in set(covariates) - set(listed):
        raise InputError(
            f"A metric's `bias_covariates` name `{name}`, which the general setting lacks. Add it there. "
            + suggest(name, listed)
        )
    names = estimates.placebos.table["paired_with"].drop_null().unique()

    def to_tests(source: Rows, rows: Ints, pair: str, true_effect: Floats) -> Tests:
        table, empty = source.table, np.empty((len(rows), 0))
        columns = [listed.index(name) for name in covariates]
        return Tests(
            source.estimate[rows],
            source.std_error[rows],
            renumbered[source.group[rows]],
            true_effect[rows],
            pc.index_in(table[pair], names).fill_null(-1).to_numpy()[rows].astype(np.int64),
            as_numbers(table["date"])[rows],
            _matrix(table["covariates"].take(rows), len(listed))[:, columns] if columns else empty,
            _counts(estimates, source, rows) if model.name == "binomial" else empty,
            degrees_of_freedom(source.numbers("df")[rows]),
        )

    experiments, placebos = estimates.experiments, estimates.placebos
    served, placebo_rows = (np.flatnonzero(is_chosen[source.metric]) for source in (experiments, placebos))
    return Selection(
        np.flatnonzero(is_own),
        estimates.group_metric[is_own],
        served,
        experiments.metric[served],
        to_tests(experiments, served, "experiment_id", np.zeros(len(experiments.group))),
        placebo_rows,
        to_tests(placebos, placebo_rows, "paired_with", estimates.true_effect),
        covariates,
    )


def degrees_of_freedom(df: Floats) -> Floats:
    """From that column. Infinite where there are none, or too many to matter."""
    return np.where((df > 0) & (df < LARGE_DF), df, np.inf)


def _matrix(lists: pa.ChunkedArray, width: int) -> Floats:
    """A NULL list or element gives NaN."""
    lists = lists.combine_chunks()
    matrix = np.full((len(lists), width), np.nan)
    is_given = lists.is_valid().to_numpy(zero_copy_only=False)
    if pc.any(pc.not_equal(lists.value_lengths(), width)).as_py():
        raise InputError(f"Each row's `covariates` or `counts` must hold {width} numbers. Correct the list.")
    matrix[is_given] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    return np.where(np.isfinite(matrix), matrix, np.nan)


def _counts(estimates: Estimates, source: Rows, rows: Ints) -> Floats:
    counts, metric = _matrix(source.table["counts"].take(rows), 4), source.metric[rows]
    is_unusable = np.isnan(counts).any(axis=1)
    if estimates.settings.effect_scale == "lift":
        is_unusable |= ~estimates.is_log[metric]
    if is_unusable.any():
        name = estimates.metrics[metric[is_unusable][0]]
        raise InputError(
            f"The binomial model needs every experiment and placebo of `{name}` as counts: "
            "`control_n`, `control_conversions`, `treatment_n` and `treatment_conversions`. "
            "Give those, or choose another `bias_model`."
        )
    return counts
