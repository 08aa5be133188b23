"""Charts with blanks for rows. The page fills them in for the open experiment, as `fill` does here."""

from collections.abc import Sequence
from typing import Any

from tarelift.report.drawing import Spec, label
from tarelift.report.outputs import Row

# Fields that every row gains: its name, that name cut short for an axis, and its place from 0.
NAME, TICK, PLACE = "name", "tick", "place"


def blank(field: str | Sequence[str], less: str | None = None, plus: float = 0) -> Spec:
    """Stands for a field of each row, `less` another and `plus` a number; or for several fields, as lists."""
    return {"blank": field, "less": less, "plus": plus}


def fill(chart: Spec, rows: Sequence[Row], names: Sequence[str]) -> Spec:
    """A trace that gets no value is left out, and the chart grows by its `row_height` for each row."""
    fields = [
        vars(row) | {NAME: label(name), TICK: label(name, 21), PLACE: place}
        for place, (row, name) in enumerate(zip(rows, names, strict=True))
    ]

    def cell(row: dict[str, Any], blank: Any, less: str | None, plus: float) -> Any:
        if not isinstance(blank, str):
            return [row[field] for field in blank]
        if row[blank] is None or blank in (NAME, TICK):
            return row[blank]
        return None if less and row[less] is None else row[blank] - (row[less] if less else 0) + plus

    def filled(part: Any) -> Any:
        if isinstance(part, dict) and "blank" in part:
            return [cell(row, **part) for row in fields]
        return {key: filled(value) for key, value in part.items()} if isinstance(part, dict) else part

    traces, layout = [filled(trace) for trace in chart["data"]], filled(chart["layout"])
    layout["height"] += chart.get("row_height", 0) * len(rows)
    drawn = [one for one in traces if all(any(value is not None for value in one[axis]) for axis in "xy")]
    return {"data": drawn, "layout": layout}
