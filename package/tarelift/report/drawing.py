"""The parts that charts are made of.

A figure is a plain dictionary in Plotly's format. Plotly's classes check each value as it is set, which
would take most of the time of a report with hundreds of metrics.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from tarelift.report.wording import shorten

Spec: TypeAlias = dict[str, Any]
Values: TypeAlias = Sequence[float | None]

# One colour for each stage everywhere, from a palette that colour-blind readers can tell apart.
RAW, ADJUSTED, SHRUNK, PLACEBO = "#d9730d", "#2b7bba", "#0b7a5c", "#7a8491"
INK, GRID = "#1d2733", "#e8ebee"
HEIGHT = 350

# Plotly reads tags in any label, `$` as TeX in notebooks, and `%{` as a template.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%": "&#37;"})
_AXIS = {"gridcolor": GRID, "zerolinecolor": "#9aa3ad", "automargin": True, "exponentformat": "power"}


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
            "font": {
                "family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif",
                "size": 12,
                "color": INK,
            },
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


def named_axis(names: Sequence[str], most: int, **more: Any) -> Spec:
    """Places 0, 1, ..., at `most` so many named. A category axis would merge names shortened alike."""
    places = range(0, len(names), 1 + (len(names) - 1) // most)
    ticks = {"tickvals": list(places), "ticktext": [label(names[place], 21) for place in places]}
    return {**_AXIS, **ticks, "showgrid": False, "zeroline": False, "range": [-0.6, len(names) - 0.4], **more}


def line(name: str, x: Values, y: Values, colour: str, dash: str = "solid", **more: Any) -> Spec:
    style = {"color": colour, "width": 2, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": rounded(x),
        "y": rounded(y),
        "line": style,
        **more,
    }


def points(
    name: str, x: Values, y: Values, colour: str, symbol: str = "circle", size: int = 7, **more: Any
) -> Spec:
    style = {"color": colour, "size": size, "symbol": symbol}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": rounded(x),
        "y": rounded(y),
        "marker": style,
        **more,
    }


def band(name: str, x: Values, y: Values, colour: str) -> Spec:
    """`x` and `y` go round its outline."""
    red, green, blue = bytes.fromhex(colour[1:])
    fill = {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},0.2)", "hoverinfo": "skip"}
    return line(name, x, y, colour, mode="none", **fill)


def whiskers(middle: Values, lower: Values, upper: Values, colour: str) -> Spec:
    def gaps(starts: Values, ends: Values) -> Values:
        return rounded(None if a is None or b is None else b - a for a, b in zip(starts, ends, strict=True))

    return {
        "array": gaps(middle, upper),
        "arrayminus": gaps(lower, middle),
        "color": colour,
        "width": 0,
        "thickness": 1.4,
    }


def hover(texts: Iterable[str]) -> Spec:
    """Users' text within `texts` must have been through `label`."""
    return {"hovertext": list(texts), "hoverinfo": "text"}


def column(rows: Iterable[Any], name: str) -> list[Any]:
    return [getattr(row, name) for row in rows]
