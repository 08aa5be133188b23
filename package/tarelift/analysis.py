"""The library's front door: the numbers of `dbt run`, without dbt."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from tarelift.effects.distribution import EffectDistribution
from tarelift.frames import estimate_tables
from tarelift.settings import Settings, parse_settings
from tarelift.tables.fit import fit_metrics, primary_launches

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Analysis:
    """Each output table is a pandas attribute, such as `.effects`. `tables` has them in Arrow."""

    tables: dict[str, pa.Table]
    settings: Settings
    distributions: dict[str, EffectDistribution]
    traces: dict[tuple[str, str], Any]

    @cached_property
    def _frames(self) -> dict[str, "pd.DataFrame"]:
        return {}

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name not in self.__dict__.get("tables", ()):
            raise AttributeError(f"An analysis has no table `{name}`")
        if name not in self._frames:
            self._frames[name] = self.tables[name].to_pandas()
        return self._frames[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]


def analyze(experiments: Any, placebos: Any = None, **settings: Any) -> Analysis:
    """Fit bias, the effect distribution and decisions.

    `experiments` and `placebos` are pandas, Polars, Arrow or Ibis tables shaped like the two estimate
    tables. `settings` are the dbt vars without their `tarelift_` prefix. Raises `InputError` on an
    unusable row or setting.
    """
    parsed = parse_settings(settings)
    tables = estimate_tables(experiments, placebos)
    parsed.check_metrics(tables[0]["metric"].unique().to_pylist())
    launches = None
    if parsed.primary_metric is not None:
        is_primary = pc.field("metric") == parsed.primary_metric
        launches = primary_launches(tables[0].filter(is_primary), tables[1].filter(is_primary), parsed)
    fit = fit_metrics(*tables, parsed, launches)
    inputs = {"experiment_estimates": tables[0], "placebo_estimates": tables[1]}
    return Analysis({**fit.tables, **inputs}, parsed, fit.distributions, fit.traces)
