"""Postgres: layout, comments and rows change in one transaction, and the rows go by COPY."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, ClassVar

import ibis
import ibis.expr.datatypes as dt
from ibis.expr.types import Value

from tarelift.io.warehouses.binary_copy import encode
from tarelift.io.warehouses.writable import DROPPED, FORBIDDEN, LOCK_SECONDS, LOCKED, Outgoing, Writable

# Few enough to fit in a socket's buffer, so that the server reads one batch while the next is encoded.
_BATCH_ROWS = 4096
_SPELLINGS = {dt.String: "text", dt.Int32: "integer", dt.Timestamp: "timestamp without time zone"}
_ADVICE = {
    "42501": FORBIDDEN,
    # The schema exists, though the user could not see it.
    "42P06": FORBIDDEN,
    "25006": "The connection is read-only. Give the URL of the primary server.",
    "55P03": LOCKED,
    "40P01": LOCKED,
}


class Postgres(Writable):
    OPTIONS: ClassVar[dict[str, Any]] = {
        "application_name": "tarelift",
        "client_encoding": "utf8",
        "connect_timeout": 30,
        # A server that has vanished is then missed in minutes, not hours.
        "keepalives_idle": 60,
        "keepalives_interval": 10,
    }
    AGGREGATES = True
    CATALOGUE = """
        select relname, relkind not in ('r', 'p'), obj_description(attrelid, 'pg_class'),
            attname, format_type(atttypid, null), col_description(attrelid, attnum)
        from pg_attribute
        join pg_class on pg_class.oid = attrelid
        join pg_namespace on pg_namespace.oid = relnamespace
        where nspname = {schema} and relname like 'tarelift%' and attnum > 0 and not attisdropped
    """

    def explain(self, error: Exception) -> str:
        return DROPPED if self.con.con.broken else _ADVICE.get(getattr(error, "sqlstate", ""), "")

    def step(self, rows: ibis.Table) -> ibis.Table:
        # Postgres copies a subquery's expressions to wherever they are used, but not across a limit.
        return rows.limit(2**62)

    def run(self, statement: str) -> list[tuple]:
        # Ibis's `raw_sql` rolls back after an error, which inside a transaction hides that error.
        cursor = self.con.con.execute(statement)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    def sole_writer(self, schema: str) -> Iterator[None]:
        with self.con.con.transaction():
            # Under a stricter default, a run that had waited would not see the rows of the one before it.
            self.run("set transaction isolation level read committed")
            self.run(
                f"select set_config('lock_timeout', '{LOCK_SECONDS}s', true) "
                "where current_setting('lock_timeout') = '0'"
            )
            self.run(f"select pg_advisory_xact_lock(hashtext({self.literal(f'tarelift {schema}')}))")
            yield

    def _fill(self, schema: str, tables: Sequence[Outgoing]) -> None:
        for table in tables:
            if not table.added:
                # TRUNCATE would block readers, and show an empty table to one whose snapshot is older.
                self.run(f"delete from {self.relation(schema, table.name)}")
            statement = f"copy {self._target(schema, table)} from stdin (format binary)"
            with self.con.con.cursor() as cursor, cursor.copy(statement) as copy:
                for data in encode(self._storable(table).to_arrow_reader(_BATCH_ROWS)):
                    copy.write(data)

    def _plain(self, value: Value) -> Value | None:
        if value.type().is_date() or value.type().is_timestamp():
            # The driver raises on any other year, and on the `infinity` with which snapshots mark a row.
            return ibis.ifelse(value.cast("date").between(date.min, date.max), value, None)
        return super()._plain(value)

    def _type(self, kind: dt.DataType) -> str:
        """As the catalogue spells it."""
        if _is_plain_list(kind):
            return f"{self._type(kind.value_type)}[]"
        return "jsonb" if kind.is_nested() else _SPELLINGS.get(type(kind)) or super()._type(kind).lower()

    def _takes(self, found: str, kind: dt.DataType) -> bool:
        return found.replace("character varying", "text") == self._type(kind)

    def _cell(self, column: str, kind: dt.DataType) -> str:
        if _is_plain_list(kind):
            return f"[{self._cell('item', kind.value_type)} for item in {column}]"
        if kind.is_string():
            # Postgres's text can't hold a zero byte.
            return f"if(contains({column}, chr(0)), replace({column}, chr(0), chr(65533)), {column})"
        cell = super()._cell(column, kind)
        if kind.is_nested():
            # Nor can its JSON, where an escaped backslash is passed over. The first byte is jsonb's version.
            return rf"chr(1) || regexp_replace({cell}, '\\u0000|(\\\\)', '\1', 'g')"
        return cell


def _is_plain_list(kind: dt.DataType) -> bool:
    return kind.is_array() and not kind.value_type.is_nested()
