"""One metric's experiments as the arrays that pooling takes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled
from tarelift.effects.covariates import Covariate
from tarelift.effects.pooling import Record
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.selection import degrees_of_freedom
from tarelift.tables.conversion import as_numbers, take_rows


def read_ideas(adjustment: Adjustment, metric: int, ideas: Ideas) -> Record:
    """Along the ideas, which are the metric's."""
    record = read_record(adjustment, metric, ideas.first)
    if not len(ideas.repeats):
        return record
    return replace(record, repeats=(read_record(adjustment, metric, ideas.repeats), ideas.repeated))


def read_record(adjustment: Adjustment, metric: int, rows: Ints) -> Record:
    """Along some of the metric's `rows` of the estimate table, which ascend."""
    estimates, settings = adjustment.estimates, adjustment.estimates.metric_settings[metric]
    table, std_error = take_rows(estimates.experiments.table, rows), estimates.experiments.std_error[rows]
    first = as_numbers(table["first_std_error"])
    # Where looks are usually given, a row without an earlier one ended at its first.
    if np.isnan(first).mean() < 0.5:
        first = np.where(np.isnan(first), as_numbers(table["std_error"]), first)
    listed = estimates.settings.listed_covariates
    return Record(
        estimates.experiments.estimate[rows],
        std_error,
        degrees_of_freedom(table),
        as_numbers(table["planned_std_error"]),
        first,
        *_half_look(table, bool(estimates.is_log[metric])),
        estimates.is_running[rows],
        adjustment.columns["test_sd"][rows],
        estimates.experiment[rows],
        [_covariate(table, name, listed) for name in settings.effect_covariates],
        bool(estimates.is_log[metric]),
        estimates.sign[metric],
        settings.significance_level,
        partial(adjustment.unbiased, metric, rows=rows),
    )


def _half_look(table: pa.Table, is_log: bool) -> tuple[Floats, Floats]:
    estimate, std_error = (as_numbers(table[name]) for name in ("half_estimate", "half_std_error"))
    return as_modelled(np.where(is_log & (estimate <= -1), np.nan, estimate), std_error, is_log)


def _covariate(table: pa.Table, name: str, listed: list[str]) -> Covariate:
    """A listed category has levels, a number has values, and a date has both."""
    if name == "date":
        return Covariate(name, as_numbers(table["date"].cast(pa.int32())), is_date=True)
    levels = table["team"]
    if name != "team":
        levels, values = (
            pc.list_element(table[x], listed.index(name)) for x in ("effect_levels", "effect_values")
        )
        if values.null_count < len(values):
            return Covariate(name, as_numbers(values), is_date=levels.null_count < len(levels))
    coded = pc.dictionary_encode(levels.combine_chunks())
    return Covariate(name, coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())
