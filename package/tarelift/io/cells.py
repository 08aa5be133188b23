"""Find a table's columns, and read their cells as text, numbers, dates or flags."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import ibis
from ibis.expr.operations import UnboundTable
from ibis.expr.types import BooleanValue, NumericValue, StringValue, TimestampValue

from tarelift.errors import InputError, suggest
from tarelift.io.spellings import MACROS
from tarelift.schema import BOOKKEEPING, SEMICOLONS, header_key, repeat_of
from tarelift.settings import Settings

_MICROSECONDS_A_DAY = 86_400e6


def builtin(name: str, returns: str, *arguments: Any) -> ibis.Value:
    """A call of one of DuckDB's functions or macros."""
    values = [arg if isinstance(arg, ibis.Value) else ibis.literal(arg) for arg in arguments]
    signature = tuple(value.type() for value in values), returns
    stub = (lambda a: None, lambda a, b: None, lambda a, b, c: None)[len(values) - 1]
    return ibis.udf.scalar.builtin(stub, name=name, signature=signature)(*values)


class CellReader:
    """Typed columns are only cast. Reading text needs DuckDB. `label` names the table in errors."""

    def __init__(self, table: ibis.Table, settings: Settings, label: str) -> None:
        self.table, self.settings, self.label = table, settings, label
        self.columns = [name for name in table.columns if name not in BOOKKEEPING]
        # Whoever runs the query of a table without a backend defines them.
        self._lacks_macros = not isinstance(table.op(), UnboundTable)
        self._by_key: dict[str, list[str]] = {}
        for name in self.columns:
            self._by_key.setdefault(header_key(name), []).append(name)

    def of(self, table: ibis.Table) -> "CellReader":
        """For a table that was made from this one."""
        return CellReader(table, self.settings, self.label)

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case and spacing."""
        found = [name] if name in self.columns else self._by_key.get(header_key(name), [])
        if len(found) > 1 or (found and repeat_of(found[0]) in self.columns):
            raise InputError(f"There are two columns named `{found[0]}` in {self.label}. Rename one of them.")
        return found[0] if found else None

    def require(self, name: str, fix: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f"There is no column `{name}` in {self.label}. {suggest(name, self.columns)} {fix}"
            )
        return found

    def is_blank(self, column: str | ibis.Value) -> BooleanValue:
        """Empty, or a word for a missing value such as NA."""
        value = self.table[column] if isinstance(column, str) else column
        return self._macro("is_blank", "boolean", value.cast("string"))

    def text(self, column: str) -> StringValue:
        value = self.table[column]
        if value.type().is_floating():
            # A gap turns a data frame's whole-number ids into floats.
            return value.nullif(float("nan")).cast("string").re_replace(r"\.0$", "")
        return self._macro("text", "string", value) if value.type().is_string() else value.cast("string")

    def flag(self, column: str) -> BooleanValue:
        """NULL if blank or unreadable."""
        value = self.table[column]
        return value if value.type().is_boolean() else self._macro("flag", "boolean", value.cast("string"))

    def numbers(self, *columns: str, counts: Collection[str] = ()) -> list[NumericValue]:
        """NULL if blank, and NaN if unreadable. Columns read together share their decimal mark.

        `counts` are those that hold whole numbers, in which 1,234 is not ambiguous.
        """
        spelled = [name for name in columns if not self._is_number(name)]
        mark = self.settings.decimal_mark or self._decimal_mark(
            [name for name in spelled if name not in counts]
        )

        def read(name: str) -> NumericValue:
            if name not in spelled:
                return self.table[name].cast("float64").nullif(float("nan"))
            comma, point = mark == ",", mark == "."
            if name in counts and not self.settings.decimal_mark:
                comma, point = False, point and not self._has_semicolons
            return self._macro("number", "float64", self.table[name].cast("string"), comma, point)

        return [read(name) for name in columns]

    def timestamp(self, column: str) -> TimestampValue:
        """In UTC where a zone is given. NULL if blank or unreadable."""
        value = self.table[column]
        if value.type().is_timestamp() and value.type().timezone:
            return builtin("make_timestamp", "timestamp", builtin("epoch_us", "int64", value))
        if value.type().is_timestamp() or value.type().is_date():
            return value.cast("timestamp")
        value = value.cast("string")
        return self._macro("moment", "timestamp", value, self._is_day_first(column, value))

    def measure(self, column: str) -> NumericValue | None:
        """Numbers, or dates as days since 1970, or flags as 0 and 1. None if most cells are none of these."""
        if self.table[column].type().is_temporal():
            return days(self.timestamp(column))
        if self._is_number(column):
            return self.numbers(column)[0]
        for read in (
            lambda: self.numbers(column)[0].nullif(float("nan")),
            lambda: days(self.timestamp(column)),
            lambda: self.flag(column).cast("int8").cast("float64"),
        ):
            value = read()
            n_read, n_unread = self.count(value.notnull(), value.isnull() & ~self.is_blank(column))
            if n_read >= n_unread:
                return value
        return None

    def sortable(self, column: str) -> NumericValue:
        """Numbers in the order of the cells, whatever they hold. NULL if blank or unreadable."""
        if (value := self.measure(column)) is not None:
            return value
        key = self._macro("sort_key", "string", self.text(column))
        rank = ibis.dense_rank().over(order_by=key).cast("float64")
        return ibis.ifelse(self.is_blank(column), None, rank)

    def count(self, *conditions: BooleanValue) -> list[int]:
        """The rows that meet each condition."""
        totals = self.table.aggregate(**{f"n{i}": test.sum() for i, test in enumerate(conditions)})
        return [total or 0 for total in totals.to_pyarrow().to_pylist()[0].values()]

    def _is_number(self, column: str) -> bool:
        kind = self.table[column].type()
        return kind.is_numeric() or kind.is_null()

    def _decimal_mark(self, columns: Sequence[str]) -> str:
        cells = [self.table[name].cast("string") for name in columns]
        if not cells or not (
            self._has_semicolons or any(self.count(*(cell.contains(",") for cell in cells)))
        ):
            return "."
        seen, examples = Counter[str](), {}
        for name, cell in zip(columns, cells, strict=True):
            marks = self.table.select(cell=cell, mark=self._macro("mark", "string", cell))
            tally = marks.group_by("mark").aggregate(n=marks.count(), example=marks.cell.min())
            for row in tally.to_pyarrow().to_pylist():
                seen[row["mark"]] += row["n"]
                examples[row["mark"]] = f"`{row['example']}` in the column `{name}`"
        mark, other = (",", ".") if seen[","] > seen["."] else (".", ",")
        is_proved = seen[mark] > 2 * seen[other] and 4 * seen[mark] >= seen["?" + other]
        doubtful = examples.get("?" + other) or examples.get("?" + mark)
        if doubtful and not is_proved and (self._has_semicolons or seen[","] or seen["?,"]):
            raise InputError(
                f"{doubtful} of {self.label} is ambiguous: its mark may stand for decimals or for thousands. "
                'Set `tarelift_decimal_mark` to "." or ",".'
            )
        return mark

    def _is_day_first(self, column: str, value: StringValue) -> bool:
        if self.settings.date_order:
            return self.settings.date_order == "day_first"
        if not self.count(~value.like("____-%") & (value != ""))[0]:
            return False
        odd = self.table.select(cell=value).distinct()
        day, month = (self._macro("moment", "timestamp", odd.cell, order) for order in (True, False))
        found = odd.aggregate(
            day_first=(day.notnull() & month.isnull()).any(),
            month_first=(month.notnull() & day.isnull()).any(),
            doubtful=odd.cell.min(where=day != month),
        )
        day_first, month_first, doubtful = found.to_pyarrow().to_pylist()[0].values()
        if day_first == month_first and doubtful:
            raise InputError(
                f"The date `{doubtful}` in the column `{column}` of {self.label} is ambiguous: "
                "the day or the month may come first. Set `tarelift_date_order` to day_first or month_first."
            )
        return bool(day_first)

    @cached_property
    def _has_semicolons(self) -> bool:
        return SEMICOLONS in self.table.columns and bool(self.count(self.table[SEMICOLONS])[0])

    def _macro(self, name: str, returns: str, *arguments: Any) -> ibis.Value:
        if self._lacks_macros:
            self.table.get_backend().con.execute(MACROS)
            self._lacks_macros = False
        return builtin(f"tarelift_{name}", returns, *arguments)


def days(moment: TimestampValue) -> NumericValue:
    """Since 1970, with the time of day as a fraction."""
    return builtin("epoch_us", "int64", moment) / _MICROSECONDS_A_DAY
