"""The user's unit rows or panel, under the column names that its design gives."""

import ibis
from ibis.expr.types import NumericValue, StringValue, Value

from tarelift.errors import InputError
from tarelift.estimates.ledger import TEST
from tarelift.io.cells import CellReader
from tarelift.io.engine import Engine
from tarelift.settings import Settings
from tarelift.settings.designs import DesignColumns

# Sums of the squares of anything larger could overflow.
LARGEST = 1e100


class SpelledNumbers(InputError):
    """A column of numbers is text, which only DuckDB can read."""


class Source:
    """`label` names the table in errors, and `setting` the design."""

    def __init__(
        self,
        table: ibis.Table,
        design: DesignColumns,
        settings: Settings,
        label: str,
        setting: str,
        engine: Engine,
    ) -> None:
        self.table, self.cells, self.setting = table, CellReader(table, settings, label), setting
        self.engine, self.parses_text = engine, engine.parses_text(table)
        self._design = design

    def column(self, name: str, key: str) -> str:
        return self.cells.require(name, f"Name yours under `{key}` in {self.setting}.")

    def required(self, key: str) -> str:
        return self.column(getattr(self._design, key), key)

    def optional(self, key: str) -> str | None:
        """A column that the user named must exist."""
        if key in self._design.model_fields_set:
            return self.required(key)
        return self.cells.find(getattr(self._design, key))

    def test_keys(self) -> dict[str, Value]:
        """Those of `TEST` that are columns."""
        keys = {key: self.table[name] for key in TEST if (name := self.optional(key))}
        if "metric" in keys and len(self._design.outcome) > 1:
            raise InputError(f"With a `metric` column, `outcome` in {self.setting} must name one column.")
        return keys

    def numbers(self, *names: str) -> list[NumericValue]:
        """True and false count as 1 and 0."""
        spelled = [name for name in names if self.table[name].type().is_string()]
        if spelled and not self.parses_text:
            raise SpelledNumbers(
                f"The column `{spelled[0]}` of {self.cells.label} is text. Cast it to a number."
            )
        numbers = {name: _as_float(self.table[name]) for name in names if name not in spelled}
        for name, number in zip(spelled, self.cells.numbers(*spelled), strict=True):
            numbers[name] = number.nullif(float("nan")).fill_null(self.cells.flag(name).cast("float64"))
        return [numbers[name] for name in names]

    def text(self, totals: ibis.Table, name: str) -> StringValue:
        """A key as text on any backend. Keys are cleaned after aggregation, when they are few."""
        if totals[name].type().is_string():
            return totals[name].strip().nullif("")
        return self.cells.of(totals).text(name)

    def by_outcome(self, totals: ibis.Table, keys: list[str], measures: list[str]) -> ibis.Table:
        """From a column `<measure>_<i>` for each outcome i, to a row for each with every key of `TEST`."""
        totals = totals.cache()
        named = {key: self.text(totals, key) for key in TEST if key in totals.columns}
        parts = [
            totals.select(
                *keys,
                **{"metric": ibis.literal(outcome), "experiment_id": ibis.literal(self._design.name)} | named,
                **{name: totals[f"{name}_{i}"] for name in measures},
            )
            for i, outcome in enumerate(self._design.outcome)
        ]
        return ibis.union(*parts)


def _as_float(value: Value) -> NumericValue:
    """Few warehouses cast a flag straight to a float."""
    return (value.cast("int32") if value.type().is_boolean() else value).cast("float64")


def finite(number: NumericValue) -> NumericValue:
    """NULL for NaN too, which both engines rank above every number."""
    return ibis.ifelse(number.abs() < LARGEST, number, None)
