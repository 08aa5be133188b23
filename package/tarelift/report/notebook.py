"""The charts as Plotly figures, for notebooks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from tarelift.errors import InputError, suggest
from tarelift.report import charts, row_charts
from tarelift.report.details import (
    Detail,
    Group,
    find_rows,
    read_details,
    read_groups,
    read_paths,
    read_pooled_coverage,
)
from tarelift.report.drawing import ADJUSTED, GRID, INK, PLACEBO, RAW, Spec, label, points
from tarelift.report.filling import fill
from tarelift.report.listings import of_experiments
from tarelift.report.listings.listing import Listing
from tarelift.report.outputs import Outputs, Row, in_memory
from tarelift.report.overview import read_overview, z_score

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_MEASURES = {"mae": "Mean absolute error", "bias": "Bias", "coverage": "Coverage"}


@dataclass(frozen=True, repr=False)
class Plots:
    """The charts of an analysis. `metric` defaults to the one that the report opens with.

    `refit` gives a metric's table of effect quantiles under each distribution method.
    """

    _tables: Mapping[str, "pa.Table"]
    _refit: Callable[[str], Mapping[str, "pa.Table"]]

    def __repr__(self) -> str:
        return f"Charts: {', '.join(f'{name}()' for name in dir(self) if not name.startswith('_'))}"

    def forest(self, metric: str | None = None, group: str | None = None) -> Figure:
        """A placebo group's experiments and placebos. `group` defaults to the most biased one."""
        with self._opened(metric) as (outputs, summary, level):
            drawn = _group(outputs, summary, group)
        chart = charts.forest(drawn, level)
        return _titled(chart, "Placebos beside the experiments", summary, drawn.bias.placebo_group)

    def calibration(self, metric: str | None = None, group: str | None = None) -> Figure:
        """How often intervals cover the placebos of one group, or by default of all."""
        with self._opened(metric) as (outputs, summary, _):
            drawn = _group(outputs, summary, group)
            coverage = read_pooled_coverage(outputs, summary.metric) if group is None else drawn.coverage
        return _titled(charts.calibration(coverage), "Calibration", summary, group)

    def estimates(self, metric: str | None = None, experiments: str | Sequence[str] | None = None) -> Figure:
        """Raw, adjusted and shrunk estimates of the given experiment ids, or else of the best claims."""
        with self._opened(metric) as (outputs, summary, level):
            if experiments is None:
                rows = read_details(outputs, [summary], level)[0].compared
            else:
                ids = [experiments] if isinstance(experiments, str) else [str(name) for name in experiments]
                rows = find_rows(outputs, "from judged_effects", summary.metric, ids)
        if not rows:
            raise InputError(f"Name the `experiments` of `{summary.metric}` to draw.")
        return _titled(charts.estimates(rows), "Claims, corrected", summary)

    def segments(self, metric: str | None = None, *, experiment: str, variant: str | None = None) -> Figure:
        """An experiment's segments, raw and shrunk. `variant` defaults to its first."""
        with self._opened(metric) as (outputs, summary, level):
            rows = _of_variant(outputs, of_experiments.segments(level), summary, experiment, variant)
        chart = fill(row_charts.segments(summary.is_lift), rows, [row.segment for row in rows])
        return _titled(chart, "Segments", summary, rows[0].experiment_id)

    def looks(self, metric: str | None = None, *, experiment: str, variant: str | None = None) -> Figure:
        """An experiment's raw estimate at each snapshot. `variant` defaults to its first."""
        with self._opened(metric) as (outputs, summary, level):
            rows = _of_variant(outputs, of_experiments.looks(level), summary, experiment, variant)
        chart = fill(row_charts.looks(summary.is_lift), rows, [str(row.date or "") for row in rows])
        return _titled(chart, "Looks", summary, rows[0].experiment_id)

    def panel(self, metric: str | None = None, experiment: str | None = None) -> Figure:
        """A panel's treated units against their counterfactual. By default, those of the largest estimate."""
        with self._opened(metric) as (outputs, summary, _):
            paths = read_paths(outputs, 1, metric, None if experiment is None else str(experiment))
        if not paths:
            raise InputError(
                f"`{summary.metric}` has no such estimate from a panel. `.panel_totals` lists them."
            )
        first = paths[0][0]
        return _titled(charts.path(paths[0]), "Observed against counterfactual", first, first.experiment_id)

    def pairs(self, metric: str | None = None) -> Figure:
        """How other metrics' true effects, and their noise, correlate with this one's."""
        detail = self._detail(metric)
        if not detail.pairs:
            raise InputError(f"`{detail.summary.metric}` shares too few experiments with any other metric.")
        return _titled(charts.pairs(detail), "Metrics that move together", detail.summary)

    def backtests(self, metric: str | None = None) -> Figure:
        """What raw estimates promised and Tarelift predicted, beside what was then measured."""
        detail = self._detail(metric)
        if not detail.backtests:
            raise InputError(
                f"`{detail.summary.metric}` has no dates, looks, re-runs or holdouts to backtest on."
            )
        return _titled(charts.backtests(detail), "Backtests", detail.summary)

    def plans(self, metric: str | None = None) -> Figure:
        """What a test of each size would gain, by itself and for the traffic that it takes."""
        detail = self._with_distribution(metric)
        return _titled(charts.plans(detail), "Gain by size of test", detail.summary)

    def simex(self, metric: str | None = None) -> Figure:
        """Percentiles against the noise: solid where simulated, dotted where extrapolated."""
        detail = self._with_distribution(metric)
        return _titled(charts.simex(detail), "SIMEX curves", detail.summary)

    def distribution(self, metric: str | None = None) -> Figure:
        """The observed distribution, and the true one with its band."""
        detail = self._with_distribution(metric)
        return _titled(charts.distribution(detail), "Observed and true effects", detail.summary)

    def methods(self, metric: str | None = None, truth: Sequence[float] | None = None) -> Figure:
        """The true distribution by each `distribution_method`. `truth` is a simulation's true effects."""
        detail = self._with_distribution(metric)
        refits = self._refit(detail.summary.metric)
        fits = {method: table["effect"].to_pylist() for method, table in refits.items()}
        return _titled(charts.methods(detail, fits, truth), "True effects by method", detail.summary)

    def policies(self, metric: str | None = None) -> Figure:
        """The expected gain against alpha, and that of the posterior rule."""
        detail = self._with_distribution(metric)
        return _titled(charts.policies(detail), "Gain by launch rule", detail.summary)

    def impact(self, metric: str | None = None, by: Literal["period", "team"] = "period") -> Figure:
        """What launches claimed and likely delivered, by quarter or by team."""
        if by not in ("period", "team"):
            raise InputError(f"`by` is {by!r}. Give 'period' or 'team'.")
        detail = self._detail(metric)
        if not charts.impact_rows(detail, by):
            raise InputError(
                f"Impact by {by} needs a `{'date' if by == 'period' else by}` column in the experiments."
            )
        return _titled(charts.impact(detail, by), f"Impact by {by}", detail.summary)

    @contextmanager
    def _opened(self, metric: str | None) -> Iterator[tuple[Outputs, Row, float]]:
        """The tables, the metric's row of the overview, and the level of intervals."""
        with in_memory(self._tables) as outputs:
            overview = read_overview(outputs)
            summaries: dict[Any, Row] = {row.metric: row for row in overview.metrics}
            if metric is not None and metric not in summaries:
                raise InputError(f"There is no metric `{metric}`. {suggest(str(metric), summaries)}")
            yield outputs, summaries.get(metric, overview.lead), overview.scope.level

    def _detail(self, metric: str | None) -> Detail:
        with self._opened(metric) as (outputs, summary, level):
            return read_details(outputs, [summary], level)[0]

    def _with_distribution(self, metric: str | None) -> Detail:
        detail = self._detail(metric)
        if not detail.quantiles:
            raise InputError(
                f"`{detail.summary.metric}` has no effect distribution ({detail.summary.status})."
            )
        return detail


def plot_study(study: "pd.DataFrame", measure: str | None = None, level: float = 0.9) -> Figure:
    """A `simulation_study` as panels: rows of error, bias and coverage, and a column for each scenario.

    `measure` picks one of `mae`, `bias` and `coverage`. `level` is the study's `interval_level`, which
    coverage should reach. Whiskers are 90% intervals for the simulation's own error.
    """
    if measure is not None and measure not in _MEASURES:
        raise InputError(f"There is no measure `{measure}`. {suggest(measure, _MEASURES)}")
    measures = [measure] if measure else list(_MEASURES)
    grid = [name for name in study.columns if name not in ("approach", "measure", "mean", "std_error")]
    varied = [name for name in grid if study[name].nunique() > 1] or grid[:2]
    scenarios = list(study.groupby(varied))
    titles = [
        "<br>".join(f"{name} = {value:g}" for name, value in zip(varied, key, strict=True))
        for key, _ in scenarios
    ]
    figure = make_subplots(len(measures), len(scenarios), shared_yaxes=True, column_titles=titles)
    for row, shown in enumerate(measures, 1):
        for place, (_, results) in enumerate(scenarios, 1):
            for approach, colour in (("raw", RAW), ("adjusted", ADJUSTED)):
                found = results[(results["measure"] == shown) & (results["approach"] == approach)]
                error = {"array": (z_score(0.9) * found["std_error"]).tolist(), "width": 0}
                trace = points(approach, [], found["mean"].tolist(), colour, size=9)
                figure.add_trace(trace | {"x": [approach], "error_y": error}, row, place)
        figure.update_yaxes(title_text=_MEASURES[shown], row=row, col=1)
        aim = level if shown == "coverage" else 0
        figure.add_hline(aim, row=row, line={"color": PLACEBO, "dash": "dash", "width": 1})
    figure.update_xaxes(range=[-0.7, 1.7]).update_yaxes(gridcolor=GRID, zeroline=False)
    return figure.update_annotations(font_size=12).update_layout(
        template="none",
        showlegend=False,
        font_color=INK,
        height=120 + 210 * len(measures),
        margin={"t": 30 + 16 * len(varied)},
    )


def _group(outputs: Outputs, summary: Row, name: str | None) -> Group:
    for group in read_groups(outputs, 1, summary.metric, name):
        return group
    where = "" if name is None else f" in a group `{name}`"
    raise InputError(f"`{summary.metric}` has no placebos{where}. `.bias` lists the groups.")


def _of_variant(
    outputs: Outputs, listing: Listing, summary: Row, experiment: str, variant: str | None
) -> list[Row]:
    what = f"rows in `.{listing.table}` for"
    rows = find_rows(outputs, listing.ranked(), summary.metric, [str(experiment)], what)
    variants = [row.variant for row in rows]
    if variant is not None and variant not in variants:
        raise InputError(f"`{experiment}` has no variant `{variant}`. {suggest(variant, set(variants))}")
    return [row for row in rows if row.variant == (variant or variants[0])]


def _titled(spec: Spec, title: str, of: Row, group: str | None = None) -> Figure:
    names = [label(name) for name in (of.metric, group) if name and name not in ("effect", "all")]
    text = f"{title}: {', '.join(names)}" if names else title
    heading = {"text": text, "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 14}}
    height = spec["layout"]["height"] + 60
    return Figure(fill(spec, [], [])).update_layout(
        template="none", title=heading, margin_t=76, height=height
    )
