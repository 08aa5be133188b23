"""Copy the public tables to the other warehouse, and with their report to where BI tools read them."""

import glob
import logging
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tarelift.runners.dbt.folder import DATABASE, REPORT, PublishFolder, parquet_name
from tarelift.runners.dbt.session import has_flag, read_public_tables, read_run, stops_cleanly
from tarelift.runners.write_back import write_outputs
from tarelift.sql import identifier, literal

_log = logging.getLogger("tarelift")


@stops_cleanly()
def publish_tables(
    session: DuckDBPyConnection, invocation: DuckDBPyRelation, staged_settings: DuckDBPyRelation
) -> DuckDBPyRelation:
    """Returns the files that this run published."""
    settings, files = read_run(staged_settings).settings, []
    if not has_flag("EMPTY"):
        tables = read_public_tables(invocation)
        folder = PublishFolder(settings.publish_dir) if settings.publish_dir else None
        # A folder that can't be used stops the run before either place has changed.
        if folder:
            folder.prepare(tables)
        if settings.write_to:
            rows = {name: session.sql(f"from {table['relation']}") for name, table in tables.items()}
            write_outputs(settings.write_to, rows)
        if folder:
            files = _publish(session, tables, folder)
    return session.sql("select unnest(?::varchar[]) as file", params=[files])


def _publish(con: DuckDBPyConnection, tables: dict[str, dict], folder: PublishFolder) -> list[str]:
    from tarelift.report.page import write_report

    with folder.next_run() as run:
        _copy_tables(con, tables, run)
        write_report(run / DATABASE, run / REPORT)
        files = sorted(str(folder.path / file.name) for file in run.iterdir())
    _log.info(f"Tarelift published {len(tables)} tables and {REPORT} in {folder.path}")
    return files


def _copy_tables(con: DuckDBPyConnection, tables: dict[str, dict], run: Path) -> None:
    # A database of its own: an attached one would show up among the host's, whose models may be running.
    with duckdb.connect(run / DATABASE, config={"threads": 2, "memory_limit": "500MB"}) as copy:
        for name, table in tables.items():
            file = run / parquet_name(name)
            con.sql(f"from {table['relation']}").write_parquet(str(file))
            # A folder named like `day=1` must not add a column.
            copy.read_parquet(glob.escape(str(file)), hive_partitioning=False).create(name)
            copy.execute(f"comment on table {name} is {literal(table['description'])}")
            for column, description in table["columns"].items():
                copy.execute(f"comment on column {identifier(name, column)} is {literal(description)}")
