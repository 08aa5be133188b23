"""One way to query the output tables, whether they are in a DuckDB file or in memory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

import duckdb

from tarelift.errors import InputError, suggest
from tarelift.sql import identifier

if TYPE_CHECKING:
    import pyarrow as pa

Row: TypeAlias = SimpleNamespace

_PREFIX = "tarelift__"
_NEEDED = """
    effects bias calibration placebo_checks metrics impact launch_policies plans backtests decisions
    metric_pairs segment_effects effect_quantiles simex_curves effect_groups findings panel_paths panel_totals
    looks experiment_estimates placebo_estimates input_summary input_issues
"""


@dataclass(frozen=True)
class Outputs:
    """In queries, each table goes by its name without the prefix."""

    con: duckdb.DuckDBPyConnection

    def rows(self, sql: str, **parameters: Any) -> list[Row]:
        cursor = self.con.execute(sql, parameters)
        columns = [column[0] for column in cursor.description]
        return [Row(**dict(zip(columns, values, strict=True))) for values in cursor.fetchall()]

    def table(self, sql: str) -> "pa.Table":
        return self.con.sql(sql).to_arrow_table()

    def by_metric(self, sql: str, **parameters: Any) -> dict[str, list[Row]]:
        grouped = defaultdict(list)
        for row in self.rows(sql, **parameters):
            grouped[row.metric].append(row)
        return grouped


@contextmanager
def in_memory(tables: Mapping[str, Any]) -> Iterator[Outputs]:
    """`tables` are the Arrow tables of an analysis."""
    with duckdb.connect() as con:
        for name, table in tables.items():
            con.register(name, table)
        yield Outputs(con)


def open_database(database: Path) -> duckdb.DuckDBPyConnection:
    """A read-only connection."""
    if not database.is_file():
        raise InputError(f"There is no database at {database}. `dbt run` or `tarelift run` makes one.")
    try:
        return duckdb.connect(database, read_only=True)
    except duckdb.Error as error:
        refuse_if_in_use(database, str(error))
        raise InputError(f"{database} can't be opened. It must be a DuckDB file. {error}") from None


def refuse_if_in_use(database: Path, failure: str) -> None:
    """`failure` is what DuckDB said, on POSIX or on Windows."""
    if "Could not set lock" in failure or "already open in" in failure:
        raise InputError(f"{database} is in use by another process. Wait for that to end, or close it.")


@contextmanager
def in_database(database: Path, schema: str | None = None) -> Iterator[Outputs]:
    """`schema` is needed only where several hold Tarelift's tables."""
    with open_database(database) as con:
        found = con.execute(
            "select table_catalog, table_schema, table_name from information_schema.tables "
            "where starts_with(table_name, ?)",
            [_PREFIX],
        ).fetchall()
        schemas = sorted(home for _, home, table in found if table == f"{_PREFIX}effects")
        schema = _choose_schema(database, schema, schemas)
        paths = {path[2].removeprefix(_PREFIX): path for path in found if path[1] == schema}
        if missing := [name for name in _NEEDED.split() if name not in paths]:
            raise InputError(f"{database} has no `{_PREFIX}{missing[0]}`. Run all of Tarelift's models.")
        for name, path in paths.items():
            con.execute(f"create temp view {identifier(name)} as from {identifier(*path)}")
        yield Outputs(con)


def _choose_schema(database: Path, asked: str | None, schemas: list[str]) -> str:
    if not schemas:
        raise InputError(f"{database} holds no Tarelift results. `dbt run` or `tarelift run` makes them.")
    if asked is None and len(schemas) > 1:
        raise InputError(
            f"{database} holds results in several schemas: {', '.join(schemas)}. Choose one with --schema."
        )
    if asked is not None and asked not in schemas:
        raise InputError(f"The schema `{asked}` holds no Tarelift results. {suggest(asked, schemas)}")
    return asked or schemas[0]
