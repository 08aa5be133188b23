"""The tables that describe the placebos: their bias, its slopes, each one's check and the calibration."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from tarelift.arrays import Ints
from tarelift.bias.notes import wording
from tarelift.bias.results import BiasFit
from tarelift.schema import COUNT, FLAG, NUMBER, TEXT, schema
from tarelift.tables.bias_inputs import Selection
from tarelift.tables.columns import to_table
from tarelift.tables.estimates import Estimates
from tarelift.tables.scale import as_reported

SCHEMAS = {
    "bias": schema(
        (TEXT, "metric placebo_group"),
        (COUNT, "n_placebos"),
        (TEXT, "model status"),
        (NUMBER, "bias_mean bias_mean_lower bias_mean_upper bias_sd bias_sd_lower bias_sd_upper"),
        (NUMBER, "expected_abs_bias inflation tail_dof pooled_effect_mean pooled_effect_sd"),
        (TEXT, "engine"),
        (NUMBER, "r_hat effective_sample_size"),
        (COUNT, "divergences"),
    ),
    "bias_slopes": schema((TEXT, "metric placebo_group term"), (NUMBER, "slope slope_lower slope_upper")),
    "calibration": schema(
        (TEXT, "metric placebo_group"),
        (NUMBER, "level"),
        (COUNT, "n_placebos"),
        (NUMBER, "raw_coverage held_out_coverage"),
        (TEXT, "status"),
    ),
    "placebo_checks": schema(
        (TEXT, "placebo_id metric placebo_group paired_with"),
        (FLAG, "is_used"),
        (NUMBER, "estimate std_error true_effect held_out_z held_out_p_value held_out_log_score influence"),
    ),
}
_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_CALIBRATION_STATUSES = pa.array(["ok", "no standard errors", "too few placebos to hold one out"])


class Part(NamedTuple):
    selection: Selection
    fit: BiasFit


# Each row's place among all the groups or placebos, and the table's columns but for the group's names.
_Piece = tuple[Ints, dict[str, Any]]


def bias_tables(estimates: Estimates, parts: list[Part]) -> dict[str, pa.Table]:
    builders = {"bias": _bias, "bias_slopes": _slopes, "calibration": _calibration, "placebo_checks": _checks}
    tables = {}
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


def _bias(estimates: Estimates, own: Selection, fit: BiasFit) -> _Piece:
    columns: dict[str, Any] = dict(fit.groups)
    for name in ("bias_mean", "bias_mean_lower", "bias_mean_upper", "pooled_effect_mean"):
        columns[name] = as_reported(columns[name], estimates.is_log[own.group_metric])
    model = fit.name.copy()
    is_paired = fit.has_pairs & fit.is_fitted
    model[is_paired] = np.where(model[is_paired] == "normal", "paired", "paired " + model[is_paired])
    columns |= {
        "n_placebos": np.bincount(own.placebos.group, minlength=len(own.groups)),
        "model": model,
        "status": wording(fit.notes),
        "engine": np.array([None, "pymc" if fit.model.is_sampled else "exact"])[fit.is_fitted.astype(int)],
        "divergences": pa.array(columns["divergences"], from_pandas=True),
    }
    return _keyed(estimates, own.groups, columns)


def _slopes(estimates: Estimates, own: Selection, fit: BiasFit) -> _Piece:
    group, term = np.nonzero(~np.isnan(fit.slopes["slope"]))
    columns = {name: values[group, term] for name, values in fit.slopes.items()}
    names = np.array([None, *own.covariates, "true_effect"])
    return _keyed(estimates, own.groups[group], {"term": names[term], **columns})


def _calibration(estimates: Estimates, own: Selection, fit: BiasFit) -> _Piece:
    placebos, n_groups = fit.evidence.placebos, len(own.groups)
    levels = np.union1d(_LEVELS, estimates.settings.interval_level)
    limits, count = ndtri((1 + levels) / 2), np.bincount(placebos.group, minlength=n_groups)
    groups = np.flatnonzero(count)

    def coverage(z: np.ndarray) -> np.ndarray:
        """Groups x levels, among the readings that have a score."""
        is_scored = ~np.isnan(z)
        cell = placebos.group[is_scored] * (len(levels) + 1) + np.searchsorted(limits, np.abs(z[is_scored]))
        inside = (
            np.bincount(cell, minlength=n_groups * (len(levels) + 1))
            .reshape(n_groups, -1)[groups]
            .cumsum(axis=1)
        )
        return (inside[:, :-1] / np.where(inside[:, -1:] > 0, inside[:, -1:], np.nan)).ravel()

    raw = coverage(placebos.error / np.where(placebos.std_error > 0, placebos.std_error, np.nan))
    held_out = coverage(fit.checks["held_out_z"])
    columns = {
        "level": np.tile(levels, len(groups)),
        "n_placebos": np.repeat(count[groups], len(levels)),
        "raw_coverage": raw,
        "held_out_coverage": held_out,
        "status": _CALIBRATION_STATUSES.take(np.where(np.isnan(held_out), 2, np.isnan(raw))),
    }
    return _keyed(estimates, np.repeat(own.groups[groups], len(levels)), columns)


def _checks(estimates: Estimates, own: Selection, fit: BiasFit) -> _Piece:
    table, rows, reading = estimates.placebos.table, own.placebo_rows, fit.evidence.reading
    given = table.select([name for name in SCHEMAS["placebo_checks"].names if name in table.column_names])
    given = given if len(rows) == len(table) else given.take(rows)
    # The appended NaN is what an unused placebo's reading of -1 picks.
    columns: dict[str, Any] = {
        name: np.append(values, np.nan)[reading] for name, values in fit.checks.items()
    }
    columns["influence"] = fit.coefficients[own.placebos.group, 0] - columns["mean_without"]
    return rows, {**{name: given[name] for name in given.column_names}, **columns, "is_used": reading >= 0}
