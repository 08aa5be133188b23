"""Charts with a mark or a few for each row, left blank for `fill` or the page."""

from collections.abc import Sequence
from typing import NamedTuple

from tarelift.report.drawing import ADJUSTED, RAW, SHRUNK, Spec, axis, figure, points
from tarelift.report.filling import NAME, PLACE, TICK, blank


class Series(NamedTuple):
    """A field of the rows, as one kind of mark. The fields of its interval start with `prefix`."""

    name: str
    field: str
    prefix: str | None
    colour: str
    symbol: str


CORRECTED = (
    Series("Raw", "raw_estimate", "raw", RAW, "circle"),
    Series("Adjusted", "adjusted_mean", "adjusted", ADJUSTED, "square"),
    Series("Shrunk", "shrunk_mean", "shrunk", SHRUNK, "diamond"),
)


def stage_marks(stage: Series, along: str, is_lift: bool) -> Spec:
    """Its values run `along` x or y."""
    style = ".3p" if is_lift else ".3~r"
    marks = points(stage.name, [], [], stage.colour, stage.symbol, 8) | {along: blank(stage.field)}
    text = f"%{{hovertext}}<br>{stage.name}: %{{{along}:{style}}}"
    if stage.prefix:
        lower, upper = f"{stage.prefix}_lower", f"{stage.prefix}_upper"
        gaps = {"array": blank(upper, less=stage.field), "arrayminus": blank(stage.field, less=lower)}
        marks[f"error_{along}"] = {**gaps, "color": stage.colour, "width": 0, "thickness": 1.4}
        marks["customdata"] = blank([lower, upper])
        text += f"<br>%{{customdata[0]:{style}}} to %{{customdata[1]:{style}}}"
    return marks | {"hovertext": blank(NAME), "hovertemplate": f"{text}<extra></extra>"}


def side_by_side(stages: Sequence[Series], x: Spec, is_lift: bool) -> Spec:
    """The rows run down the chart, and the stages down each row."""
    traces = [
        stage_marks(stage, "x", is_lift) | {"y": blank(PLACE, plus=0.21 * (order - (len(stages) - 1) / 2))}
        for order, stage in enumerate(stages)
    ]
    ticks = {"tickvals": blank(PLACE), "ticktext": blank(TICK), "showgrid": False, "zeroline": False}
    y = axis("", autorange="reversed", **ticks)
    return figure(traces, x | {"rangemode": "tozero"}, y, height=90) | {"row_height": 30}


def variants(is_lift: bool) -> Spec:
    return side_by_side(CORRECTED, axis("Effect", is_lift), is_lift) | {"row_height": 60}


def segments(is_lift: bool) -> Spec:
    raw, _, shrunk = CORRECTED
    return side_by_side([raw, shrunk], axis("Effect", is_lift), is_lift) | {"row_height": 44}


def looks(is_lift: bool) -> Spec:
    marks = stage_marks(Series("Raw", "estimate", "estimate", RAW, "circle"), "y", is_lift)
    marks |= {
        "x": blank("look_number"),
        "mode": "lines+markers",
        "line": {"color": RAW, "width": 1, "dash": "solid"},
    }
    marks["marker"]["size"] = 5
    x = axis("Look", tickformat="d", showgrid=False, zeroline=False, nticks=6)
    return figure([marks], x, axis("Estimate", is_lift, rangemode="tozero"))


def of_an_experiment() -> dict[str, list[Spec]]:
    """By the listing whose rows fill it, each chart for plain effects and then for lifts."""
    charts = {"effects": variants, "segments": segments, "looks": looks}
    return {name: [chart(False), chart(True)] for name, chart in charts.items()}
