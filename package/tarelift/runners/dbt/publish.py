"""Copy the public tables, and their report, to where BI tools read them."""

import glob
import logging
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tarelift.runners.dbt.folder import DATABASE, REPORT, PublishFolder, parquet_name
from tarelift.runners.dbt.session import has_flag, read_public_tables, read_run, stops_cleanly
from tarelift.sql import identifier, literal

_log = logging.getLogger("tarelift")


@stops_cleanly()
def publish_tables(
    session: DuckDBPyConnection, invocation: DuckDBPyRelation, staged_settings: DuckDBPyRelation
) -> DuckDBPyRelation:
    """Returns the files that this run published."""
    path = read_run(staged_settings).settings.publish_dir
    files = _publish(session, read_public_tables(invocation), path) if path and not has_flag("EMPTY") else []
    return session.sql("select unnest(?::varchar[]) as file", params=[files])


def _publish(con: DuckDBPyConnection, tables: dict[str, dict], path: str) -> list[str]:
    from tarelift.report.page import write_report

    folder = PublishFolder(path)
    folder.prepare(tables)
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
