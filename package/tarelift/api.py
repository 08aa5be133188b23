"""The library's front door: the numbers of `dbt run`, without dbt."""

from typing import TYPE_CHECKING, Any

from tarelift.analysis import Analysis
from tarelift.frames import estimate_tables
from tarelift.io.backends import is_on_spark
from tarelift.pipeline.fit import fit_metrics
from tarelift.settings import Settings, parse_settings

if TYPE_CHECKING:
    from tarelift.estimates.design_tables import Estimated


def analyze(experiments: Any, placebos: Any = None, **settings: Any) -> Analysis:
    """Fit bias, the effect distribution and decisions.

    `experiments` and `placebos` are pandas, Polars, Arrow or Ibis tables shaped like the two estimate
    tables. `settings` are the dbt vars without their `tarelift_` prefix. Raises `InputError` on an
    unusable row or setting. Tables on Spark are fitted there, and give a `ClusterAnalysis`.
    """
    parsed = parse_settings(settings)
    if is_on_spark(experiments) or is_on_spark(placebos):
        from tarelift.runners.spark.cluster import analyze_in_cluster

        return analyze_in_cluster(experiments, placebos, parsed)  # type: ignore[return-value]
    tables = estimate_tables(experiments, placebos, parsed)
    parsed.check_metrics(tables[0]["metric"].unique().to_pylist())
    fit = fit_metrics(*tables, parsed)
    inputs = {"experiment_estimates": tables[0], "placebo_estimates": tables[1]}
    return Analysis({**fit.tables, **inputs}, parsed, fit.distributions, fit.traces)


def estimate_units(rows: Any, **design: Any) -> "Estimated":
    """Compare each arm with its control, from a pandas, Polars, Arrow or Ibis table of unit rows.

    Takes the keys of `tarelift_unit_design`, and `effect_scale`, `control_variant` and `decimal_mark`.
    """
    shared = {name: design.pop(name, None) for name in ("effect_scale", "control_variant", "decimal_mark")}
    return _estimate(rows, "units", parse_settings({**shared, "unit_design": design}))


def estimate_panel(panel: Any, **design: Any) -> "Estimated":
    """Compare treated units with the rest, from one row for each unit and period, in any such table.

    Takes the keys of `tarelift_panel_design`, and `date_order` and `decimal_mark`.
    """
    shared = {name: design.pop(name, None) for name in ("date_order", "decimal_mark")}
    return _estimate(panel, "panel", parse_settings({**shared, "panel_design": design}))


def _estimate(table: Any, kind: str, settings: Settings) -> "Estimated":
    from tarelift.estimates.design_tables import estimate_design

    if not is_on_spark(table):
        return estimate_design(table, kind, settings)
    from tarelift.runners.spark.data_frames import apply_in_cluster, as_ibis

    return estimate_design(as_ibis(table), kind, settings, apply_in_cluster)
