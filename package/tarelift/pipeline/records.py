"""One metric's experiments as the arrays that pooling takes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from tarelift.arrays import Ints
from tarelift.bias.scale import as_modelled
from tarelift.effects.covariates import Covariate
from tarelift.effects.pooling import Record
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.indexing import Rows
from tarelift.pipeline.selection import degrees_of_freedom
from tarelift.tables.conversion import as_numbers, is_filled

_NUMBERS = "df", "std_error", "planned_std_error", "first_std_error", "half_estimate", "half_std_error"


def read_ideas(adjustment: Adjustment, metric: int, ideas: Ideas) -> Record:
    """Along the ideas, which are the metric's."""
    record = read_record(adjustment, metric, ideas.first)
    if not len(ideas.repeats):
        return record
    return replace(record, repeats=(read_record(adjustment, metric, ideas.repeats), ideas.repeated))


def read_record(adjustment: Adjustment, metric: int, rows: Ints) -> Record:
    """Along some of the metric's `rows` of the estimate table, which ascend."""
    estimates, settings = adjustment.estimates, adjustment.estimates.metric_settings[metric]
    source, is_log = estimates.experiments, bool(estimates.is_log[metric])
    df, given, planned, first, half_estimate, half_error = (source.numbers(name)[rows] for name in _NUMBERS)
    # Where looks are usually given, a row without an earlier one ended at its first.
    if np.isnan(first).mean() < 0.5:
        first = np.where(np.isnan(first), given, first)
    listed = estimates.settings.listed_covariates
    return Record(
        source.estimate[rows],
        source.std_error[rows],
        degrees_of_freedom(df),
        planned,
        first,
        *as_modelled(np.where(is_log & (half_estimate <= -1), np.nan, half_estimate), half_error, is_log),
        estimates.is_running[rows],
        adjustment.columns["test_sd"][rows],
        estimates.experiment[rows],
        [_covariate(source, rows, name, listed) for name in settings.effect_covariates],
        is_log,
        estimates.sign[metric],
        settings.significance_level,
        partial(adjustment.unbiased, metric, rows=rows),
    )


def _covariate(source: Rows, rows: Ints, name: str, listed: list[str]) -> Covariate:
    """A listed category has levels, a number has values, and a date has both."""
    if name == "date":
        return Covariate(name, source.numbers("date")[rows], is_date=True)
    table = source.table
    if name == "team":
        if not is_filled(table, "team"):
            return Covariate(name, np.full(len(rows), -1), [])
        levels = table["team"].take(rows)
    else:
        levels, values = (
            pc.list_element(table[x].take(rows), listed.index(name))
            for x in ("effect_levels", "effect_values")
        )
        if values.null_count < len(values):
            return Covariate(name, as_numbers(values), is_date=levels.null_count < len(levels))
    coded = pc.dictionary_encode(levels.combine_chunks())
    return Covariate(name, coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())
