"""Inputs that are written `warehouse:schema.table`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import ibis
from ibis.common.exceptions import TableNotFound

from tarelift.errors import InputError, suggest
from tarelift.io import limits
from tarelift.io.warehouses.adapter import Warehouse
from tarelift.io.warehouses.connection import connected

_PREFIX = "warehouse:"
_PART = r'"(?:[^"]|"")+"|[^".]+'


def warehouse_input(given: object) -> str | None:
    """`given`, if it names a table of the other warehouse."""
    names = given if isinstance(given, list) else [given]
    if not any(isinstance(name, str) and name.startswith(_PREFIX) for name in names):
        return None
    if len(names) > 1:
        raise InputError("A `warehouse:` table must be an input's only source. Combine them in a view there.")
    return names[0]


@contextmanager
def opened(given: str) -> Iterator[tuple[Warehouse, ibis.Table]]:
    """The table, while it can be queried in the warehouse."""
    name = given.removeprefix(_PREFIX).strip()
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", name):
        raise InputError(f"`{given}` is not the name of a table. Write it as `{_PREFIX}schema.table`.")
    with connected(f"read {given}") as warehouse:
        path = [
            part[1:-1].replace('""', '"') if part.startswith('"') else warehouse.stored_name(part)
            for part in re.findall(_PART, name)
        ]
        try:
            table = warehouse.open(path)
        except TableNotFound:
            raise InputError(
                f"There is no table `{name}` in the warehouse. {_nearest(warehouse, path)}"
            ) from None
        yield warehouse, table


def copy_in(con: ibis.BaseBackend, given: str) -> ibis.Table:
    """The table's rows, in `con`, which is DuckDB."""
    with opened(given) as (warehouse, table):
        limits.refuse_over(limits.COLUMNS, len(table.columns), "columns", given, "Give a view of fewer.")
        limits.refuse_many_rows(int(table.count().execute()), given)
        rows = warehouse.fetch(table)
    con.con.register(name := ibis.util.gen_name("warehouse"), rows)
    return con.table(name)


def _nearest(warehouse: Warehouse, path: list[str]) -> str:
    *place, name = path
    if len(place) == 1 and place[0] not in (schemas := warehouse.con.list_databases()):
        return f"The URL's user sees no schema `{place[0]}`. {suggest(place[0], schemas)}"
    return suggest(name, warehouse.con.list_tables(database=".".join(place) or None))
