"""Assemble the report: one HTML file that needs nothing else."""

import gzip
import json
from base64 import b64encode
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tarelift.report import answers, listings, sections, wording
from tarelift.report.details import Detail, list_effects, list_groups, read_details
from tarelift.report.drawing import column
from tarelift.report.outputs import Outputs, Row, in_database
from tarelift.report.overview import Overview, read_overview

MAX_BYTES = 10_000_000
# How much a page holds. Groups and experiments are shared among its metrics.
_ROOM = {
    "metrics": 5000,
    "charted": 300,
    "drawn_groups": 300,
    "groups": 3000,
    "experiments": 20_000,
    "issues": 1000,
}
_MOST_DRAWN_GROUPS = 20


def write_report(database: Path | str, out: Path | str, schema: str | None = None) -> None:
    """Write the report of a DuckDB file, which is opened read-only.

    `schema` is needed only where several schemas hold Tarelift's tables.
    """
    with in_database(Path(database), schema) as outputs:
        write_page(outputs, Path(out))


def write_page(outputs: Outputs, out: Path) -> None:
    overview, room = read_overview(outputs), _ROOM
    # Only very long names overfill a page.
    while len(page := _render_page(outputs, overview, room).encode()) >= MAX_BYTES:
        room = {name: (most + 1) // 2 for name, most in room.items()}
    out.parent.mkdir(parents=True, exist_ok=True)
    # Written beside the old page and then swapped in, so that a failed write leaves that one whole.
    try:
        with TemporaryDirectory(prefix=".tarelift-", dir=out.resolve().parent) as scratch:
            draft = Path(scratch, out.name)
            draft.write_bytes(page)
            if out.exists():
                draft.chmod(out.stat().st_mode)
            draft.replace(out.resolve())
    except OSError as error:
        raise OSError(f"Can't write {out}: {error.strerror}.") from error


def render_answers(overview: Overview, footer: str) -> str:
    """The top of the page, for a notebook."""
    return _render(
        "notebook.html", scope=answers.scope(overview), answers=answers.answers(overview), footer=footer
    )


def _render_page(outputs: Outputs, overview: Overview, room: dict[str, int]) -> str:
    from plotly.offline import get_plotlyjs

    listed, charted = overview.metrics[: room["metrics"]], overview.metrics[: room["charted"]]
    names = column(charted, "metric")
    n_drawn = min(max(room["drawn_groups"] // len(charted), 2), _MOST_DRAWN_GROUPS)
    n_effects, n_groups = column(charted, "n_experiments"), column(charted, "n_groups")
    effects = list_effects(outputs, names, _fair_share(n_effects, room["experiments"]))
    groups = list_groups(outputs, names, _fair_share(n_groups, room["groups"]))
    all_groups = sum(column(overview.metrics, "n_groups"))
    issues = outputs.rows(_ISSUES, most=room["issues"])
    return _render(
        "page.html",
        scope=answers.scope(overview),
        answers=answers.answers(overview),
        names=names,
        sections=[
            _pack(_section(detail, effects[detail.summary.metric], groups[detail.summary.metric]))
            for detail in read_details(outputs, charted, overview.level, n_drawn)
        ],
        metrics=listed,
        issues=issues,
        listings=_pack({"metrics": listings.metrics(listed), "issues": listings.issues(issues)}),
        left_out=_left_out(
            ("metrics have charts", len(charted), len(overview.metrics), "metrics"),
            ("metrics are listed", len(listed), len(overview.metrics), "metrics"),
            ("estimates are listed", sum(map(len, effects.values())), overview.scope.n_estimates, "effects"),
            ("placebo groups are listed", sum(map(len, groups.values())), all_groups, "bias"),
            ("input problems are listed", len(issues), issues[0].n if issues else 0, "input_issues"),
        ),
        plotly=get_plotlyjs(),
    )


# Taking the rows of each reason in turn keeps a rare reason from being crowded out.
_ISSUES = """
select * exclude (row_as_given), count(*) over () as n from input_issues
order by row_number() over (partition by reason order by input, source, row_id), severity, reason
limit $most
"""


def _section(detail: Detail, effects: list[Row], groups: list[Row]) -> dict[str, Any]:
    """The section's HTML, with the figures and tables that its elements refer to by number."""
    metric, figures = detail.summary, []

    def place(panel: sections.Panel) -> int:
        figures.append(panel.figure)
        return len(figures) - 1

    is_pooled = metric.n_checked_groups > len(detail.groups)
    html = _render(
        "metric.html",
        metric=metric,
        place=place,
        key_figures=sections.key_figures(metric),
        drawn_groups=[(one.bias, sections.group_panels(detail, one, is_pooled)) for one in detail.groups],
        estimates=sections.estimates_panel(detail),
        paths=sections.path_panels(detail),
        distribution=sections.distribution_panels(detail),
        decisions=sections.impact_panels(detail) + sections.policy_panel(detail),
        has_dates=any(row.period != "all" for row in detail.impact),
        n_effects=len(effects),
        n_groups=len(groups),
    )
    tables = {"experiments": listings.experiments(effects), "groups": listings.groups(groups)}
    return {"html": html, "figures": figures, "listings": tables}


def _fair_share(sizes: list[int], room: int) -> int:
    """The most rows that any metric may have, when small ones pass their spare room to the rest."""
    for n_done, size in enumerate(sorted(sizes)):
        if size > (most := room // (len(sizes) - n_done)):
            return max(most, 1)
        room -= size
    return max(sizes)


def _left_out(*parts: tuple[str, int, int, str]) -> list[str]:
    return [
        f"{shown:,} of {n:,} {what} (all are in tarelift__{table})"
        for what, shown, n, table in parts
        if shown < n
    ]


def _pack(content: dict[str, Any]) -> str:
    """Compressed, so that hundreds of metrics fit. In base64, no name can end the script that holds it."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("tarelift.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shorten": wording.shorten, "count": wording.count, "commas": "{:,}".format}
    return environment
