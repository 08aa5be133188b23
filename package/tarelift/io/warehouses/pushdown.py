"""Aggregating unit rows in another warehouse, by plain queries: a reader's rights are enough."""

from collections.abc import Sequence

import ibis
from ibis.expr.types import BooleanValue, IntegerValue, StringValue, Value

from tarelift.io.engine import Engine
from tarelift.io.warehouses.adapter import Warehouse

_LIMIT = 2**63 - 1


class WarehouseEngine(Engine):
    """The totals come to `con`, which is DuckDB."""

    MAY_OVERFLOW = True

    def __init__(self, warehouse: Warehouse, con: ibis.BaseBackend) -> None:
        self._warehouse, self._con = warehouse, con

    def parses_text(self, table: ibis.Table) -> bool:
        return False

    def keep(self, table: ibis.Table) -> ibis.Table:
        return table

    def step(self, rows: ibis.Table) -> ibis.Table:
        return self._warehouse.step(rows)

    def collect(self, totals: ibis.Table) -> ibis.Table:
        return self._con.create_table(ibis.util.gen_name("totals"), self._warehouse.fetch(totals), temp=True)

    def fingerprint(self, values: Sequence[Value]) -> Value:
        # With its length before it, no cell's text can pass for part of its neighbour's.
        texts = (value.cast("string") for value in values)
        cells = [(text.length().cast("string") + ":" + text).fill_null("-") for text in texts]
        return self.md5(ibis.literal("").concat(*cells))

    def is_same(self, key: Value, other: Value) -> BooleanValue:
        # Postgres can't hash a join on `is not distinct from`, and would compare every pair of rows.
        return key.cast("string").fill_null("") == other.cast("string").fill_null("")

    def md5(self, text: StringValue) -> StringValue:
        return self._warehouse.md5(text)

    def whole_number(self, value: Value) -> IntegerValue:
        # Postgres has no cast that gives NULL where it fails.
        if value.type().is_string():
            exact = ibis.ifelse(value.re_search("^-?0*[0-9]{1,19}$"), value, None).cast("decimal(19, 0)")
            return (value.length() < len(str(_LIMIT))).ifelse(value.cast("int64"), self.whole_number(exact))
        return ibis.ifelse(value.between(-_LIMIT - 1, _LIMIT), value, None).cast("int64")
