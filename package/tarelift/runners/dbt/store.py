"""The fits that are kept between runs: a table for each fitted output, and one of fingerprints.

They are changed in place, because a model's own table would have to be copied whole for one new metric.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from tarelift.runners.dbt.fingerprints import Fingerprint
from tarelift.schema import COUNT, FLAG, TEXT
from tarelift.sql import identifier
from tarelift.tables.layouts import SCHEMAS

_TYPES = {str: TEXT, int: COUNT, bool: FLAG}
FINGERPRINTS = pa.schema([(name, _TYPES[kind]) for name, kind in Fingerprint.__annotations__.items()])
_LAYOUTS = {**SCHEMAS, "fingerprints": FINGERPRINTS}


def fingerprint_table(fingerprints: Iterable[Fingerprint]) -> pa.Table:
    return pa.Table.from_pylist([vars(fingerprint) for fingerprint in fingerprints], FINGERPRINTS)


@dataclass(frozen=True)
class Store:
    """`home` is the database, schema and name of the model beside which the tables lie."""

    con: duckdb.DuckDBPyConnection
    home: tuple[str, str, str]

    def fingerprints(self) -> dict[str, Fingerprint]:
        """None at all where a table is missing, has lost rows, or was laid out by another release."""
        with suppress(duckdb.CatalogException):
            tables = {name: self.con.sql(f"from {self._relation(name)}") for name in _LAYOUTS}
            is_alike = all(table.columns == _LAYOUTS[name].names for name, table in tables.items())
            if is_alike and self._is_whole():
                return {row[0]: Fingerprint(*row) for row in tables["fingerprints"].fetchall()}
        return {}

    @contextmanager
    def keeping(self, metrics: Collection[str]) -> Iterator[None]:
        """One transaction that drops every other metric. Whatever fails in it leaves the store as it was."""
        self.con.begin()
        try:
            self.con.register("kept", pa.table({"metric": pa.array(metrics, TEXT)}))
            for name, layout in _LAYOUTS.items():
                if metrics:
                    self.con.execute(f"delete from {self._relation(name)} where metric not in (from kept)")
                else:
                    # DuckDB 1.5 hides a large insert into a table that was just made `as` an empty query.
                    kinds = zip(layout.names, self.con.from_arrow(layout.empty_table()).types, strict=True)
                    columns = ", ".join(f"{identifier(column)} {kind}" for column, kind in kinds)
                    self.con.execute(f"create or replace table {self._relation(name)} ({columns})")
            self.con.execute(f"create or replace table {self._relation('size')} as select {self._size()} n")
            yield
        except BaseException:
            self.con.rollback()
            raise
        self.con.commit()
        if not self._is_whole():
            raise RuntimeError("The database lost some of the fitted rows. The next run fits them again.")

    def add(self, tables: dict[str, pa.Table]) -> None:
        # Not through `register`, which would keep every table in memory until the commit.
        for name, table in tables.items():
            self.con.from_arrow(table).insert_into(self._relation(name))
        self.con.execute(f"update {self._relation('size')} set n = n + {sum(map(len, tables.values()))}")

    def _is_whole(self) -> bool:
        """Whether the tables hold as many rows as they were given."""
        return self.con.sql(f"from {self._relation('size')}").fetchall() == [(self._size(),)]

    def _size(self) -> int:
        return sum(len(self.con.sql(f"from {self._relation(name)}")) for name in _LAYOUTS)

    def _relation(self, name: str) -> str:
        """The macro `tarelift__stored` gives the same name."""
        database, schema, model = self.home
        return identifier(database, schema, f"{model}__{name}")
