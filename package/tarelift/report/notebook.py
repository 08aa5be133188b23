"""The charts as Plotly figures, for notebooks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from tarelift.errors import InputError, suggest
from tarelift.report import charts
from tarelift.report.details import Detail, find_effects, read_details, read_paths
from tarelift.report.drawing import ADJUSTED, GRID, INK, PLACEBO, RAW, Spec, label, points
from tarelift.report.outputs import Row, in_memory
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
        detail = self._with_placebos(metric, group)
        (drawn,) = detail.groups
        chart = charts.forest(drawn, detail.level)
        return _titled(chart, "Placebos beside the experiments", detail, drawn.bias.placebo_group)

    def calibration(self, metric: str | None = None, group: str | None = None) -> Figure:
        """How often intervals cover the placebos of one group, or by default of all."""
        detail = self._with_placebos(metric, group)
        coverage = detail.coverage if group is None else detail.groups[0].coverage
        return _titled(charts.calibration(coverage), "Calibration", detail, group)

    def estimates(self, metric: str | None = None, experiments: str | Sequence[str] | None = None) -> Figure:
        """Raw, adjusted and shrunk estimates of the given experiment ids, or else of the best claims."""
        detail = self._detail(metric)
        rows = detail.compared
        if experiments is not None:
            with in_memory(self._tables) as outputs:
                ids = [experiments] if isinstance(experiments, str) else [str(name) for name in experiments]
                read_overview(outputs)
                rows = find_effects(outputs, detail.summary.metric, ids)
        return _titled(charts.estimates(rows, detail.summary.is_lift), "Claims, corrected", detail)

    def panel(self, metric: str | None = None, experiment: str | None = None) -> Figure:
        """A panel's treated units against their counterfactual. By default, those of the largest estimate."""
        with_paths = self._tables["panel_paths"]["metric"]
        detail = self._detail(with_paths[0].as_py() if metric is None and len(with_paths) else metric)
        name, only = detail.summary.metric, None if experiment is None else str(experiment)
        with in_memory(self._tables) as outputs:
            rows = read_paths(outputs, [name], 1, only)[name]
        if not rows:
            raise InputError(f"`{name}` has no such estimate from a panel. `.panel_totals` lists them.")
        return _titled(charts.path(rows), "Observed against counterfactual", detail, rows[0].experiment_id)

    def simex(self, metric: str | None = None) -> Figure:
        """Percentiles against the noise: solid where simulated, dotted where extrapolated."""
        detail = self._with_distribution(metric)
        return _titled(charts.simex(detail), "SIMEX curves", detail)

    def distribution(self, metric: str | None = None) -> Figure:
        """The observed distribution, and the true one with its band."""
        detail = self._with_distribution(metric)
        return _titled(charts.distribution(detail), "Observed and true effects", detail)

    def methods(self, metric: str | None = None, truth: Sequence[float] | None = None) -> Figure:
        """The true distribution by each `distribution_method`. `truth` is a simulation's true effects."""
        detail = self._with_distribution(metric)
        refits = self._refit(detail.summary.metric)
        fits = {method: table["effect"].to_pylist() for method, table in refits.items()}
        return _titled(charts.methods(detail, fits, truth), "True effects by method", detail)

    def policies(self, metric: str | None = None) -> Figure:
        """The expected gain against alpha, and that of the posterior rule."""
        detail = self._with_distribution(metric)
        return _titled(charts.policies(detail), "Gain by launch rule", detail)

    def impact(self, metric: str | None = None, by: Literal["period", "team"] = "period") -> Figure:
        """What launches claimed and likely delivered, by quarter or by team."""
        if by not in ("period", "team"):
            raise InputError(f"`by` is {by!r}. Give 'period' or 'team'.")
        detail = self._detail(metric)
        if not charts.impact_rows(detail, by):
            raise InputError(
                f"Impact by {by} needs a `{'date' if by == 'period' else by}` column in the experiments."
            )
        return _titled(charts.impact(detail, by), f"Impact by {by}", detail)

    def _detail(self, metric: str | None, group: str | None = None) -> Detail:
        with in_memory(self._tables) as outputs:
            overview = read_overview(outputs)
            summaries: dict[Any, Row] = {row.metric: row for row in overview.metrics}
            if metric is not None and metric not in summaries:
                raise InputError(f"There is no metric `{metric}`. {suggest(str(metric), summaries)}")
            summary = summaries.get(metric, overview.metrics[0])
            return read_details(outputs, [summary], overview.level, 1, group)[0]

    def _with_placebos(self, metric: str | None, group: str | None) -> Detail:
        detail = self._detail(metric, group)
        if not detail.groups:
            where = "" if group is None else f" in a group `{group}`"
            raise InputError(f"`{detail.summary.metric}` has no placebos{where}. `.bias` lists the groups.")
        return detail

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


def _titled(spec: Spec, title: str, detail: Detail, group: str | None = None) -> Figure:
    names = [label(name) for name in (detail.summary.metric, group) if name and name not in ("effect", "all")]
    text = f"{title}: {', '.join(names)}" if names else title
    heading = {"text": text, "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 14}}
    height = spec["layout"]["height"] + 60
    return Figure(spec).update_layout(template="none", title=heading, margin_t=76, height=height)
