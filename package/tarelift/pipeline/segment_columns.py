"""The table of segments, each shrunk towards its experiment's posterior."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled, as_reported, reported_moments
from tarelift.effects.segments import Segments, shrink_segments
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.effect_columns import best_guess
from tarelift.pipeline.segment_rows import KEY
from tarelift.pipeline.selection import degrees_of_freedom
from tarelift.schema import SIZES
from tarelift.tables.conversion import as_numbers, to_table
from tarelift.tables.layouts import SCHEMAS

_PARTS = ("mean", "sd", "lower", "upper")
_STATUSES = "ok", "no standard error given", "not shrunk: a lift of -1 or less has no log ratio"


def segments_table(adjustment: Adjustment, effects: pa.Table, metrics: Collection[int]) -> pa.Table:
    """Of these `metrics`. An experiment that `effects` does not shrink stands as it was adjusted."""
    estimates = adjustment.estimates
    table, parent = estimates.segments, estimates.segment_parent
    if not len(table):
        return SCHEMAS["segment_effects"].empty_table()
    whole = np.array([best_guess(effects, part) for part in _PARTS])[:, parent]
    metric = estimates.experiments.metric[parent]
    has_error = table["std_error"].is_valid().to_numpy() & (estimates.experiments.std_error[parent] > 0)
    # The whole experiments alone choose the scale, and a small segment's mean may fall below zero.
    is_off_scale = estimates.is_log[metric] & (as_numbers(table["estimate"]) <= -1)
    status = np.select([~has_error, is_off_scale], [1, 2])
    usable, shrunk = np.flatnonzero(status == 0), np.full_like(whole, np.nan)
    for own in np.intersect1d(metric := metric[usable], list(metrics)).tolist():
        rows, is_log = usable[estimates.span(own, metric)], bool(estimates.is_log[own])
        segments = _read(adjustment, own, rows, whole[:, rows])
        mean, sd, lower, upper = shrink_segments(segments, estimates.settings.interval_level)
        shrunk[:, rows] = *reported_moments(mean, sd, is_log), *as_reported((lower, upper), is_log)
    columns = {
        **{name: table[name] for name in (*KEY, "segment")},
        "status": pa.array(_STATUSES).take(status),
        "raw_estimate": table["estimate"],
        "raw_std_error": table["std_error"],
        **{f"shrunk_{name}": values for name, values in zip(_PARTS, shrunk, strict=True)},
        "overall_mean": whole[0],
    }
    return to_table(columns, SCHEMAS["segment_effects"])


def _read(adjustment: Adjustment, metric: int, rows: Ints, posterior: Floats) -> Segments:
    """`rows` are among the segments, and `posterior` has the `_PARTS` of their experiments, as reported."""
    estimates, is_log = adjustment.estimates, bool(adjustment.estimates.is_log[metric])
    table, parent = estimates.segments.take(rows), estimates.segment_parent[rows]
    wholes = estimates.experiments
    estimate, std_error = as_modelled(as_numbers(table["estimate"]), as_numbers(table["std_error"]), is_log)
    unbiased, place = adjustment.unbiased(metric), parent - estimates.rows_of(metric).start
    stretch = np.sqrt(unbiased.inflation[place])
    whole_error = wholes.std_error[parent] * stretch
    # A t tells as much as a normal with this larger variance. One that is the whole stays equal to it.
    is_part = std_error * (1 - 1e-6) > wholes.std_error[parent]
    noisiness = np.sqrt(1 + 2 * is_part / (degrees_of_freedom(as_numbers(table["df"])) + 1))
    # A lift's share is one of the metric, which the arms' sizes don't give.
    share = _units(table) / (np.nan if is_log else _units(wholes.table.select(SIZES).take(parent)))
    mean, sd, lower, upper = posterior
    if is_log:
        sd = np.sqrt(np.log1p((sd / (1 + mean)) ** 2))
        mean, lower, upper = (as_modelled(x, sd, 1)[0] for x in (mean, lower, upper))
        mean = mean - sd**2 / 2
    return Segments(
        estimate - wholes.estimate[parent],
        std_error * stretch * noisiness,
        np.where((share > 0) & (share < 1), share, np.nan),
        pc.index_in(table["segment"], table["segment"].unique()).to_numpy().astype(np.int64),
        estimates.experiment[parent],
        ~(estimates.is_running[parent] | estimates.is_holdout[parent]),
        whole_error,
        np.minimum((whole_error / unbiased.noise[place]) ** 2, 1),
        unbiased.estimate[place],
        *(mean, sd, lower, upper),
    )


def _units(table: pa.Table) -> Floats:
    units = as_numbers(table["control_n"]) + as_numbers(table["treatment_n"])
    return np.where(units > 0, units, np.nan)
