"""What a preset is, and the table that it works on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import ibis
from ibis.expr.types import BooleanValue, NumericValue, StringValue

from tarelift.errors import InputError
from tarelift.estimates.faults import Fault
from tarelift.estimates.presets.sql_steps import SqlSteps
from tarelift.estimates.stated import stated_level
from tarelift.io.cells import CellReader, builtin
from tarelift.schema import SOURCE
from tarelift.settings import Settings

Columns = dict[str, ibis.Value]
Keys = Sequence[str | ibis.Value]
TEST_IDS = ("experiment_id", "placebo_id")
STATED = ("estimate", "std_error")


class Export(SqlSteps):
    """Typed rows, with the export's own columns under `exported(name)`, and the faults found in them."""

    def __init__(self, rows: ibis.Table, role: str, settings: Settings) -> None:
        super().__init__(rows)
        self.role, self.settings = role, settings
        self._typed = [name for name in rows.columns if not name.startswith(exported(""))]
        self._faults: list[Fault] = []
        level = stated_level(rows, settings)
        # `level` is that of the intervals, where the user states it.
        self.level, self._blank = self.keep(
            level if isinstance(level, ibis.Value) else ibis.literal(level, "float64"), ibis.null("float64")
        )

    def __contains__(self, name: str) -> bool:
        return exported(name) in self.rows

    def __getitem__(self, name: str) -> ibis.Value:
        """NULL if the export lacks that column."""
        return self.rows[exported(name)] if name in self else self._blank

    def across(
        self, how: str, value: ibis.Value, by: Keys, where: BooleanValue | None = None, up_to: Keys = ()
    ) -> ibis.Value:
        """An aggregate, such as `max`, of the rows that agree on `by`, or of those no later in `up_to`."""
        value = self.current(value if where is None else where.ifelse(value, None))
        frame = ibis.range_window(preceding=None, following=0) if up_to else ibis.window()
        return getattr(value, how)().over(frame.group_by(self._bound(by)).order_by(self._bound(up_to)))

    def rank(self, by: Keys, order: Keys) -> NumericValue:
        """From 0, among the rows that agree on `by`. Ties share theirs."""
        return ibis.dense_rank().over(group_by=self._bound(by), order_by=self._bound(order))

    def _bound(self, keys: Keys) -> list[ibis.Value]:
        """Names that the table lacks are skipped."""
        present = (key for key in keys if not isinstance(key, str) or key in self.rows)
        return [self.rows[key] if isinstance(key, str) else self.current(key) for key in present]

    def flag(self, applies: BooleanValue, problem: str, fix: str, severity: str = "error") -> None:
        self._faults.append(Fault(applies, problem, fix, severity))

    def converted(self, columns: Columns) -> tuple[ibis.Table, list[Fault]]:
        """Tarelift's columns, with these in place of the export's own, and the faults."""
        kept = {name: self.rows[name] for name in self._typed}
        marks = {f"fault_{at}": fault.applies for at, fault in enumerate(self._faults)}
        rows = self.finish(**kept | columns | marks)
        return rows, [
            fault._replace(applies=rows[name]) for name, fault in zip(marks, self._faults, strict=True)
        ]

    def refuse_scale(self, scale: str, others: str) -> None:
        if self.settings.effect_scale == scale:
            raise InputError(f"The preset {self.settings.preset} needs `tarelift_effect_scale` {others}.")


@dataclass(frozen=True)
class Preset:
    """`convert` makes Tarelift's columns, always among them those that `gives` names, from the export's
    `numbers`, all needed, and such of its `extras` as it has. `columns` are only renamed, where present.

    `labels` reads ids and dates. It is given the headers that are already found, and those win.
    """

    numbers: tuple[str, ...]
    convert: Callable[[Export], Columns]
    gives: tuple[str, ...] = STATED
    extras: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: Callable[[CellReader, Mapping[str, str]], Columns] = lambda cells, headers: {}
    holds_placebos: bool = False


def exported(name: str) -> str:
    return f"export_{name}"


def file_stem(cells: CellReader) -> StringValue | None:
    if SOURCE not in cells.table:
        return None
    name = builtin("parse_filename", "string", cells.table[SOURCE])
    return name.re_replace(r"(?i)\.\w+(\.gz|\.zst)?(#.*)?$", "")


def is_near(
    value: NumericValue, target: NumericValue | float, tolerance: NumericValue | float
) -> BooleanValue:
    """Within that share of the target. False if either is NULL."""
    size = abs(target) if isinstance(target, float) else target.abs()
    return ((value - target).abs() <= tolerance * size).fill_null(False)


def finite(value: NumericValue) -> NumericValue:
    return (value.abs() < float("inf")).ifelse(value, None)
