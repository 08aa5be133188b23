"""Run the dbt project's own checks, snapshots and matching without dbt, in a DuckDB that lives in memory."""

from collections.abc import Mapping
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
from tarelift.estimates.read import as_given, read_rows
from tarelift.schema import ASSEMBLED, DEFAULT_METRIC, EXPERIMENTS, PLACEBOS
from tarelift.settings import Settings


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
        given = _read(session, inputs, settings)
        rows = _fetch(given)
        matched = _match(session, rows, set_aside)
        _build(session, "int_suspects")
        # The gate is the tally, once dbt's fits have succeeded.
        session.execute(f"create view tarelift__gate as {_sql('int_tally')}")
        summary, issues = _run(session, _sql("input_summary")), ASSEMBLED["input_issues"].empty_table()
        if any(summary["n_set_aside"].to_pylist() + summary["n_warnings"].to_pylist()):
            session.register("as_given", given.to_pyarrow())
            session.execute("create or replace table tarelift__input_rows as from as_given")
            issues = _run(session, _sql("input_issues"))
    named = matched.filter(pc.field("input") == "experiments")["metric"]
    settings.check_metrics(named.unique().drop_null().to_pylist())
    tables = zip(ASSEMBLED, (*_estimates(matched), issues, summary), strict=True)
    return Assembled(dict(tables), rows, _notices(issues))


def assemble_beside(
    earlier: pa.Table, experiments: Any, settings: Settings, metric: str
) -> tuple[pa.Table, pa.Table, list[str]]:
    """New experiments and all the placebos, matched as if they had come with the `earlier` rows, and the
    notices. `metric` fills an absent column. An unusable new row raises."""
    with duckdb.connect() as session:
        session.register("new", _fetch(_read(session, {"experiments": experiments}, settings, metric)))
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
    if not len(experiments := _estimates(new)[0]):
        raise InputError("The new experiments have no row to use.")
    return experiments, _estimates(matched)[1], _notices(new)


def _read(
    session: duckdb.DuckDBPyConnection,
    inputs: Mapping[str, Any],
    settings: Settings,
    metric: str = DEFAULT_METRIC,
) -> ibis.Table:
    con, parts = ibis.duckdb.from_connection(session), []
    given = {role: as_given(con, own) for role, own in inputs.items() if own is not None}
    # As in a dbt run, one table may be given as both inputs.
    paths = {role: own if isinstance(own, list) else str(id(inputs[role])) for role, own in given.items()}
    settings = settings.model_copy(update={role: paths.get(role) for role in ("experiments", "placebos")})
    for role, own in given.items():
        source = ", ".join(own) if isinstance(own, list) else role
        if role in ("units", "panel"):
            from tarelift.estimates.design_rows import ledger_rows

            parts += ledger_rows(con, own, role, source, settings)
        else:
            parts.append(read_rows(con, own, role, source, settings, metric))
    return ibis.union(*parts)


def _fetch(given: ibis.Table) -> pa.Table:
    """Spelling out each row as it was given costs more than reading it, and few runs need that."""
    return given.mutate(row_as_given=ibis.null("string")).to_pyarrow()


def _match(session: duckdb.DuckDBPyConnection, rows: pa.Table, set_aside: bool) -> pa.Table:
    session.from_arrow(rows).create("tarelift__input_rows")
    _build(session, "int_repeats")
    session.execute(f"create view tarelift__int_checked as {_sql('int_checked')}")
    matched = _run(session, _sql("int_matched"))
    session.register("tarelift__int_matched", matched)
    # A placebo that serves no experiment is sound in itself, and spoils nothing.
    is_unusable = (pc.field("severity") == "error") & ~pc.field("is_spare") & (pc.field("row_id") > 0)
    if not set_aside and len(unusable := matched.filter(is_unusable)):
        raise InputError(_describe(unusable))
    return matched


def _estimates(matched: pa.Table) -> list[pa.Table]:
    """The two estimate tables, in the order of the inputs."""
    used = matched.filter(pc.field("outcome") == "used")
    return [
        _in_order(used.filter(pc.field("input") == role)).select(layout.names).cast(layout)
        for role, layout in (("experiments", EXPERIMENTS), ("placebos", PLACEBOS))
    ]


def _in_order(rows: pa.Table) -> pa.Table:
    return rows.sort_by([("source", "ascending"), ("row_id", "ascending")])


def _notices(issues: pa.Table) -> list[str]:
    kinds = {"error": "Set aside: ", "warning": ""}
    found = {start: issues.filter(pc.field("severity") == severity) for severity, start in kinds.items()}
    return [start + _describe(rows) for start, rows in found.items() if len(rows)]


def _describe(issues: pa.Table) -> str:
    first = _in_order(issues).slice(0, 1).to_pylist()[0]
    where = f"Data row {first['row_id']} of {first['source']}"
    if first["source"] in ("experiments", "placebos"):
        where = f"Row {first['row_id'] - 1} of the {first['source']} (counting from 0)"
    others = f", and {len(issues) - 1:,} more" if len(issues) > 1 else ""
    return f"{where}{others}: {first['reason']}. {first['fix']}"


def _build(session: duckdb.DuckDBPyConnection, model: str) -> None:
    session.execute(f"create table tarelift__{model} as {_sql(model)}")


def _run(session: duckdb.DuckDBPyConnection, query: str) -> pa.Table:
    try:
        return session.execute(query).to_arrow_table()
    except duckdb.InvalidInputException as error:
        # The models stop a run by calling error().
        raise InputError(str(error).removeprefix("Invalid Input Error: ")) from None


@cache
def _sql(model: str) -> str:
    """A model as dbt would render it, with each table under its model's name."""
    project = jinja2.Environment(
        loader=jinja2.FileSystemLoader(project_folder()), extensions=["jinja2.ext.do"]
    )
    folder = "intermediate" if model.startswith("int_") else "marts"
    return project.get_template(f"models/{folder}/tarelift__{model}.sql").render(
        ref=str,
        config=lambda **_: "",
        flags={},
        tarelift=project.get_template("macros/row_checks.sql").module,
    )
