"""MySQL: the rows change in one transaction, through inserts of many rows each.

LOAD DATA LOCAL is off by default, turns errors into warnings, and lets a server ask for any file.
"""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import ibis
import ibis.expr.datatypes as dt
import pyarrow as pa
from ibis.expr.types import Value

from tarelift.errors import InputError
from tarelift.io.warehouses.adapter import really_cast
from tarelift.io.warehouses.writable import DROPPED, FORBIDDEN, LOCK_SECONDS, LOCKED, Outgoing, Writable

_BATCH_ROWS = 10_000
# Its own default, 64 KB, makes too many round trips. A server takes 4 MB at the least, unless told not to.
_STATEMENT_BYTES = 1_000_000
_ADVICE = {
    **dict.fromkeys((1044, 1142, 1143, 1227), FORBIDDEN),
    **dict.fromkeys((1053, 1927, 2006, 2013, 4031), DROPPED),
    **dict.fromkeys((1205, 1213), LOCKED),
}


class MySQL(Writable):
    OPTIONS: ClassVar[dict[str, Any]] = {"charset": "utf8mb4", "connect_timeout": 30, "local_infile": False}
    CATALOGUE = """
        select table_name, table_type != 'BASE TABLE', table_comment, column_name, column_type, column_comment
        from information_schema.tables join information_schema.columns using (table_schema, table_name)
        where table_schema = {schema} and table_name like 'tarelift%'
    """
    COLUMN = "{column} {kind} comment {comment}"
    # Other engines have no transactions, and other collations take `a` and `A` for one experiment.
    CREATE_TABLE = "create table {table} ({columns}) engine = InnoDB collate = utf8mb4_bin"
    DESCRIBE_TABLE = "alter table {table} comment = {comment}"
    DESCRIBE_COLUMN = "alter table {table} modify " + COLUMN

    @classmethod
    def connect(cls, url: str, options: dict[str, Any]) -> Self:
        # Ibis asks for UTC by name, which a server knows only once its tables of zones have been loaded.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unable to set session timezone")
            warehouse = super().connect(url, options)
        warehouse.run("set time_zone = '+00:00'")
        return warehouse

    def explain(self, error: Exception) -> str:
        return next((advice for code, advice in _ADVICE.items() if error.args[:1] == (code,)), "")

    def open(self, path: Sequence[str]) -> ibis.Table:
        if len(path) > 2:
            raise InputError("MySQL has nothing above a schema. Name a table as `warehouse:schema.table`.")
        return super().open(path)

    @contextmanager
    def sole_writer(self, schema: str) -> Iterator[None]:
        """The lock goes with the connection."""
        # A lax server would cut a value to fit, and only warn.
        self.run("set sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'")
        self.run(f"set lock_wait_timeout = {LOCK_SECONDS}")
        if not self.run(f"select get_lock({self.literal(f'tarelift {schema}'[:64])}, {LOCK_SECONDS})")[0][0]:
            raise InputError(f"Can't write to the schema {schema}. {LOCKED}")
        yield

    def _fill(self, schema: str, tables: Sequence[Outgoing]) -> None:
        with self._transaction(), self.con.con.cursor() as cursor:
            cursor.max_stmt_length = _STATEMENT_BYTES
            for table in tables:
                if not table.added:
                    self.run(f"delete from {self.relation(schema, table.name)}")
                places = ", ".join(["%s"] * len(table.types))
                rows = self._storable(table)
                while batch := rows.fetchmany(_BATCH_ROWS):
                    cursor.executemany(f"insert into {self._target(schema, table)} values ({places})", batch)

    def _plain(self, value: Value) -> Value | None:
        # Ibis takes a SET for a list, and the driver gives text.
        return really_cast(value, "string") if value.type().is_array() else super()._plain(value)

    def _to_arrow(self, table: ibis.Table) -> pa.Table:
        """Ibis goes through pandas, which rounds long ids if one is missing."""
        from MySQLdb.cursors import SSCursor

        layout, batches = table.schema().to_pyarrow(), []
        with self.con.con.cursor(SSCursor) as cursor:
            cursor.execute(self.con.compile(table))
            while rows := cursor.fetchmany(_BATCH_ROWS):
                batches.append(pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(layout))))
        return pa.Table.from_batches(batches, layout)

    def _type(self, kind: dt.DataType) -> str:
        if kind.is_nested():
            return "json"
        return "longtext" if kind.is_string() else super()._type(kind)

    def _cell(self, column: str, kind: dt.DataType) -> str:
        if kind.is_floating():
            # It has neither NaN nor infinity. The largest float still sorts and compares as infinity does.
            return (
                f"case when isfinite({column}) then {column} "
                f"when isinf({column}) then sign({column}) * {sys.float_info.max!r} end"
            )
        return super()._cell(column, kind)
