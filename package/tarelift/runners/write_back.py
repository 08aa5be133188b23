"""Send the public tables to the schema `write_to` of the other warehouse.

The history can't be rebuilt, so there it is only added to. A database that lacks some of it, as a new
container's does every night, first takes that back.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tarelift.errors import InputError
from tarelift.io.warehouses.connection import ADAPTERS, connected
from tarelift.io.warehouses.writable import Outgoing, Writable
from tarelift.runners.contracts import contracts
from tarelift.sql import identifier

HISTORY = "tarelift__history"
_log = logging.getLogger("tarelift")


def write_outputs(schema: str, tables: Mapping[str, DuckDBPyRelation]) -> None:
    with _writable(schema) as warehouse, warehouse.sole_writer(schema):
        outgoing = [_outgoing(name, rows) for name, rows in tables.items() if name != HISTORY]
        if HISTORY in tables:
            own, written = _last_runs(warehouse, schema, tables[HISTORY])
            if written > own:
                raise InputError(
                    f"Another run has written to the schema {schema} since this began. Run again."
                )
            outgoing.append(_outgoing(HISTORY, tables[HISTORY].filter(f"run_number > {written}")))
        warehouse.write(schema, outgoing)
    _log.info(f"Tarelift wrote {len(tables)} tables to the schema {schema}")


def write_analysis(schema: str, tables: Mapping[str, pa.Table]) -> None:
    """The library's tables, which have no history."""
    with duckdb.connect() as con:
        write_outputs(schema, {f"tarelift__{name}": con.from_arrow(rows) for name, rows in tables.items()})


def restore_history(schema: str, session: DuckDBPyConnection, relation: str) -> None:
    """Add to `relation` the later runs that the warehouse has. This tries the URL, too, before any fit."""
    try:
        history = session.sql(f"from {relation}")
    except duckdb.CatalogException:
        history = None
    with _writable(schema) as warehouse:
        own, written = _last_runs(warehouse, schema, history)
        if written <= own:
            return
        there = warehouse.open([warehouse.stored_name(name) for name in (schema, HISTORY)]).rename(str.lower)
        rows = session.from_arrow(warehouse.fetch(there.filter(there.run_number > own)))
    if history is None:
        columns = (f"{identifier(one['name'])} {one['data_type']}" for one in contracts()[HISTORY]["columns"])
        session.execute(f"create schema if not exists {relation.rpartition('.')[0]}")
        session.execute(f"create table {relation} ({', '.join(columns)})")
    shared = [identifier(name) for name in session.sql(f"from {relation}").columns if name in rows.columns]
    in_order = f"select {', '.join(shared)} from tarelift__written order by run_number"
    rows.query("tarelift__written", f"insert into {relation} by name {in_order}")
    _log.info(f"Tarelift took {len(rows):,} rows of its history from the schema {schema}")


@contextmanager
def _writable(schema: str) -> Iterator[Writable]:
    with connected(f"write to the schema {schema}", "No table there is left half written.") as warehouse:
        if not isinstance(warehouse, Writable):
            raise InputError(
                f"Tarelift reads {warehouse.con.name}, but writes only to {', '.join(ADAPTERS)}. In place of "
                "`write_to`, load the Parquet files of `publish_dir`."
            )
        yield warehouse


def _outgoing(name: str, rows: DuckDBPyRelation) -> Outgoing:
    contract = contracts()[name]
    columns = {identifier(column["name"]): column["data_type"] for column in contract["columns"]}
    typed = rows.select(", ".join(f"{column}::{kind} as {column}" for column, kind in columns.items()))
    comments = {column["name"]: column["description"] for column in contract["columns"]}
    return Outgoing(name, contract["description"], comments, typed, added=name == HISTORY)


def _last_runs(warehouse: Writable, schema: str, history: DuckDBPyRelation | None) -> tuple[int, int]:
    """The last `run_number` here and in the warehouse, or 0. One history must continue the other."""

    def here(value: str, where: str) -> list[tuple]:
        return [(None,)] if history is None else history.filter(where).aggregate(value).fetchall()

    def there(value: str, where: str) -> list[tuple]:
        query = f"select {value} from {warehouse.relation(schema, HISTORY)} where {where}"
        return warehouse.run(query) if is_written else [(None,)]

    is_written = HISTORY in warehouse.found(schema)
    own, written = (int(ask("max(run_number)", "true")[0][0] or 0) for ask in (here, there))
    # A history that was trimmed may have lost that run.
    runs = {ask("max(run_id)", f"run_number = {min(own, written)}")[0][0] for ask in (here, there)} - {None}
    if len(runs) > 1:
        raise InputError(
            f"{schema}.{HISTORY} in the warehouse holds other runs than this database's history. To continue "
            "the warehouse's, run with a new database, or rename the history in this one. To keep this one, "
            "give `write_to` another schema, or rename the table there."
        )
    return own, written
