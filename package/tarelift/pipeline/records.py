"""One metric's experiments as the arrays that pooling takes."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats
from tarelift.effects.covariates import Covariate
from tarelift.effects.pooling import Record
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.selection import degrees_of_freedom


def read_record(adjustment: Adjustment, metric: int) -> Record:
    estimates = adjustment.estimates
    rows, settings = estimates.rows_of(metric), estimates.metric_settings[metric]
    table, std_error = estimates.experiments.table[rows], estimates.experiments.std_error[rows]
    first = _numbers(table["first_std_error"])
    # Where looks are usually given, a row without an earlier one ended at its first.
    if np.isnan(first).mean() < 0.5:
        first = np.where(np.isnan(first), _numbers(table["std_error"]), first)
    listed = estimates.settings.listed_covariates
    return Record(
        estimates.experiments.estimate[rows],
        std_error,
        degrees_of_freedom(table),
        _numbers(table["planned_std_error"]),
        first,
        adjustment.columns["test_sd"][rows],
        estimates.experiment[rows],
        [_covariate(table, name, listed) for name in settings.effect_covariates],
        bool(estimates.is_log[metric]),
        estimates.sign[metric],
        settings.significance_level,
        partial(adjustment.unbiased, metric),
    )


def _numbers(column: pa.ChunkedArray) -> Floats:
    return column.cast(pa.float64()).fill_null(np.nan).to_numpy()


def _covariate(table: pa.Table, name: str, listed: list[str]) -> Covariate:
    """A listed category has levels, a number has values, and a date has both."""
    if name == "date":
        return Covariate(name, _numbers(table["date"].cast(pa.int32())), is_date=True)
    levels = table["team"]
    if name != "team":
        levels, values = (
            pc.list_element(table[x], listed.index(name)) for x in ("effect_levels", "effect_values")
        )
        if values.null_count < len(values):
            return Covariate(name, _numbers(values), is_date=levels.null_count < len(levels))
    coded = pc.dictionary_encode(levels.combine_chunks())
    return Covariate(name, coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())
