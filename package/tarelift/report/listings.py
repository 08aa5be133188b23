"""The page's tables, as data that its script searches, sorts and formats."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

from tarelift.report.answers import kept_share
from tarelift.report.drawing import Spec, rounded
from tarelift.report.outputs import Row
from tarelift.report.overview import VERDICTS
from tarelift.report.wording import chance, interval, level_name, number, share, shorten


class Column(NamedTuple):
    """A cell is text, or a number to sort by with its wording and perhaps a second line."""

    title: str
    cell: Callable[[Row], Any]
    is_number: bool = False


_STATUS = Column("Note", lambda row: None if row.status == "ok" else row.status)


def experiments(rows: list[Row]) -> Spec:
    return _listing(
        rows,
        _text("Experiment", "experiment_id"),
        *[_text("Variant", "variant")] * any(row.variant != "treatment" for row in rows),
        _effect("Raw", "raw_estimate", "raw"),
        *[_effect("Adjusted", "adjusted_mean", "adjusted")] * any(row.is_adjusted for row in rows),
        _effect("Shrunk", "shrunk_mean", "shrunk"),
        _number("Chance it helps", "prob_improves", chance),
        Column("Outcome", _outcome),
        *[_text("Placebo group", "placebo_group")] * any(row.placebo_group != "all" for row in rows),
        _text("Team", "team"),
        _text("Date", "date"),
        *[_STATUS] * (len({row.status for row in rows}) > 1),
    )


def groups(rows: list[Row]) -> Spec:
    level = next((level_name(row.level) for row in rows if row.level), "")
    return _listing(
        rows,
        _text("Placebo group", "placebo_group"),
        Column("Finding", lambda row: VERDICTS[row.verdict]),
        _effect("Average bias", "bias_mean", "bias_mean"),
        _effect("Spread of bias", "bias_sd", "bias_sd", sign="-"),
        _number(f"Raw {level} covers", "raw_coverage", share),
        _number("Adjusted covers", "held_out_coverage", share),
        _number("Placebos", "n_placebos"),
        _number("Estimates", "n_served"),
        _text("Model", "model"),
        _STATUS,
    )


def metrics(rows: list[Row]) -> Spec:
    return _listing(
        rows,
        _text("Metric", "metric"),
        Column("Claimed", lambda row: _cell(row.claimed_total, number(row.claimed_total, row.is_lift)), True),
        _effect("Likely delivered", "shrunk_total", "shrunk_total"),
        Column("Share real", lambda row: _cell(kept_share(row), share(kept_share(row))), True),
        _number("Wins" if all(row.is_hypothetical for row in rows) else "Launches", "n_launches"),
        _number("Estimates", "n_experiments"),
        _number("Truly improve", "share_improving", share),
        Column("Better when", lambda row: "higher" if row.higher_is_better else "lower"),
        _STATUS,
    )


def issues(rows: list[Row]) -> Spec:
    return _listing(
        rows,
        Column("Id", lambda row: shorten(row.experiment_id or row.placebo_id or "") or None),
        _text("Reason", "reason", 400),
        _text("Fix", "fix", 400),
        Column("Outcome", lambda row: "used" if row.severity == "warning" else "set aside"),
        _text("Metric", "metric"),
        Column("Source", lambda row: row.source and shorten(PurePath(row.source).name)),
        _number("Row", "row_id"),
    )


def _listing(rows: list[Row], *columns: Column) -> Spec:
    """A column with nothing in it is left out."""
    filled = [(column, cells) for column in columns if any(cells := [column.cell(row) for row in rows])]
    return {
        "columns": [{"title": column.title, "isNumber": column.is_number} for column, _ in filled],
        "rows": list(zip(*(cells for _, cells in filled), strict=True)),
    }


def _cell(value: float | None, *lines: str) -> list[Any] | None:
    return None if value is None else [*rounded([value]), *lines]


def _text(title: str, key: str, longest: int = 200) -> Column:
    return Column(title, lambda row: (value := getattr(row, key)) and shorten(str(value), longest))


def _outcome(row: Row) -> str | None:
    launch = "launched" if row.is_recorded else "would launch"
    return ", ".join(["win"] * bool(row.is_win) + [launch] * bool(row.is_launched)) or None


def _number(title: str, key: str, wording: Callable[[Any], str] = "{:,}".format) -> Column:
    return Column(title, lambda row: None if (n := getattr(row, key)) is None else [n, wording(n)], True)


def _effect(title: str, key: str, prefix: str, sign: str = "+") -> Column:
    def cell(row: Row) -> Any:
        value, lower, upper = (getattr(row, name) for name in (key, f"{prefix}_lower", f"{prefix}_upper"))
        return _cell(value, number(value, row.is_lift, sign), interval(lower, upper, row.is_lift, sign))

    return Column(title, cell, True)
