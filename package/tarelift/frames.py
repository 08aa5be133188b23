"""From the data frames that library users hold to the two estimate tables, refusing unusable rows."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarelift.errors import InputError
from tarelift.io.limits import LARGEST
from tarelift.schema import DEFAULT_METRIC, EXPERIMENTS, NAMES, PLACEBOS, header_key
from tarelift.settings import Settings
from tarelift.settings.reading import ReadingSettings

_GROUP = ["metric", "placebo_group"]
_DEFAULTS = {"variant": "treatment", "placebo_group": "all", "true_effect": 0.0}
_OWN_NAMES = {header_key(name): name for name in NAMES}


def estimate_tables(experiments: Any, placebos: Any, settings: Settings) -> tuple[pa.Table, pa.Table]:
    """`placebos` may be None."""
    experiments, given = _as_estimates(experiments, placebos, settings, DEFAULT_METRIC)
    experiments = _checked_experiments(experiments, DEFAULT_METRIC)
    metrics = experiments["metric"].unique().to_pylist()
    if "metric" not in given.column_names and len(metrics) > 1:
        raise InputError(
            "The placebos have no `metric` column, but the experiments have several metrics. Add it."
        )
    placebos = conform(given, PLACEBOS, "placebos", metrics[0])
    if "placebo_group" not in given.column_names and _names_experiments(placebos, experiments):
        raise InputError(
            "The placebos name experiments in `experiment_id`, which only `dbt run` matches by. Give "
            "both tables a `placebo_group`: an experiment's id keeps its placebos apart; one name pools them."
        )
    check_rows(placebos, "placebos", ["metric"])
    _check_missing_errors(experiments, placebos)
    return experiments, placebos


def new_experiments(frame: Any, placebos: pa.Table, settings: Settings, metric: str) -> pa.Table:
    """Further experiments for the placebo table of an earlier fit. `metric` fills an absent column."""
    experiments = _checked_experiments(_as_estimates(frame, None, settings, metric)[0], metric)
    _check_missing_errors(experiments, placebos)
    return experiments


def _checked_experiments(table: pa.Table, metric: str) -> pa.Table:
    if not len(table):
        raise InputError("The experiments have no rows.")
    experiments = conform(table, EXPERIMENTS, "experiments", metric)
    check_rows(experiments, "experiments", ["experiment_id", "metric"])
    keys = experiments.group_by(["experiment_id", "variant", "metric"]).aggregate([([], "count_all")])
    if len(keys) < len(experiments):
        repeated = keys.filter(pc.field("count_all") > 1).drop_columns("count_all").slice(0, 1).to_pylist()[0]
        raise InputError(
            f"The experiments repeat {repeated}. Keep one row for each experiment, variant and metric."
        )
    return experiments


def to_arrow(frame: Any) -> pa.Table:
    """A pandas, Polars, Arrow or Ibis table."""
    if hasattr(frame, "to_pyarrow"):
        return frame.to_pyarrow()
    if hasattr(frame, "select_dtypes"):
        # A spreadsheet's notes or ids come to pandas as numbers mixed with text, which Arrow refuses.
        objects = [name for name, kind in frame.dtypes.items() if kind == "object"]
        mixed = [name for name in objects if str in set(map(type, frame[name]))]
        frame = frame.astype(dict.fromkeys(mixed, "string")) if mixed else frame
    try:
        return pa.table(frame)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a pandas, Polars, Arrow or Ibis table of plain values: {error}") from None


def _as_estimates(
    experiments: Any, placebos: Any, settings: Settings, metric: str
) -> tuple[pa.Table, pa.Table]:
    tables = {"experiments": to_arrow(experiments)}
    if placebos is not None:
        tables["placebos"] = to_arrow(placebos)
    if not all(_is_plain(table, role, settings) for role, table in tables.items()):
        from tarelift.estimates.in_memory import read_frames

        tables = read_frames(tables, settings, metric)
    return tables["experiments"], tables.get("placebos", PLACEBOS.empty_table())


def _is_plain(table: pa.Table, role: str, settings: Settings) -> bool:
    """Whether the table is an estimate table already. If so, Ibis is not even imported."""
    present = set(table.column_names)
    needed = {"estimate", "experiment_id"} if role == "experiments" else {"estimate"}
    if settings.bias_covariates:
        needed.add("covariates")
    has_errors = "std_error" in present and not table["std_error"].null_count
    return (
        needed <= present
        and not (settings.bias_covariates and table["covariates"].null_count)
        and not settings.model_fields_set & ReadingSettings.model_fields.keys()
        and not present & {"is_placebo", "is_excluded"}
        and (has_errors or present <= {*EXPERIMENTS.names, *PLACEBOS.names})
        and all(_OWN_NAMES.get(header_key(name), name) == name for name in present)
    )


def conform(table: pa.Table, layout: pa.Schema, role: str, metric: str) -> pa.Table:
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
        "is marked `is_ratio` but has a lift of -1 or less": pc.and_(
            table["is_ratio"], pc.less_equal(table["estimate"], -1)
        ),
        "needs a finite, positive `std_error`": pc.invert(
            pc.and_(pc.is_finite(std_error), pc.greater(std_error, 0))
        ),
        f"has a value over {LARGEST:g} in size, or a `std_error` under {1 / LARGEST:g}": pc.or_kleene(
            pc.greater(pc.max_element_wise(pc.abs(table["estimate"]), std_error), LARGEST),
            pc.less(std_error, 1 / LARGEST),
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
