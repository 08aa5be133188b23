"""Read every input into one table of rows."""

import re
from pathlib import Path

import duckdb
import ibis
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tarelift import demo
from tarelift.errors import InputError, suggest
from tarelift.estimates.read import Given, rows_query
from tarelift.estimates.rows import ROW_TYPES
from tarelift.io.files import temp_view
from tarelift.runners.dbt.session import has_flag, read_public_tables, read_run, stops_cleanly
from tarelift.runners.write_back import HISTORY, restore_history

_TABLE_NAME = re.compile(r'(?:"[^"]+"|\w+)(?:\.(?:"[^"]+"|\w+)){1,2}')
_FILE_ENDING = re.compile(r"(?i)\.(csv|tsv|txt|tab|parquet|pq|jsonl?|ndjson|xls[xmb]?|ods|gz|zst|zip)$")


@stops_cleanly()
def read_inputs(
    session: DuckDBPyConnection,
    invocation: DuckDBPyRelation,
    staged_settings: DuckDBPyRelation,
    **staged: DuckDBPyRelation,
) -> DuckDBPyRelation:
    """`staged` holds, for each input, the staging model that is used if its var is a ref() or source()."""
    run = read_run(staged_settings)
    settings, inputs = run.settings, {}
    if settings.experiments is None and settings.units is None and settings.panel is None and not run.is_demo:
        raise InputError(
            "Tarelift has no input. In dbt_project.yml, set the var `tarelift_experiments` (estimates), "
            "`tarelift_units` (unit rows) or `tarelift_panel` to a file, a `schema.table`, or a model, as in "
            "`tarelift_experiments: \"{{ ref('my_project', 'my_model') }}\"`."
        )
    if has_flag("EMPTY"):
        return session.from_arrow(ibis.schema(ROW_TYPES).to_pyarrow().empty_table())
    con = ibis.duckdb.from_connection(session)
    simulated = demo.simulate() if run.is_demo else None
    for role, relation in staged.items():
        where = getattr(settings, role)
        if role in run.relations:
            inputs[role] = temp_view(con, relation.sql_query())
        elif where is not None:
            inputs[role] = _table_or_files(con, where, f"tarelift_{role}")
        elif rows := getattr(simulated, role, None):
            inputs[role] = con.create_table(f"tarelift__demo_{role}", rows, temp=True, overwrite=True)
    query = rows_query(con, inputs, settings)
    if settings.write_to:
        restore_history(settings.write_to, session, read_public_tables(invocation)[HISTORY]["relation"])
    return session.sql(query)


def _table_or_files(con: ibis.BaseBackend, where: str | list[str], setting: str) -> Given:
    if (
        isinstance(where, list)
        or not _TABLE_NAME.fullmatch(where)
        or _FILE_ENDING.search(where)
        or Path(where).is_file()
    ):
        return where
    try:
        return temp_view(con, f"from {where}")
    except (duckdb.CatalogException, duckdb.BinderException, duckdb.ParserException):
        tables = con.con.sql(
            "select table_schema || '.' || table_name from information_schema.tables "
            "where table_name not like 'tarelift__%'"
        ).fetchall()
        raise InputError(
            f"`{setting}` names `{where}`, but there is no such table or file. "
            f"{suggest(where, [name for (name,) in tables])} "
            "If dbt builds it, give it as a ref(), so that it is built first."
        ) from None
