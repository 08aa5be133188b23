"""The HTML that belongs to one metric, placebo group or panel. The page unpacks a part to show it."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from tarelift.report import panels
from tarelift.report.details import Detail, Group, read_details, read_groups, read_paths
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import Overview
from tarelift.report.rendering import render

# A kind of part, then the names that pick one out.
Key = tuple[str, ...]
MOST_METRICS, MOST_GROUPS, MOST_PATHS = 300, 300, 200


def parts(outputs: Outputs, overview: Overview) -> Iterator[tuple[Key, str]]:
    """The most wanted first, and the kinds in turn, so that none is crowded out."""
    level, is_neutral = overview.scope.level, overview.kind == "studies"
    details = read_details(outputs, overview.metrics[:MOST_METRICS], level)
    groups, paths = read_groups(outputs, MOST_GROUPS), read_paths(outputs, MOST_PATHS)
    yield ("opening",), _render(_opening(overview, details[0], groups, paths))
    for detail, group, path in zip_longest(details, groups, paths):
        if detail:
            yield from _of_metric(detail, is_neutral)
        if group:
            yield (
                ("group", group.bias.metric, group.bias.placebo_group),
                _render(panels.group_panels(group, level)),
            )
        if path:
            first = path[0]
            yield (
                ("path", first.metric, first.experiment_id, first.variant),
                _render([panels.path_panel(path)]),
            )


def _opening(
    overview: Overview, lead: Detail, groups: list[Group], paths: list[list[Row]]
) -> list[panels.Panel]:
    """The two charts that say most."""
    shown = panels.estimates_panels(lead, overview.kind == "studies")
    if overview.kind == "programme":
        shown = panels.impact_panels(lead)[:1] + shown
    elif overview.kind == "experiment" and paths:
        shown = [panels.path_panel(paths[0])]
    if groups and groups[0].bias.metric_rank == 1:
        shown += panels.group_panels(groups[0], lead.level)[:1]
    return shown[:2]


def _of_metric(detail: Detail, is_neutral: bool) -> Iterator[tuple[Key, str]]:
    metric = detail.summary
    shown = panels.distribution_panels(detail) + panels.estimates_panels(detail, is_neutral)
    figures = [] if is_neutral or not detail.quantiles else panels.key_figures(metric)
    yield ("metric", metric.metric), _render(shown, metric=metric, figures=figures, is_neutral=is_neutral)
    others = {"pairs": panels.pair_panels}
    if not is_neutral:
        others |= {
            "backtests": panels.backtest_panels,
            "teams": panels.impact_panels,
            "plans": panels.planning_panels,
        }
    for kind, make in others.items():
        if shown := make(detail):
            yield (kind, metric.metric), _render(shown)


def _render(shown: list[panels.Panel], **more: Any) -> str:
    return render("part.html", panels=shown, **{"metric": None, **more})
