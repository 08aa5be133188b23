"""Estimates and placebos from unit rows or a panel, without dbt."""

import warnings
from typing import Any, NamedTuple

import ibis

from tarelift import spark
from tarelift.frames import to_arrow
from tarelift.inputs.designs.build import build
from tarelift.inputs.designs.layout import TEST
from tarelift.settings import Settings, parse_settings


class Estimated(NamedTuple):
    """`experiments` and `placebos` are ready for `analyze`. `issues` counts rows by what is wrong with them.

    Each is a pandas table, or an Ibis table in the cluster if the input was on Spark.
    """

    experiments: Any
    placebos: Any
    issues: Any


def estimate_units(rows: Any, **design: Any) -> Estimated:
    """Compare each arm with its control, from a pandas, Polars, Arrow or Ibis table of unit rows.

    Takes the keys of `tarelift_unit_design`, and `effect_scale`, `control_variant` and `decimal_mark`.
    """
    shared = {name: design.pop(name, None) for name in ("effect_scale", "control_variant", "decimal_mark")}
    return estimate(rows, "units", parse_settings({**shared, "unit_design": design}))


def estimate_panel(panel: Any, **design: Any) -> Estimated:
    """Compare treated units with the rest, from one row for each unit and period, in any such table.

    Takes the keys of `tarelift_panel_design`, and `date_order` and `decimal_mark`.
    """
    shared = {name: design.pop(name, None) for name in ("date_order", "decimal_mark")}
    return estimate(panel, "panel", parse_settings({**shared, "panel_design": design}))


def estimate(table: Any, kind: str, settings: Settings) -> Estimated:
    """Either of the two, under settings that are already parsed."""
    names = f"the {kind}", "the design"
    if is_on_spark := spark.holds(table):
        from tarelift.spark.frames import apply_in_cluster, as_ibis

        built = build(as_ibis(table), kind, settings, *names, apply_in_cluster)
    else:
        built = build(table if isinstance(table, ibis.Table) else _in_duckdb(table), kind, settings, *names)

    experiments, placebos, tallies = built
    failed = experiments.mutate(severity=ibis.literal("error"), n_rows=ibis.null("int64"))
    issues = ibis.union(
        *(
            own.filter(own.problem.notnull())
            .select(*TEST, "severity", "problem", "fix", "n_rows")
            .rename(reason="problem")
            for own in (failed, tallies)
        )
    )
    reasons = issues.filter(issues.severity == "error").reason.as_table().distinct().to_pyarrow()["reason"]
    if len(reasons):
        listed = "; ".join(sorted(reasons.to_pylist()))
        warnings.warn(f"Some of the {kind} were set aside: {listed}. See `.issues`.", stacklevel=3)
    tables = experiments.filter(experiments.problem.isnull()).drop("problem", "fix"), placebos, issues
    if is_on_spark:
        return Estimated(*tables)
    return Estimated(*(own.order_by(*own.columns).to_pyarrow().to_pandas() for own in tables))


def _in_duckdb(frame: Any) -> ibis.Table:
    con = ibis.duckdb.connect()
    con.con.register("given", to_arrow(frame))
    return con.table("given")
