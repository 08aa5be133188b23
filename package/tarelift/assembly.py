"""Run the dbt project's own checks, snapshots and matching without dbt, in a DuckDB that lives in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import ibis
import jinja2
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.dbt_project import project_folder
from tarelift.errors import InputError
from tarelift.estimates.read import as_given, rows_query
from tarelift.schema import ASSEMBLED, DEFAULT_METRIC, EXPERIMENTS, PLACEBOS
from tarelift.settings import Settings
from tarelift.tables.conversion import is_filled, take_all

# Spelling out each row as it was given costs more than reading it, and only `input_issues` needs that.
_UNSPELT = "select * replace (null::varchar as row_as_given) from ({})"
_OF_DESIGNS = {
    "panel_paths": "panel_paths",
    "panel_totals": "panel_totals",
    "findings": "int_design_findings",
}
_INPUT_ORDER = [("source", "ascending"), ("row_id", "ascending")]


@dataclass(frozen=True)
class Assembled:
    """`tables` follows `ASSEMBLED`. `rows` are the inputs as read, and `notices` tell of doubtful ones."""

    tables: dict[str, pa.Table]
    rows: pa.Table
    notices: list[str]


def assemble(inputs: Mapping[str, Any], settings: Settings, set_aside: bool) -> Assembled:
    """`inputs` has a data frame or paths for the experiments and the placebos, and the ledger of each design
    that has been run. An unusable row raises, unless `set_aside`."""
    with duckdb.connect() as session:
        given = _read(session, inputs, settings, DEFAULT_METRIC)
        rows = _run(session, _UNSPELT.format(given))
        matched = _match(session, rows, set_aside)
        session.execute(f"create table tarelift__int_suspects as {_sql('int_suspects')}")
        # The gate is the tally, once dbt's fits have succeeded.
        session.execute(f"create view tarelift__gate as {_sql('int_tally')}")
        summary, issues = _run(session, _sql("input_summary")), ASSEMBLED["input_issues"].empty_table()
        has_looks = any(summary["n_superseded"].to_pylist())
        looks = _run(session, _sql("looks")) if has_looks else ASSEMBLED["looks"].empty_table()
        if any(summary["n_set_aside"].to_pylist() + summary["n_warnings"].to_pylist()):
            session.execute(f"create or replace view tarelift__input_rows as {given}")
            issues = _run(session, _sql("input_issues"))
        is_designed = is_filled(matched, "design_details")
        designed = [
            _run(session, _sql(model)).select(ASSEMBLED[name].names)
            if is_designed
            else ASSEMBLED[name].empty_table()
            for name, model in _OF_DESIGNS.items()
        ]
    named = matched["metric"].filter(pc.equal(matched["input"], "experiments"))
    settings.check_metrics(named.unique().drop_null().to_pylist())
    tables = zip(ASSEMBLED, (*_estimates(matched), issues, summary, looks, *designed), strict=True)
    return Assembled(dict(tables), rows, _notices(issues))


def assemble_beside(
    earlier: pa.Table, experiments: Any, settings: Settings, metric: str
) -> tuple[pa.Table, pa.Table, pa.Table, list[str]]:
    """New experiments, matched as if they had come with the `earlier` rows, then those rows' experiments,
    all the placebos, and the notices. `metric` fills an absent column. An unusable new row raises."""
    with duckdb.connect() as session:
        given = _read(session, {"experiments": experiments}, settings, metric)
        session.execute(f"create table new as {_UNSPELT.format(given)}")
        session.register("earlier", earlier)
        # Earlier rows are told by their negative numbers, and give way to a new one of their key.
        rows = """
            from new
            union all select * replace (-row_id as row_id) from earlier anti join new
                on earlier.input = 'experiments' and new.input = 'experiments'
                and earlier.experiment_id = new.experiment_id and earlier.metric = new.metric
                and coalesce(earlier.variant, 'treatment') = coalesce(new.variant, 'treatment')
        """
        matched = _match(session, _run(session, rows), set_aside=False)
    new = matched.filter(pc.field("row_id") > 0)
    (experiments, _), (_, placebos) = _estimates(new), _estimates(matched)
    old = next(_estimates(matched.filter(pc.field("row_id") < 0)))
    if not len(experiments):
        raise InputError("The new experiments have no row to use.")
    return experiments, old, placebos, _notices(new)


def _read(
    session: duckdb.DuckDBPyConnection, inputs: Mapping[str, Any], settings: Settings, metric: str
) -> str:
    con = ibis.duckdb.from_connection(session)
    given = {role: as_given(con, table, role) for role, table in inputs.items() if table is not None}
    sources = {role: table if isinstance(table, list) else role for role, table in given.items()}
    if "placebos" in given and inputs["placebos"] is inputs.get("experiments"):
        sources["placebos"] = sources["experiments"]
    query = rows_query(con, given, settings.model_copy(update=sources), metric)
    # To and from Arrow tables, more threads cost more than they gain.
    session.execute("set threads = 1")
    return query


def _match(session: duckdb.DuckDBPyConnection, rows: pa.Table, set_aside: bool) -> pa.Table:
    # A filter that is pushed into the scan of an Arrow table copies it.
    session.execute("set disabled_optimizers = 'filter_pushdown, join_filter_pushdown'")
    _register(session, "tarelift__input_rows", rows)
    blank = frozenset(name for name in rows.column_names if not is_filled(rows, name))
    session.execute(f"create table tarelift__int_repeats as {_sql('int_repeats', blank)}")
    session.execute(f"create view tarelift__int_checked as {_sql('int_checked')}")
    for model, column in (("int_segments", "segment"), ("int_reruns", "rerun_of")):
        if column not in blank:
            session.execute(f"create table tarelift__{model} as {_sql(model)}")
    _register(session, "tarelift__int_matched", matched := _run(session, _sql("int_matched", blank)))
    # A placebo that serves no experiment is sound in itself, and spoils nothing.
    is_unusable = (pc.field("severity") == "error") & ~pc.field("is_spare") & (pc.field("row_id") > 0)
    if not set_aside and len(unusable := matched.filter(is_unusable)):
        raise InputError(_describe(unusable))
    return matched


def _register(session: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    """Most columns are empty. As constants they cost nothing, and nor do the checks on them."""
    session.register(f"{name}__arrow", table)
    types = session.table(f"{name}__arrow").types
    columns = (
        f'"{column}"' if is_filled(table, column) else f'null::{kind} as "{column}"'
        for column, kind in zip(table.column_names, types, strict=True)
    )
    session.execute(f"create view {name} as select {', '.join(columns)} from {name}__arrow")


def _estimates(matched: pa.Table) -> Iterator[pa.Table]:
    """The two estimate tables, in the order of the inputs."""
    order = pc.sort_indices(matched, _INPUT_ORDER)
    for role, layout in (("experiments", EXPERIMENTS), ("placebos", PLACEBOS)):
        is_used = pc.and_(pc.equal(matched["input"], role), pc.equal(matched["outcome"], "used"))
        yield take_all(matched, order.filter(is_used.take(order)), layout)


def _notices(issues: pa.Table) -> list[str]:
    kinds = {"error": "Set aside: ", "warning": ""}
    found = {start: issues.filter(pc.field("severity") == severity) for severity, start in kinds.items()}
    return [start + _describe(rows) for start, rows in found.items() if len(rows)]


def _describe(issues: pa.Table) -> str:
    first = issues.sort_by(_INPUT_ORDER).slice(0, 1).to_pylist()[0]
    where = f"Data row {first['row_id']} of {first['source']}"
    if first["line"]:
        where = f"Line {first['line']} of {first['source']}"
    elif first["source"] in ("experiments", "placebos"):
        where = f"Row {first['row_id'] - 1} of the {first['source']} (counting from 0)"
    elif first["input"] in ("units", "panel"):
        where = f"Some rows of the {first['input']}"
    others = f", and {len(issues) - 1:,} more" if len(issues) > 1 else ""
    return f"{where}{others}: {first['reason']}. {first['fix']}"


def _run(session: duckdb.DuckDBPyConnection, query: str) -> pa.Table:
    try:
        return session.sql(query).to_arrow_table()
    except duckdb.InvalidInputException as error:
        # The models stop a run by calling error().
        raise InputError(str(error).removeprefix("Invalid Input Error: ")) from None


@cache
def _project() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.FileSystemLoader(project_folder()), extensions=["jinja2.ext.do"])


@cache
def _sql(model: str, blank: frozenset[str] = frozenset()) -> str:
    """A model as dbt would render it, with each table under its model's name, less any steps that only the
    `blank` columns need."""
    project = _project()
    folder = "intermediate" if model.startswith("int_") else "marts"
    return project.get_template(f"models/{folder}/tarelift__{model}.sql").render(
        ref=str,
        config=lambda **_: "",
        flags={},
        blank_columns=blank,
        tarelift=project.get_template("macros/row_checks.sql").module,
    )
