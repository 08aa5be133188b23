"""From the data frames that library users hold to the two estimate tables, refusing unusable rows."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarelift.errors import InputError, suggest
from tarelift.tables.estimates import EXPERIMENTS, PLACEBOS

_GROUP = ["metric", "placebo_group"]
_DEFAULTS = {"variant": "treatment", "placebo_group": "all", "true_effect": 0.0}


def estimate_tables(experiments: Any, placebos: Any) -> tuple[pa.Table, pa.Table]:
    """`placebos` may be None."""
    experiments = conform(experiments, EXPERIMENTS, "experiments", ("experiment_id", "estimate"), "effect")
    if not len(experiments):
        raise InputError("The experiments have no rows.")
    metrics = experiments["metric"].unique().to_pylist()
    given = PLACEBOS.empty_table() if placebos is None else to_arrow(placebos)
    if "metric" not in given.column_names and len(metrics) > 1:
        raise InputError(
            "The placebos have no `metric` column, but the experiments have several metrics. Add it."
        )
    placebos = conform(given, PLACEBOS, "placebos", ("estimate",), metrics[0])
    if "placebo_group" not in given.column_names and _names_experiments(placebos, experiments):
        raise InputError(
            "The placebos name experiments in `experiment_id`, which only `dbt run` matches by. Give "
            "both tables a `placebo_group`: an experiment's id keeps its placebos apart; one name pools them."
        )
    check_rows(experiments, "experiments", ["experiment_id", "metric"])
    check_rows(placebos, "placebos", ["metric"])
    keys = experiments.group_by(["experiment_id", "variant", "metric"]).aggregate([([], "count_all")])
    if len(keys) < len(experiments):
        repeated = keys.filter(pc.field("count_all") > 1).drop_columns("count_all").slice(0, 1).to_pylist()[0]
        raise InputError(
            f"The experiments repeat {repeated}. Keep one row for each experiment, variant and metric."
        )
    _check_missing_errors(experiments, placebos)
    return experiments, placebos


def to_arrow(frame: Any) -> pa.Table:
    """A pandas, Polars, Arrow or Ibis table."""
    return frame.to_pyarrow() if hasattr(frame, "to_pyarrow") else pa.table(frame)


def conform(frame: Any, layout: pa.Schema, role: str, required: tuple[str, ...], metric: str) -> pa.Table:
    table = to_arrow(frame)
    for name in required:
        if name not in table.column_names:
            raise InputError(f"The {role} have no `{name}` column. {suggest(name, table.column_names)}")
    columns = []
    for field in layout:
        if field.name not in table.column_names:
            columns.append(
                pa.repeat(pa.scalar({**_DEFAULTS, "metric": metric}.get(field.name), field.type), len(table))
            )
            continue
        try:
            column = table[field.name].cast(field.type)
        except pa.ArrowException as error:
            raise InputError(f"The {role}' `{field.name}` must be of type {field.type}: {error}") from None
        columns.append(column.fill_null(_DEFAULTS[field.name]) if field.name in _DEFAULTS else column)
    return pa.table(columns, schema=layout)


def check_rows(table: pa.Table, role: str, keys: list[str]) -> None:
    std_error = table["std_error"]
    faults = {
        **{f"has no `{name}`": table[name].is_null() for name in keys},
        "needs a finite `estimate`": pc.invert(pc.is_finite(table["estimate"]).fill_null(False)),
        "needs a finite, positive `std_error`": pc.invert(
            pc.and_(pc.is_finite(std_error), pc.greater(std_error, 0))
        ),
    }
    for fault, is_faulty in faults.items():
        if (row := pc.index(is_faulty, True).as_py()) >= 0:
            raise InputError(
                f"Row {row} of the {role} (counting from 0) {fault}. Correct it or leave it out."
            )


def _names_experiments(placebos: pa.Table, experiments: pa.Table) -> bool:
    named = placebos["experiment_id"].filter(
        pc.is_in(placebos["experiment_id"], experiments["experiment_id"])
    )
    return len(named) > 0 and pc.max(named.value_counts().field("counts")).as_py() >= 3


def _check_missing_errors(experiments: pa.Table, placebos: pa.Table) -> None:
    """Only a group whose placebos all lack a standard error can do without them."""
    known = placebos.group_by(_GROUP).aggregate([("std_error", "count")])
    bare = known.filter(pc.field("std_error_count") == 0)
    for role, table in (("experiments", experiments), ("placebos", placebos)):
        lacking = table.filter(pc.field("std_error").is_null()).select([*_GROUP, "estimate"])
        if len(stray := lacking.join(bare, _GROUP, join_type="left anti")):
            raise InputError(
                f"A row of the {role} has no `std_error`: {stray.slice(0, 1).to_pylist()[0]}. "
                "Give it one or leave it out."
            )
