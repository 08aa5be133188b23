"""What `analyze` returns: the tables, their charts, and the fit for new experiments."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from tarelift.assembly import assemble_beside
from tarelift.effects.distribution import EffectDistribution
from tarelift.errors import InputError
from tarelift.io.backends import to_arrow
from tarelift.pipeline.chosen_launches import AnyLaunches
from tarelift.pipeline.durations import plans_in_days
from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.new_experiments import apply_distributions
from tarelift.pipeline.related import Kin
from tarelift.report.answers.opening import Opening, as_text, read_opening
from tarelift.report.outputs import in_memory
from tarelift.report.overview import read_overview
from tarelift.report.page import write_page
from tarelift.report.rendering import render
from tarelift.schema import DEFAULT_METRIC
from tarelift.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from tarelift.report.notebook import Plots


@dataclass(frozen=True, repr=False)
class Analysis:
    """Each output table is a pandas attribute, such as `.effects`. `tables` has them in Arrow.

    `plot` has the charts. `traces` has an ArviZ object for each metric and placebo group that PyMC sampled.
    """

    tables: dict[str, pa.Table]
    settings: Settings
    distributions: dict[str, EffectDistribution]
    traces: dict[tuple[str, str], Any]
    _kin: dict[str, Kin]
    _input_rows: pa.Table
    _frames: dict[str, "pd.DataFrame"] = field(default_factory=dict, init=False, compare=False)

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name not in self.__dict__.get("tables", ()):
            raise AttributeError(f"An analysis has no table `{name}`")
        if name not in self._frames:
            self._frames[name] = self.tables[name].to_pandas()
        return self._frames[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"{as_text(self._opening)}\n\n{fill(self._contents(), 100)}"

    def _repr_html_(self) -> str:
        return render("notebook.html", opening=self._opening, footer=self._contents())

    @property
    def plot(self) -> "Plots":
        """Plotly figures, such as `.plot.forest()` and `.plot.distribution()`."""
        from tarelift.report.notebook import Plots

        return Plots(self.tables, self._quantiles_by_method)

    def shrink(self, experiments: Any) -> "pd.DataFrame":
        """Rows like `.effects` for new experiments, from this fit's placebos and distributions."""
        metrics = self.tables["metrics"]
        metric = metrics["metric"][0].as_py() if len(metrics) == 1 else DEFAULT_METRIC
        new, old, placebos, notices = assemble_beside(self._input_rows, experiments, self.settings, metric)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        return apply_distributions(
            new, old, placebos, self.settings, self.distributions, self._kin, metrics
        ).to_pandas()

    def plan(
        self,
        traffic_per_day: float,
        metric: str | None = None,
        *,
        days: float | Iterable[float] | None = None,
        median_traffic: float | None = None,
    ) -> "pd.DataFrame":
        """Rows like `.plans` with the `days` that each test would take, or for the `days` given.

        Traffic counts new units in a test's two arms. `median_traffic` is the median experiment's, and is
        needed if the input has no arm sizes. `metric` is by default the primary one, or the only one.
        """
        names = self.tables["metrics"]["metric"].to_pylist()
        metric = metric or self.settings.primary_metric or (names[0] if len(names) == 1 else None)
        if metric is None:
            raise InputError(f"There are several metrics. Give one as `metric`, such as `{names[0]}`.")
        return plans_in_days(self.tables["plans"], metric, traffic_per_day, median_traffic, days).to_pandas()

    def total(self, launches: Any) -> "pd.DataFrame":
        """A row like `.impact` for each metric, over any launches, whether or not they shipped.

        Give experiments' ids, pairs of an id and a variant, or a data frame with `experiment_id` and perhaps
        `variant`, such as some rows of `.effects`. The first call takes about as long as the analysis did.
        """
        if hasattr(launches, "columns"):
            given = to_arrow(launches)
            if "experiment_id" not in given.column_names:
                raise InputError(
                    "The launches have no column `experiment_id`. Add it, or give a list of ids."
                )
            launches = [(row["experiment_id"], row.get("variant")) for row in given.to_pylist()]
        is_many = isinstance(launches, Iterable) and not isinstance(launches, str)
        return self._any_launches.total(launches if is_many else [launches]).to_pandas()

    def write_report(self, out: Path | str = "report.html") -> None:
        """Write the page that `tarelift report` would."""
        with in_memory(self.tables) as outputs:
            write_page(outputs, Path(out))

    @cached_property
    def _any_launches(self) -> AnyLaunches:
        return AnyLaunches(
            self.tables["experiment_estimates"], self.tables["placebo_estimates"], self.settings
        )

    @cached_property
    def _opening(self) -> Opening:
        with in_memory(self.tables) as outputs:
            return read_opening(outputs, read_overview(outputs))

    def _contents(self) -> str:
        tables = ", ".join(f".{name}" for name in self.tables)
        traces = " ArviZ objects: .traces." if self.traces else ""
        return f"Tables: {tables}. Charts: .plot. The full report: .write_report().{traces}"

    def _quantiles_by_method(self, metric: str) -> dict[str, pa.Table]:
        experiments, placebos = (
            self.tables[name].filter(pc.field("metric") == metric)
            for name in ("experiment_estimates", "placebo_estimates")
        )
        settings = self.settings.for_metric(metric)
        fits = {}
        for method in get_args(Settings.model_fields["distribution_method"].annotation):
            varied = settings.model_copy(
                update={"distribution_method": method, "metrics": {}, "guardrails": {}}
            )
            fits[method] = fit_metrics(experiments, placebos, varied, {}).tables["effect_quantiles"]
        return fits
