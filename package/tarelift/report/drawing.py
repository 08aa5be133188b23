"""The parts that charts are made of.

A figure is a plain dictionary in Plotly's format. Plotly's classes check each value as it is set, which
would take most of the time of a report with hundreds of metrics.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tarelift.report.outputs import Row
from tarelift.report.wording import interval, number, shorten

Spec: TypeAlias = dict[str, Any]
Values: TypeAlias = Sequence[float | None]

# One colour for each stage everywhere. Colour-blind readers can tell them apart, on white or on black.
RAW, ADJUSTED, SHRUNK, PLACEBO, ODD = "#d9730d", "#3587cc", "#12946f", "#7f8996", "#c4559f"
INK, GRID, SHADE = "#1d2733", "#e8ebee", "rgba(127,137,150,0.18)"
HEIGHT = 320

# Plotly reads tags in any label, `$` as TeX in notebooks, and `%{` as a template.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%": "&#37;"})
_FONT = {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK}
_AXIS = {"gridcolor": GRID, "zerolinecolor": PLACEBO, "automargin": True, "exponentformat": "power"}


def label(text: str, longest: int = 60) -> str:
    """A user's text, which Plotly must show as it is."""
    return shorten(text, longest).translate(_ENTITIES)


def rounded(values: Iterable[float | None]) -> list[float | None]:
    """Further digits would only lengthen the page."""
    return [None if value is None else float(f"{value:.5g}") for value in values]


def figure(traces: list[Spec], x: Spec, y: Spec, **layout: Any) -> Spec:
    return {
        "data": traces,
        "layout": {
            "height": HEIGHT,
            "font": _FONT,
            "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "hovermode": "closest",
            "showlegend": True,
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "xaxis": x,
            "yaxis": y,
            **layout,
        },
    }


def axis(title: str, is_percent: bool = False, /, **more: Any) -> Spec:
    formats = {"tickformat": ".3~%", "hoverformat": ".3p"} if is_percent else {"hoverformat": ".3~r"}
    return {**_AXIS, **formats, "title": {"text": title, "standoff": 8}, **more}


def effect_axis(title: str, of: Row, **more: Any) -> Spec:
    """`of` has the metric's `is_lift` and `unit`."""
    return axis(f"{title}, {label(of.unit, 40)}" if of.unit else title, of.is_lift, **more)


def named_axis(names: Sequence[str], most: int, **more: Any) -> Spec:
    """Places 0, 1, ..., at `most` so many named. A category axis would merge names shortened alike."""
    places = range(0, len(names), 1 + (len(names) - 1) // most)
    ticks = {"tickvals": list(places), "ticktext": [label(names[place], 21) for place in places]}
    return {**_AXIS, **ticks, "showgrid": False, "zeroline": False, "range": [-0.6, len(names) - 0.4], **more}


def trace(kind: str, name: str, x: Values, y: Values, **more: Any) -> Spec:
    return {"type": kind, "name": name, "x": rounded(x), "y": rounded(y), **more}


def line(name: str, x: Values, y: Values, colour: str, dash: str = "solid", **more: Any) -> Spec:
    return trace("scatter", name, x, y, mode="lines", line={"color": colour, "width": 2, "dash": dash}) | more


def points(name: str, x: Values, y: Values, colour: str, symbol: str = "circle", size: int = 7) -> Spec:
    style = {"color": colour, "size": size, "symbol": symbol}
    return trace("scatter", name, x, y, mode="markers", marker=style)


def band(name: str, x: Values, y: Values, colour: str) -> Spec:
    """`x` and `y` go round its outline."""
    red, green, blue = bytes.fromhex(colour[1:])
    fill = {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},0.2)", "hoverinfo": "skip"}
    return line(name, x, y, colour, mode="none", **fill)


def hover(texts: Iterable[str]) -> Spec:
    """Users' text within `texts` must have been through `label`."""
    return {"hovertext": list(texts), "hoverinfo": "text"}


class Intervals(NamedTuple):
    """Named values, each with its bounds where it has any."""

    names: Sequence[str]
    middle: Values
    lower: Values
    upper: Values
    is_lift: bool

    def hover(self) -> Spec:
        names, middle, lower, upper, lift = self
        return hover(
            f"{label(name)}<br>{number(value, lift)}<br>{interval(low, high, lift)}".removesuffix("<br>")
            for name, value, low, high in zip(names, middle, lower, upper, strict=True)
        )

    def whiskers(self, along: str, colour: str) -> Spec:
        """`along` is x or y. They come with their hover text."""
        gaps = {"array": _gaps(self.middle, self.upper), "arrayminus": _gaps(self.lower, self.middle)}
        return {f"error_{along}": {**gaps, "color": colour, "width": 0, "thickness": 1.4}, **self.hover()}


def _gaps(starts: Values, ends: Values) -> Values:
    return rounded(None if a is None or b is None else b - a for a, b in zip(starts, ends, strict=True))


def column(rows: Iterable[Any], name: str) -> list[Any]:
    return [getattr(row, name) for row in rows]
