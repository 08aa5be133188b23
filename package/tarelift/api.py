"""The library's front door: the numbers of `dbt run`, without dbt."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tarelift.analysis import Analysis
from tarelift.assembly import assemble
from tarelift.errors import InputError
from tarelift.io.backends import is_on_spark
from tarelift.runners.in_memory import fit_tables
from tarelift.runners.write_back import write_analysis
from tarelift.settings import Settings, parse_settings

if TYPE_CHECKING:
    import pandas as pd

    from tarelift.estimates.run_design import Estimated


def analyze(experiments: Any, placebos: Any = None, *, set_aside: bool = False, **settings: Any) -> Analysis:
    """Fit bias, the effect distribution and decisions.

    `experiments` and `placebos` are paths, or pandas, Polars, Arrow or Ibis tables, in any shape that dbt
    reads. `settings` are the dbt vars without their `tarelift_` prefix. An unusable row raises `InputError`,
    or with `set_aside` goes to `.input_issues`. Tables on Spark are fitted there, in a `ClusterAnalysis`.
    """
    parsed, inputs = parse_settings(settings), {"experiments": experiments, "placebos": placebos}
    if experiments is None:
        raise InputError("Give the experiments, as a path or a data frame.")
    if is_on_spark(experiments) or is_on_spark(placebos):
        if parsed.write_to:
            raise InputError("Results on Spark stay there. In place of `write_to`, save them from `.tables`.")
        from tarelift.runners.spark.cluster import analyze_in_cluster

        return analyze_in_cluster(inputs, parsed, set_aside)  # type: ignore[return-value]
    assembled = assemble(inputs, parsed, set_aside)
    for notice in assembled.notices:
        warnings.warn(notice, stacklevel=2)
    fit = fit_tables(assembled.tables["experiment_estimates"], assembled.tables["placebo_estimates"], parsed)
    findings = pa.concat_tables([fit.tables["findings"], assembled.tables["findings"]]).sort_by("metric")
    tables = fit.tables | assembled.tables | {"findings": findings}
    if parsed.write_to:
        write_analysis(parsed.write_to, tables)
    return Analysis(tables, parsed, fit.distributions, fit.traces, fit.kin, assembled.rows)


def estimate_units(rows: Any, **design: Any) -> "Estimated":
    """Compare each arm with its control, from unit rows in files or a pandas, Polars, Arrow or Ibis table.

    Takes the keys of `tarelift_unit_design`, and `effect_scale`, `control_variant` and `decimal_mark`.
    """
    shared = {name: design.pop(name, None) for name in ("effect_scale", "control_variant", "decimal_mark")}
    return _estimate(rows, "units", parse_settings({**shared, "unit_design": design}))


def estimate_panel(panel: Any, **design: Any) -> "Estimated":
    """Compare treated units with the rest, from one row for each unit and period, in any such table.

    Takes the keys of `tarelift_panel_design`, `date_order`, `decimal_mark`, `interval_level` and
    `significance_level`.
    """
    names = "date_order", "decimal_mark", "interval_level", "significance_level"
    shared = {name: design.pop(name, None) for name in names}
    return _estimate(panel, "panel", parse_settings({**shared, "panel_design": design}))


def plan_panel(panel: Any, length: int | Iterable[int], **design: Any) -> "pd.DataFrame":
    """The smallest effect that a test of the `treated` units would detect with 80% power, for each `length`.

    The panel holds the periods so far. Other keys are those of `estimate_panel`.
    """
    import pandas as pd

    lengths = length if isinstance(length, Iterable) else [length]
    plans = (estimate_panel(panel, length=n, **design).panel_totals.assign(length=n) for n in lengths)
    return pd.concat(plans, ignore_index=True)[["experiment_id", "metric", "length", "detectable_effect"]]


def _estimate(table: Any, kind: str, settings: Settings) -> "Estimated":
    from tarelift.estimates.run_design import estimate_design

    if not is_on_spark(table):
        return estimate_design(table, kind, settings)
    from tarelift.runners.spark.data_frames import apply_in_cluster, as_frame, as_ibis, session_restored

    with session_restored(as_frame(table).sparkSession):
        return estimate_design(as_ibis(table), kind, settings, apply_in_cluster)
