"""The tables that describe the placebos: their bias, its slopes, their checks and their findings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tarelift.arrays import Ints
from tarelift.bias.calibration import coverage, judge
from tarelift.bias.notes import Note, wording
from tarelift.bias.results import BiasFit
from tarelift.bias.scale import as_reported
from tarelift.pipeline.indexing import Estimates
from tarelift.pipeline.selection import Selection
from tarelift.tables.conversion import to_table
from tarelift.tables.findings_table import finding_rows
from tarelift.tables.layouts import SCHEMAS

_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
# By Bonferroni, the chance that a sound group has any placebo called an outlier.
_OUTLIER_CHANCE = 0.01
_CALIBRATION_STATUSES = pa.array(["ok", "no standard errors", "too few placebos to hold one out"])


class Part(NamedTuple):
    selection: Selection
    fit: BiasFit


# Each row's place among all the groups or placebos, and the table's columns but for the group's names.
_Piece = tuple[Ints, dict[str, Any]]


def bias_tables(estimates: Estimates, parts: list[Part]) -> dict[str, pa.Table]:
    builders = {"bias": _bias, "bias_slopes": _slopes, "calibration": _calibration, "placebo_checks": _checks}
    tables = {
        "findings": pa.concat_tables(
            [
                SCHEMAS["findings"].empty_table(),
                *(table for part in parts for table in _findings(estimates, *part)),
            ]
        )
    }
    for name, build in builders.items():
        pieces = [build(estimates, *part) for part in parts]
        table = pa.concat_tables(
            [SCHEMAS[name].empty_table(), *(to_table(columns, SCHEMAS[name]) for _, columns in pieces)]
        )
        if len(pieces) > 1:
            table = table.take(np.argsort(np.concatenate([places for places, _ in pieces]), kind="stable"))
        tables[name] = table
    return tables


def _keyed(estimates: Estimates, groups: Ints, columns: dict[str, Any]) -> _Piece:
    return groups, {
        name: estimates.groups[name].take(groups) for name in ("metric", "placebo_group")
    } | columns


def _bias(estimates: Estimates, selection: Selection, fit: BiasFit) -> _Piece:
    columns: dict[str, Any] = dict(fit.groups)
    for name in ("bias_mean", "bias_mean_lower", "bias_mean_upper", "pooled_effect_mean"):
        columns[name] = as_reported(columns[name], estimates.is_log[selection.group_metric])
    model = fit.name.copy()
    is_paired = fit.has_pairs & fit.is_fitted
    model[is_paired] = np.where(model[is_paired] == "normal", "paired", "paired " + model[is_paired])
    columns |= {
        "n_placebos": np.bincount(selection.placebos.group, minlength=len(selection.groups)),
        "model": model,
        "status": wording(fit.notes),
        "engine": np.array([None, "pymc" if fit.model.is_sampled else "exact"])[fit.is_fitted.astype(int)],
        "divergences": pa.array(columns["divergences"], from_pandas=True),
    }
    return _keyed(estimates, selection.groups, columns)


def _slopes(estimates: Estimates, selection: Selection, fit: BiasFit) -> _Piece:
    group, term = np.nonzero(~np.isnan(fit.slopes["slope"]))
    columns = {name: values[group, term] for name, values in fit.slopes.items()}
    names = np.array([None, *selection.covariates, "true_effect"])
    return _keyed(estimates, selection.groups[group], {"term": names[term], **columns})


def _calibration(estimates: Estimates, selection: Selection, fit: BiasFit) -> _Piece:
    placebos, n_groups = fit.evidence.placebos, len(selection.groups)
    levels = np.union1d(_LEVELS, estimates.settings.interval_level)
    count = np.bincount(placebos.group, minlength=n_groups)
    groups = np.flatnonzero(count)
    raw, held_out = (
        coverage(z, placebos.group, n_groups, levels)[groups].ravel()
        for z in (fit.evidence.z_score, fit.checks["held_out_z"])
    )
    columns = {
        "level": np.tile(levels, len(groups)),
        "n_placebos": np.repeat(count[groups], len(levels)),
        "raw_coverage": raw,
        "held_out_coverage": held_out,
        "status": _CALIBRATION_STATUSES.take(np.where(np.isnan(held_out), 2, np.isnan(raw))),
    }
    return _keyed(estimates, np.repeat(selection.groups[groups], len(levels)), columns)


def _checks(estimates: Estimates, selection: Selection, fit: BiasFit) -> _Piece:
    table, rows, reading = estimates.placebos.table, selection.placebo_rows, fit.evidence.reading
    given = table.select([name for name in SCHEMAS["placebo_checks"].names if name in table.column_names])
    given = given if len(rows) == len(table) else given.take(rows)
    # The appended NaN is what an unused placebo's reading of -1 picks.
    columns: dict[str, Any] = {
        name: np.append(values, np.nan)[reading] for name, values in fit.checks.items()
    }
    columns["influence"] = fit.coefficients[selection.placebos.group, 0] - columns["mean_without"]
    group = selection.placebos.group
    columns["is_outlier"] = columns["held_out_p_value"] * np.bincount(group)[group] < _OUTLIER_CHANCE
    return rows, {**{name: given[name] for name in given.column_names}, **columns, "is_used": reading >= 0}


def _findings(estimates: Estimates, selection: Selection, fit: BiasFit) -> Iterator[pa.Table]:
    """A verdict on each group that serves an experiment, then the notes on groups and on experiments."""
    served = np.flatnonzero(np.bincount(selection.experiments.group))
    verdicts, shift = judge(fit, estimates.settings.interval_level)
    yield finding_rows(verdicts[served], estimates.groups.take(selection.groups[served]), shift[served])
    for notes, table, rows in (
        (fit.notes[served], estimates.groups, selection.groups[served]),
        (fit.evidence.experiment_notes, estimates.experiments.table, selection.experiment_rows),
    ):
        for note in Note(int(np.bitwise_or.reduce(notes))):
            yield finding_rows(str(note.name).lower(), table.take(rows[notes & note > 0]))
