"""The steps of aggregating a design's rows that SQL engines don't share."""

from collections.abc import Sequence

import ibis
from ibis.expr.types import BooleanValue, IntegerValue, StringValue, Value


class Engine:
    """As DuckDB and Spark take them. Another warehouse has a `WarehouseEngine`."""

    # Whether the moments of a huge value raise an error, and so fail to show it.
    MAY_OVERFLOW = False

    def parses_text(self, table: ibis.Table) -> bool:
        """Whether it can read numbers and dates as people spell them."""
        return table.get_backend().name == "duckdb"

    def keep(self, table: ibis.Table) -> ibis.Table:
        """For a table that is used several times."""
        return table.cache()

    def step(self, rows: ibis.Table) -> ibis.Table:
        """For rows whose columns are costly, and are each used several times in the next query."""
        return rows

    def collect(self, totals: ibis.Table) -> ibis.Table:
        """Where the work goes on, once the rows are few."""
        return totals

    def fingerprint(self, values: Sequence[Value]) -> Value:
        return ibis.struct({f"column_{i}": value for i, value in enumerate(values)}).hash()

    def is_same(self, key: Value, other: Value) -> BooleanValue:
        """For a join on keys that may be NULL, and are never empty text."""
        return key.identical_to(other)

    def md5(self, text: StringValue) -> StringValue:
        return text.hexdigest("md5")

    def whole_number(self, value: Value) -> IntegerValue:
        """Of a float, or of text that holds only digits and a sign. NULL unless it fits in 64 bits."""
        return value.try_cast("int64")
