"""Writing tables in place. None is ever dropped or renamed, so its views, grants and indexes stay."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import ibis.expr.datatypes as dt
from duckdb import DuckDBPyRelation
from ibis.backends.sql.datatypes import DuckDBType
from sqlglot import exp

from tarelift.errors import InputError
from tarelift.io.warehouses.adapter import Warehouse
from tarelift.sql import identifier

DROPPED = "The connection was dropped. Run again."
FORBIDDEN = (
    "A permission is missing. The URL's user must be able to read each input, and to own the tables in "
    "`write_to`: grant it the schema, or let it create one."
)
LOCKED = "Another session holds a lock on the tables. Let it finish, and run again."
LOCK_SECONDS = 60


@dataclass(frozen=True)
class Outgoing:
    """`comments` has one for each column. `rows` replace those that are there, unless they are `added`."""

    name: str
    description: str
    comments: Mapping[str, str]
    rows: DuckDBPyRelation
    added: bool = False

    @cached_property
    def types(self) -> dict[str, dt.DataType]:
        kinds = (DuckDBType.from_string(str(kind)) for kind in self.rows.types)
        return dict(zip(self.rows.columns, kinds, strict=True))


class Found(NamedTuple):
    """A column that is in the warehouse."""

    table: str
    is_view: bool
    description: str | None
    column: str
    kind: str
    comment: str | None


class Writable(Warehouse, ABC):
    # A query for the fields of `Found`. `schema` is its name as text, and `quoted` as an identifier.
    CATALOGUE: ClassVar[str]
    # What that query calls a 64-bit float.
    DOUBLE: ClassVar[str] = "double"
    COLUMN: ClassVar[str] = "{column} {kind}"
    CREATE_TABLE: ClassVar[str] = "create table {table} ({columns})"
    DESCRIBE_TABLE: ClassVar[str] = "comment on table {table} is {comment}"
    DESCRIBE_COLUMN: ClassVar[str] = "comment on column {table}.{column} is {comment}"

    def run(self, statement: str) -> list[tuple]:
        return self.con.raw_sql(statement).fetchall()

    def literal(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.con.dialect)

    def relation(self, schema: str, table: str) -> str:
        return self.quote(self.stored_name(schema), self.stored_name(table))

    def found(self, schema: str) -> dict[str, dict[str, Found]]:
        """By table and column, in lower case."""
        tables: dict[str, dict[str, Found]] = defaultdict(dict)
        if (name := self.stored_name(schema)) in self.con.list_databases():
            for row in self.run(self.CATALOGUE.format(schema=self.literal(name), quoted=self.quote(name))):
                column = Found(*row)
                if column.table == self.stored_name(column.table.lower()):
                    tables[column.table.lower()][column.column.lower()] = column
        return dict(tables)

    @contextmanager
    def sole_writer(self, schema: str) -> Iterator[None]:
        """Other runs wait until the block ends, where the warehouse has locks."""
        yield

    def write(self, schema: str, tables: Sequence[Outgoing]) -> None:
        """In a `sole_writer` block. Most warehouses commit a change of layout at once, so those go first."""
        if self.stored_name(schema) not in self.con.list_databases():
            self.run(f"create schema {self.quote(self.stored_name(schema))}")
        found = self.found(schema)
        for table in tables:
            self._check(schema, table, found.get(table.name, {}))
        for table in tables:
            self._lay_out(schema, table, found.get(table.name, {}))
        found = self.found(schema)
        for table in tables:
            self._describe(schema, table, found[table.name])
        self._fill(schema, tables)

    @abstractmethod
    def _fill(self, schema: str, tables: Sequence[Outgoing]) -> None:
        """Change the rows of every table, or of none."""

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.run("begin")
        try:
            yield
        except BaseException:
            # Without a connection, the server has rolled back already.
            with suppress(Exception):
                self.run("rollback")
            raise
        self.run("commit")

    def _check(self, schema: str, table: Outgoing, found: Mapping[str, Found]) -> None:
        """Refuse what would go wrong with no error."""
        where, fix = f"{schema}.{table.name}", "or give `write_to` another schema."
        if any(column.is_view for column in found.values()):
            raise InputError(
                f"{where} is a view, and writing to it would change another table. Rename it, {fix}"
            )
        for name, kind in table.types.items():
            if name in found and not self._takes(found[name].kind.lower(), kind):
                raise InputError(
                    f"The column `{name}` of {where} is {found[name].kind}, not {self._type(kind)}, and "
                    f"would change the results. Alter its type, {fix}"
                )

    def _takes(self, found: str, kind: dt.DataType) -> bool:
        """A float is rounded to fit any other type in silence, where other values raise an error."""
        return found == self.DOUBLE or not kind.is_floating()

    def _lay_out(self, schema: str, table: Outgoing, found: Mapping[str, Found]) -> None:
        relation = self.relation(schema, table.name)
        columns = [self._about(self.COLUMN, schema, table, name) for name in table.types if name not in found]
        if not found:
            self.run(self.CREATE_TABLE.format(table=relation, columns=", ".join(columns)))
            return
        for column in columns:
            self.run(f"alter table {relation} add column {column}")

    def _describe(self, schema: str, table: Outgoing, found: Mapping[str, Found]) -> None:
        """Only what differs, since a comment takes a lock and the owner's rights."""
        if {column.description for column in found.values()} != {table.description}:
            relation, comment = self.relation(schema, table.name), self.literal(table.description)
            self.run(self.DESCRIBE_TABLE.format(table=relation, comment=comment))
        for name, comment in table.comments.items():
            if found[name].comment != comment:
                self.run(self._about(self.DESCRIBE_COLUMN, schema, table, name))

    def _about(self, template: str, schema: str, table: Outgoing, column: str) -> str:
        return template.format(
            table=self.relation(schema, table.name),
            column=self.quote(self.stored_name(column)),
            kind=self._type(table.types[column]),
            comment=self.literal(table.comments[column]),
        )

    def _target(self, schema: str, table: Outgoing) -> str:
        """The table and its columns, for an insert."""
        columns = ", ".join(self.quote(self.stored_name(name)) for name in table.rows.columns)
        return f"{self.relation(schema, table.name)} ({columns})"

    def _type(self, kind: dt.DataType) -> str:
        """Lists are JSON text: warehouses differ in whether theirs may hold a NULL."""
        return self.con.compiler.type_mapper.to_string(dt.string if kind.is_nested() else kind)

    def _storable(self, table: Outgoing) -> DuckDBPyRelation:
        cells = (
            f"{self._cell(identifier(name), kind)} as {identifier(name)}"
            for name, kind in table.types.items()
        )
        return table.rows.select(", ".join(cells))

    def _cell(self, column: str, kind: dt.DataType) -> str:
        """DuckDB's SQL for a value that this warehouse can store."""
        if kind.is_array() and kind.value_type.is_floating():
            column = f"[if(isfinite(item), item, null) for item in {column}]"
        if kind.is_nested():
            return f"to_json({column})::varchar"
        if kind.is_temporal():
            return f"if(year({column}) between 1 and 9999, {column}, null)"
        return column
