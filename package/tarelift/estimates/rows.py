"""From a table as the user has it to rows of estimates, for the SQL models to check."""

from collections.abc import Mapping

import ibis
import ibis.expr.datatypes as dt

from tarelift import schema
from tarelift.errors import InputError
from tarelift.estimates.arms import from_arms
from tarelift.estimates.controls import beside_controls
from tarelift.estimates.faults import Fault, first_fault, not_a_number
from tarelift.estimates.formulas import Effect, Steps
from tarelift.estimates.shapes import RowEffect, Shape
from tarelift.estimates.stated import from_stated
from tarelift.estimates.typed_columns import Typed, read_columns
from tarelift.io.cells import CellReader, builtin
from tarelift.schema import EXPERIMENTS, PLACEBOS
from tarelift.settings import Settings

# One layout for both inputs. `problem`, `fix` and `severity` give the first fault found in reading a row.
# A row with `is_control` served the other arms of its experiment, and has no estimate of its own.
# `n_rows` is for the rows that account for a panel or for unit rows: each stands for that many.
# `unread_labels` holds the words in the columns that were not read, where rows may be snapshots.
ROW_TYPES = {
    "input": dt.string,
    "source": dt.string,
    "row_id": dt.int64,
    "line": dt.int64,
    **ibis.Schema.from_pyarrow(EXPERIMENTS),
    **ibis.Schema.from_pyarrow(PLACEBOS),
    "n_rows": dt.int64,
    "snapshot": dt.float64,
    "is_control": dt.boolean,
    "problem": dt.string,
    "fix": dt.string,
    "severity": dt.string,
    "unread_is_launched": dt.boolean,
    "unread_labels": dt.Array(dt.Struct({"header": dt.string, "cell": dt.string})),
    "row_as_given": dt.string,
    "design_details": dt.string,
}
_FLAG_FIX = "Write true or false, yes or no, or 1 or 0."
# An estimate is sound without these, and dropping it would thin the corpus for the sake of a total.
_DISPENSABLE = {
    "date": "The row was used without a date. Write it as 2024-01-31.",
    "is_launched": f"The row was used with its launch unknown. {_FLAG_FIX}",
    "planned_std_error": "The row was used without it. Give a positive number, in the unit of std_error.",
    "planned_share": "The row was used without it. Give a share between 0 and 1, such as 0.5 or 50%.",
    "reach": "The row was used as if it reached everyone. Give a share between 0 and 1, such as 0.5 or 50%.",
}


def to_rows(
    table: ibis.Table,
    role: str,
    source: str,
    settings: Settings,
    metric: str = schema.DEFAULT_METRIC,
    has_problems: bool = False,
) -> ibis.Table:
    """`source` names the files or the relation, and `metric` fills the experiments' column if it is absent.

    With `has_problems`, the table brings a `problem` and a `fix` of its own.
    """
    if settings.estimates_are != "effects" and settings.effect_scale == "difference":
        raise InputError(
            f"{settings.estimates_are.title()} give no difference. Unset `tarelift_effect_scale`."
        )
    cells = CellReader(table, settings, f"the {role}" + f" ({source})" * (source != role))
    carried = {"given_problem": table.problem, "given_fix": table.fix} if has_problems else {}
    carried |= {name: table[name] for name in ("design_details",) if name in table}
    typed = read_columns(cells, role, settings, **_origin(cells, source), **carried)
    _require_level(typed, cells.label, settings)
    rows, shape, headers = typed.rows, typed.shape, typed.headers
    if shape.arm_forms:
        # A row that is left out, such as one of totals, has no say in how the others are read.
        is_left_out = ibis.or_(*(fault.applies for fault in _row_faults(rows, role, headers)))
        rows = rows.mutate(is_heeded=~is_left_out.fill_null(False))
    pairing: list[Fault] = []
    if shape.is_per_arm:
        rows, pairing = beside_controls(rows, shape.columns, settings)
        headers = headers | {
            arm + part: f"{headers[part]} of the {arm[:-1]} arm"
            for arm in schema.ARMS
            for part in shape.columns
        }
    steps = Steps(rows)
    estimated = _estimate(steps, shape, headers, settings)
    columns = {name: rows[name] for name in (*ROW_TYPES, *carried) if name in rows}
    columns |= estimated.effect._asdict() | estimated.extras
    columns |= {name: rows[name].nullif(float("nan")) for name in schema.SIZES if name in rows}
    if not shape.is_per_arm:
        columns.pop("is_control", None)
    if covariates := [rows[name] for name in rows.columns if name.startswith("covariate_")]:
        columns["covariates"] = ibis.array(covariates)
    columns |= _identity(rows, role, metric, is_of_arms=shape.is_per_arm or typed.preset is not None)
    faults = [
        *_row_faults(rows, role, headers),
        *typed.faults,
        *pairing,
        *estimated.faults,
        *_cell_faults(rows, headers, settings),
    ]
    judged = first_fault(steps.rows, faults, **columns)
    if has_problems:
        judged = judged.mutate(
            problem=judged.given_problem.fill_null(judged.problem),
            fix=judged.given_fix.fill_null(judged.fix),
            severity=judged.given_problem.isnull().ifelse(judged.severity, "error"),
        )
    return in_row_layout(judged)


def in_row_layout(rows: ibis.Table) -> ibis.Table:
    """The columns of `ROW_TYPES`, with NULL for those that `rows` lacks."""
    return rows.select(
        **{name: (rows[name] if name in rows else ibis.null()).cast(kind) for name, kind in ROW_TYPES.items()}
    )


def _estimate(steps: Steps, shape: Shape, headers: Mapping[str, str], settings: Settings) -> RowEffect:
    """The rows hold numbers under Tarelift's names, NaN where unreadable. `headers` has the user's names."""
    rows = steps.rows
    if not shape.arm_forms:
        return from_stated(steps, shape, headers, settings)
    arms = from_arms(steps, shape, headers, settings)
    if not shape.has_estimate:
        return arms
    # A stated estimate may be on another scale than the arms give, so one metric never takes both.
    stated, by_metric = (
        from_stated(steps, shape, headers, settings),
        rows.metric if "metric" in rows else None,
    )
    is_stated = rows.estimate.count(where=rows.is_heeded).over(group_by=by_metric) > 0
    return RowEffect(
        Effect(*(is_stated.ifelse(*pair) for pair in zip(stated.effect, arms.effect, strict=True))),
        [fault.where(is_stated) for fault in stated.faults]
        + [fault.where(~is_stated) for fault in arms.faults],
        {
            name: is_stated.ifelse(stated.extras.get(name), arms.extras.get(name))
            for name in stated.extras | arms.extras
        },
    )


def _origin(cells: CellReader, source: str) -> dict[str, ibis.Value]:
    table = cells.table
    given = {name: table[name] for name in cells.columns}
    origin = {"source": ibis.literal(source), "row_id": ibis.row_number() + 1}
    if schema.SOURCE in table:
        origin = {"source": table[schema.SOURCE], "row_id": table[schema.ROW], "line": table[schema.LINE]}
        if cells.count(table[schema.REMAINDER] != "")[0]:
            given["(fits no column)"] = table[schema.REMAINDER]
    return {**origin, "row_as_given": builtin("to_json", "string", ibis.struct(given))}


def _require_level(typed: Typed, label: str, settings: Settings) -> None:
    """Stop if intervals are all that gives the errors, and nothing gives their level."""
    rows, forms = typed.rows, typed.shape.errors
    if settings.ci_level or "ci_level" in rows or not forms or not all("ci_" in form[0] for form in forms):
        return
    if any(rows[form[0]].count().to_pyarrow().as_py() for form in forms):
        raise InputError(
            f"The intervals in {label} have no level, and Tarelift never assumes one. "
            "Add a column `ci_level` or set `tarelift_ci_level`, as 0.95 or 95."
        )


def _identity(rows: ibis.Table, role: str, metric: str, is_of_arms: bool) -> dict[str, ibis.Value]:
    """Which input each row belongs to, and the parts of its key that are not columns of the table."""
    columns = {"input": ibis.literal(role)}
    if role == "experiments":
        if "metric" not in rows:
            columns["metric"] = ibis.literal(metric)
        if "is_placebo" in rows:
            columns["input"] = rows.is_placebo.ifelse("placebos", role)
    # Such a placebo is an A/A test's arm, so its daily copies must supersede each other.
    ids = [rows[name] for name in ("placebo_id", "experiment_id") if name in rows]
    if is_of_arms and ids and "variant" in rows:
        arm_id = ibis.coalesce(*ids) + "/" + rows.variant
        columns["placebo_id"] = ibis.ifelse(columns["input"] == "placebos", arm_id, None)
    return columns


def _row_faults(rows: ibis.Table, role: str, headers: dict[str, str]) -> list[Fault]:
    faults = []
    if "remainder" in rows:
        faults.append(
            Fault(
                rows.remainder.notnull(),
                "row does not fit the columns",
                "Give it one cell for each column, quoting any that holds the separator, or mend its JSON.",
            )
        )
    faults.append(Fault(rows.is_total, "row of totals", "Remove it, or rename it if it is a result.", "info"))
    if "is_excluded" in rows:
        flagged = f"excluded by {headers['is_excluded']}"
        faults.append(Fault(rows.is_excluded, flagged, "Clear the flag to use the row.", "info"))
    if "is_placebo" in rows and role == "placebos":
        unflagged = f"not a placebo, by {headers['is_placebo']}"
        faults.append(
            Fault(~rows.is_placebo.fill_null(False), unflagged, "Set the flag to use the row.", "info")
        )
    return faults


def _cell_faults(rows: ibis.Table, headers: dict[str, str], settings: Settings) -> list[Fault]:
    faults = [not_a_number(rows.true_effect, headers["true_effect"])] if "true_effect" in rows else []
    for name in (*schema.FLAGS, "snapshot", "date", "reach", *schema.PLANS):
        if f"unread_{name}" in rows:
            fix = "Write it like the other rows' snapshots." if name == "snapshot" else _FLAG_FIX
            severity = "warning" if name in _DISPENSABLE else "error"
            unreadable = f"{headers[name]} can't be read"
            faults.append(Fault(rows[f"unread_{name}"], unreadable, _DISPENSABLE.get(name, fix), severity))
    for position, name in enumerate(settings.listed_covariates):
        if f"unread_effect_{position}" in rows:
            fix = "The row was used without it. Write it like the other rows' numbers or dates."
            faults.append(Fault(rows[f"unread_effect_{position}"], f"{name} can't be read", fix, "warning"))
    for position, name in enumerate(settings.bias_covariates):
        if f"covariate_{position}" in rows:
            value = rows[f"covariate_{position}"]
            faults.append(
                Fault(
                    value.isinf().fill_null(True),
                    f"covariate {name} is missing or can't be read",
                    "Give it a finite number or a date, as `tarelift_bias_covariates` names it.",
                )
            )
    return faults
