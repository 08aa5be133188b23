"""Reading any of Ibis's back ends. A subclass of `Writable` can be written to as well."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import ibis
import ibis.expr.operations as ops
import pyarrow as pa
from ibis.expr.types import StringValue, Value
from sqlglot import exp

from tarelift.io.cells import builtin

_WHOLE_TYPES = (pa.int64(), pa.decimal128(38, 0))


class Warehouse:
    # For Ibis's `connect`, where the URL doesn't give them.
    OPTIONS: ClassVar[dict[str, Any]] = {}
    # Whether it has what unit rows need: a covariance, MD5, and groups that tell `a` from `A`.
    AGGREGATES: ClassVar[bool] = False

    def __init__(self, con: ibis.BaseBackend) -> None:
        self.con = con

    @classmethod
    def connect(cls, url: str, options: dict[str, Any]) -> Self:
        return cls(ibis.connect(url, **options))

    def close(self) -> None:
        self.con.disconnect()

    def explain(self, error: Exception) -> str:
        """What the driver's error means, and what to do about it, if that is known."""
        return ""

    def stored_name(self, name: str) -> str:
        """How it keeps a name that dbt would be given without quotes."""
        return name

    def quote(self, *path: str) -> str:
        return ".".join(exp.to_identifier(name, quoted=True).sql(self.con.dialect) for name in path)

    def step(self, rows: ibis.Table) -> ibis.Table:
        """The same rows, with each column worked out only once."""
        return rows

    def md5(self, text: StringValue) -> StringValue:
        return builtin("md5", "string", text)

    def open(self, path: Sequence[str]) -> ibis.Table:
        """A table, still in the warehouse, with only such types as every engine has."""
        *place, name = path
        table = self.con.table(name, database=tuple(place) or None)
        columns = {column: self._plain(table[column]) for column in table.columns}
        return table.select(**{column: value for column, value in columns.items() if value is not None})

    def fetch(self, table: ibis.Table) -> pa.Table:
        """The rows of an opened table, or of one that was made from it."""
        columns, exact = {}, []
        for name, kind in table.schema().items():
            if kind.is_decimal() or kind.is_uint64():
                # A decimal may have more digits than Arrow's, or be NaN, and as a float a long id is rounded.
                exact.append(name)
                columns[name] = really_cast(table[name], "string")
            elif kind.is_numeric():
                columns[name] = really_cast(table[name], "int64" if kind.is_integer() else "float64")
            else:
                columns[name] = table[name]
        rows = self._to_arrow(table.select(**columns))
        return pa.table({name: _numbers(rows[name]) if name in exact else rows[name] for name in columns})

    def _plain(self, value: Value) -> Value | None:
        """None for a column that can be no part of an input, such as one of JSON."""
        kind = value.type()
        if kind.is_array():
            return value if kind.value_type.is_floating() or kind.value_type.is_string() else None
        if kind.is_nested() or kind.is_json() or kind.is_geospatial():
            return None
        if (
            kind.is_numeric()
            or kind.is_boolean()
            or kind.is_date()
            or kind.is_timestamp()
            or kind.is_binary()
        ):
            return value
        return really_cast(value, "string")

    def _to_arrow(self, table: ibis.Table) -> pa.Table:
        return table.to_pyarrow()


def really_cast(value: Value, kind: str) -> Value:
    """Ibis's `cast` does nothing where it believes the type is right. It takes an enum for text, and the sum
    of whole numbers, which is a decimal, for a whole number."""
    return ops.Cast(value, to=kind).to_expr()


def _numbers(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers if all are, or else floats. Text such as `$1.00` is left to be read like a file's."""
    for kind in (*_WHOLE_TYPES, pa.float64()):
        try:
            return texts.cast(kind)
        except pa.ArrowInvalid:
            continue
    return texts
