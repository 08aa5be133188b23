"""Warehouses into which Ibis loads an Arrow table in bulk. Every table is staged so before any is changed."""

from collections.abc import Sequence
from typing import Any, ClassVar

import ibis
from ibis.expr.types import StringValue

from tarelift.io.cells import builtin
from tarelift.io.warehouses.writable import Outgoing, Writable

_CATALOGUE = """
    select t.table_name, t.table_type like '%VIEW', t.{table}, c.column_name, c.data_type, c.{column}
    from information_schema.tables as t
    join information_schema.columns as c on t.table_catalog = c.table_catalog
        and t.table_schema = c.table_schema and t.table_name = c.table_name
    where t.table_catalog = {catalog} and t.table_schema = {{schema}} and lower(t.table_name) like 'tarelift%'
"""


class Staged(Writable):
    AGGREGATES = True

    def _fill(self, schema: str, tables: Sequence[Outgoing]) -> None:
        statements = []
        for table in tables:
            rows = ibis.memtable(self._storable(table).to_arrow_table())
            # Ibis uploads a table when a query first uses it. Snowflake can't stage an empty one.
            query = self.con.compile(rows) if len(table.rows) and self.con.execute(rows.count()) else None
            statements += self._changes(schema, table, query)
        self._commit(statements)

    def _changes(self, schema: str, table: Outgoing, query: str | None) -> list[str]:
        # BigQuery wants the `where`.
        deletes = [] if table.added else [f"delete from {self.relation(schema, table.name)} where true"]
        return deletes + ([f"insert into {self._target(schema, table)} {query}"] if query else [])

    def _commit(self, statements: list[str]) -> None:
        with self._transaction():
            for statement in statements:
                self.run(statement)


class DuckDB(Staged):
    CATALOGUE = _CATALOGUE.format(
        table="table_comment", column="column_comment", catalog="current_database()"
    )


class Snowflake(Staged):
    """Ibis stages a Parquet file, and copies it into a temporary table."""

    # Or Ibis would create a database for functions that are not needed here.
    OPTIONS: ClassVar[dict[str, Any]] = {"create_object_udfs": False}
    CATALOGUE = _CATALOGUE.format(table="comment", column="comment", catalog="current_database()")
    DOUBLE = "float"
    COLUMN = "{column} {kind} comment {comment}"

    def stored_name(self, name: str) -> str:
        return name.upper()


class BigQuery(Staged):
    """Ibis runs a load job into the session's dataset."""

    CATALOGUE = """
        select table_name, t.table_type like '%VIEW', json_value(o.option_value),
            c.column_name, c.data_type, c.description
        from {quoted}.INFORMATION_SCHEMA.TABLES as t
        join {quoted}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS as c using (table_name)
        left join (
            select table_name, option_value from {quoted}.INFORMATION_SCHEMA.TABLE_OPTIONS
            where option_name = 'description'
        ) as o using (table_name)
        where table_name like 'tarelift%'
    """
    DOUBLE = "float64"
    COLUMN = "{column} {kind} options (description = {comment})"
    DESCRIBE_TABLE = "alter table {table} set options (description = {comment})"
    DESCRIBE_COLUMN = "alter table {table} alter column {column} set options (description = {comment})"

    def run(self, statement: str) -> list[tuple]:
        return [row.values() for row in self.con.raw_sql(statement)]

    def md5(self, text: StringValue) -> StringValue:
        return builtin("to_hex", "string", builtin("md5", "binary", text))

    def _commit(self, statements: list[str]) -> None:
        """Each call is a job of its own, so a transaction must be one script. An error rolls it back."""
        self.run(";\n".join(["begin transaction", *statements, "commit transaction"]))


class Databricks(Staged):
    """Ibis puts a Parquet file in a volume. No transaction spans tables, so each changes in one statement."""

    # Or Ibis would leave a new volume behind every night.
    OPTIONS: ClassVar[dict[str, Any]] = {"memtable_volume": "tarelift"}
    CATALOGUE = _CATALOGUE.format(table="comment", column="comment", catalog="current_catalog()")
    COLUMN = "{column} {kind} comment {comment}"
    DESCRIBE_COLUMN = "alter table {table} alter column {column} comment {comment}"

    def close(self) -> None:
        """Ibis removes the staged files as Python exits, through this connection."""

    def stored_name(self, name: str) -> str:
        return name.lower()

    def _changes(self, schema: str, table: Outgoing, query: str | None) -> list[str]:
        if query and not table.added:
            return [f"insert overwrite {self._target(schema, table)} {query}"]
        return super()._changes(schema, table, query)

    def _commit(self, statements: list[str]) -> None:
        for statement in statements:
            self.run(statement)
