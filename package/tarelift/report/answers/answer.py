"""The shape of an answer, and the phrases that answers share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from tarelift.report.outputs import Row
from tarelift.report.overview import Overview
from tarelift.report.wording import amount, named


class Line(NamedTuple):
    """`link` is the address of the rows behind the text."""

    text: str
    link: str = ""


class Bar(NamedTuple):
    """It runs from `start` to `end` of a track that runs from 0 to 1."""

    name: str
    figure: str
    start: float
    end: float
    colour: str


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    lines: Sequence[Line]
    more: Line
    bars: Sequence[Bar] = ()
    is_alarm: bool = False


def address(view: str, **choices: str) -> str:
    """Of a view of the page. A choice that names a column filters the view's table."""
    return f"#{view}?{urlencode(choices)}" if choices else f"#{view}"


def bars(metric: Row, **amounts: tuple[str, float]) -> list[Bar]:
    """Named amounts by their colour, on one track. Those below zero run leftwards."""
    values = [0, *(value for _, value in amounts.values())]
    low, span = min(values), max(values) - min(values) or 1
    return [
        Bar(name, amount(value, metric), (min(value, 0) - low) / span, (max(value, 0) - low) / span, colour)
        for colour, (name, value) in amounts.items()
    ]


def on(row: Row, overview: Overview) -> str:
    """Names the row's metric, unless it is the only one."""
    return f" on {named(row.metric)}" if len(overview.metrics) > 1 else ""


def metric_name(row: Row) -> str:
    return "the metric" if row.metric == "effect" else named(row.metric)
