"""A table of the page: its query, and how the page's script shows its fields. A download has every field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tarelift.report.overview import z_score
from tarelift.sql import literal

Column = dict[str, Any]
RANK = "priority_rank"
_EXPERIMENT_LINK = {"view": "experiment", "by": ["experiment_id", "variant", "metric"]}
GROUP_LINK = {"view": "group", "by": ["metric", "placebo_group"]}


@dataclass(frozen=True)
class Listing:
    """`table` has all the rows. The page holds at `most` so many, by `priority`, and never leaves out the
    first `n_needed` while it can make room by leaving out digits or the `spare` fields."""

    table: str
    fields: str
    source: str
    order: str
    columns: Sequence[Column]
    filters: Mapping[str, str] = field(default_factory=dict)
    priority: str = ""
    most: int = 50_000
    n_needed: int = 0
    spare: Sequence[str] = ()

    def ranked(self, most: int | None = None) -> str:
        """A query for its first rows by priority, or all, in the order of showing. Each has its `RANK`."""
        rank = f"row_number() over (order by {self.priority or self.order}) as {RANK}"
        cut = "" if most is None else f"qualify {RANK} <= {most}"
        return f"select {self.fields}, {rank} from {self.source} {cut} order by {self.order}"

    def layout(self) -> dict[str, Any]:
        return {"table": self.table, "columns": self.columns, "filters": self.filters}


def column(kind: str, title: str, *fields: str, **more: Any) -> Column:
    """`kind` names a format in formats.js. Of `more`:

    `link` is the view that a cell leads to, and `below` a field to show under it. `isBelow` puts the column
    under its row, and `isDull` hides it where all rows are alike. Columns with a field in `needs` make a
    second table, of the rows that have it.
    """
    return {"kind": kind, "title": title, "fields": fields, **more}


def with_interval(title: str, middle: str, prefix: str = "", kind: str = "effect") -> Column:
    return column(kind, title, middle, f"{prefix or middle}_lower", f"{prefix or middle}_upper")


def picture(**stages: Column) -> Column:
    """The intervals of other columns, drawn side by side in the colours that the keywords name."""
    first, *_ = stages.values()
    return column(
        "picture", "", *first["fields"], stages={name: own["fields"] for name, own in stages.items()}
    )


def worded(name: str, words: Mapping[str, str]) -> str:
    cases = " ".join(f"when {literal(code)} then {literal(text)}" for code, text in words.items())
    return f"case {name} {cases} else {name} end"


def with_metrics(table: str) -> str:
    return f"{table} as own join judged_metrics using (metric)"


def bounds(level: float, prefix: str = "estimate", middle: str = "estimate", error: str = "std_error") -> str:
    margin = f"{z_score(level)} * {error}"
    return f"{middle} - {margin} as {prefix}_lower, {middle} + {margin} as {prefix}_upper"


METRIC = column("name", "Metric", "metric", below="unit", isDull=True)
VARIANT = column("name", "Variant", "variant", isDull=True)
ID = column("name", "Experiment", "experiment_id", link=_EXPERIMENT_LINK)
NOTE = column("prose", "Note", "note")
RAW, SHRUNK = with_interval("Raw", "raw_estimate", "raw"), with_interval("Shrunk", "shrunk_mean", "shrunk")
CLAIMED, DELIVERED = (
    column("effect", "Claimed", "claimed_total"),
    with_interval("Likely delivered", "shrunk_total"),
)
OWN_NOTE = "nullif(own.status, 'ok') as note"
