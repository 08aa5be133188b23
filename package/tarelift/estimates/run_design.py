"""Run a design: aggregate in the user's engine, compare, and hand on its estimates, placebos and tallies."""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import duckdb
import ibis
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tarelift.errors import InputError
from tarelift.estimates.design_source import Source, SpelledNumbers
from tarelift.estimates.formulas import Arm, Effect, Steps, welch_df
from tarelift.estimates.ledger import COPY, ROWS, TEST
from tarelift.estimates.near_zero import compare_means
from tarelift.estimates.panels.cohorts import compare_cohorts
from tarelift.estimates.panels.unit_periods import summarise_panel
from tarelift.estimates.panels.zones import with_stored_zone
from tarelift.estimates.rare_counts import compare_counts
from tarelift.estimates.read import Given, as_given, open_table
from tarelift.estimates.rows import in_row_layout, to_rows
from tarelift.estimates.units.comparisons import choose_placebos, compare_arms
from tarelift.estimates.units.moments import summarise_units
from tarelift.io.backends import to_arrow
from tarelift.io.engine import Engine
from tarelift.io.files import unreadable
from tarelift.io.warehouses.pushdown import WarehouseEngine
from tarelift.io.warehouses.warehouse_inputs import opened, warehouse_input
from tarelift.schema import ASSEMBLED, SOURCE
from tarelift.settings import Settings
from tarelift.settings.reading import ReadingSettings

# Calls a function on Arrow tables that hold whole experiments, and gives back all the rows that it returns.
Apply: TypeAlias = Callable[[ibis.Table, Callable[[pa.Table], pa.Table]], ibis.Table]


class Estimated(NamedTuple):
    """`experiments` and `placebos` are ready for `analyze`. `issues` counts rows by what is wrong with them.

    Each is a pandas table, or an Ibis table in the cluster if the input was on Spark.
    """

    experiments: Any
    placebos: Any
    issues: Any

    @property
    def panel_paths(self) -> pd.DataFrame:
        """The treated units' outcome and its counterfactual, as the analysis will have them."""
        return self._unpacked("panel_paths")

    @property
    def panel_totals(self) -> pd.DataFrame:
        """The incremental outcome of each test and cohort, as the analysis will have it."""
        return self._unpacked("panel_totals")

    def _unpacked(self, name: str) -> pd.DataFrame:
        estimates = to_arrow(self.experiments).to_pylist()
        rows = [row | part for row in estimates for part in json.loads(row["design_details"]).get(name, [])]
        return pa.Table.from_pylist(rows, ASSEMBLED[name]).to_pandas()


def design_rows(
    con: ibis.BaseBackend, given: Given, kind: str, source: str, settings: Settings
) -> list[ibis.Table]:
    """Tables in the layout `ROW_TYPES`, for the SQL models. `source` names the files or the relation."""
    design = "`tarelift_unit_design`" if kind == "units" else "`tarelift_panel_design`"
    label = f"the {kind} ({source})"
    try:
        table = _in_warehouse(con, given, kind, settings, label, design)
        if table is None:
            table = open_table(con, given, f"tarelift_{kind}", settings)
            # Spark has run its designs already, and gives their ledgers.
            if not set(ROWS.names) <= set(table.columns):
                table = run_design(table, kind, settings, label, design)
    except duckdb.Error as error:
        raise unreadable(source, error) from None
    # Sorted, so that row numbers repeat from run to run.
    experiments, placebos, tallies = (
        con.create_table(ibis.util.gen_name(kind), part.order_by(*part.columns).to_pyarrow(), temp=True)
        for part in _split(table)
    )
    origin = f"estimated from the {kind} ({source})"
    # These tables are under Tarelift's own names, whatever the user's are.
    plain = settings.model_copy(update=dict(ReadingSettings(effect_scale=settings.effect_scale)))
    if settings.experiments is not None:
        # The covariates are then columns of that input, and blank for a design's estimates.
        plain = plain.model_copy(update={"effect_covariates": []})
    place = {"input": ibis.literal(kind), "source": ibis.literal(source), "row_id": ibis.row_number() + 1}
    return [
        to_rows(experiments, "experiments", origin, plain, has_problems=True),
        to_rows(placebos, "placebos", origin, plain),
        in_row_layout(tallies.mutate(**place)),
    ]


def estimate_design(table: Any, kind: str, settings: Settings, in_cluster: Apply | None = None) -> Estimated:
    """For the library. With `in_cluster`, which applies a function there, the tables stay."""
    label = f"the {kind}"
    if isinstance(table, ibis.Table):
        ledger = run_design(table, kind, settings, label, apply=in_cluster)
    else:
        con = ibis.duckdb.connect()
        if hasattr(table, "columns"):
            table = to_arrow(table)
            settings = _zoned(settings, table.schema)
        given = as_given(con, table, kind)
        ledger = _in_warehouse(con, given, kind, settings, label, "the design")
        if ledger is None:
            ledger = run_design(open_table(con, given, kind, settings), kind, settings, label)
    experiments, placebos, tallies = _split(ledger)
    failed = experiments.mutate(severity=ibis.literal("error"), n_rows=ibis.null("int64"))
    issues = failed.select(*tallies.columns).union(tallies).rename(reason="problem")
    issues = issues.filter(issues.reason.notnull())
    reasons = issues.filter(issues.severity == "error").reason.as_table().distinct().to_pyarrow()["reason"]
    if len(reasons):
        listed = "; ".join(sorted(reasons.to_pylist()))
        warnings.warn(f"Some of the {kind} were set aside: {listed}. See `.issues`.", stacklevel=4)
    tables = experiments.filter(experiments.problem.isnull()).drop("problem", "fix"), placebos, issues
    if in_cluster:
        return Estimated(*tables)
    return Estimated(*(part.order_by(*part.columns).to_pyarrow().to_pandas() for part in tables))


def run_design(
    table: ibis.Table,
    kind: str,
    settings: Settings,
    label: str,
    setting: str = "the design",
    apply: Apply | None = None,
    engine: Engine | None = None,
) -> ibis.Table:
    """The ledger's rows. `kind` is `units` or `panel`. `label` names the table in errors, and `setting` its
    design."""
    engine = engine or Engine()
    apply = apply or (lambda summary, call: ibis.memtable(call(summary.to_pyarrow())))
    if kind == "units":
        source = Source(table, settings.unit_design, settings, label, setting, engine)
        summary = summarise_units(source, settings.unit_design)
        rows = apply(summary, partial(compare_arms, settings=settings)).cache()
        if settings.unit_design.placebos == "auto":
            rows = choose_placebos(rows)
        rows = _with_effects(rows, settings)
    else:
        if SOURCE in table and any(getattr(kind, "timezone", None) for kind in table.schema().types):
            # Of all the kinds of file, only Parquet has such columns.
            settings = _zoned(settings, pq.read_schema(table[SOURCE].min().to_pyarrow().as_py()))
        source = Source(table, settings.panel_design, settings, label, setting, engine)
        summary = summarise_panel(source, settings.panel_design)
        rows = apply(summary, partial(compare_cohorts, settings=settings))
        rows = rows.mutate(std_error=ibis.null("float64"), df=ibis.null("float64"))
    rows = rows.cache()
    _check_mostly_usable(rows.filter(rows.role == "tally"), label)
    return rows


def _in_warehouse(
    con: ibis.BaseBackend, given: Given, kind: str, settings: Settings, label: str, setting: str
) -> ibis.Table | None:
    """The ledger, if another warehouse can aggregate these rows. A panel is no smaller once aggregated."""
    if kind == "units" and (name := warehouse_input(given)):
        with opened(name) as (warehouse, table), suppress(SpelledNumbers):
            if warehouse.AGGREGATES:
                engine = WarehouseEngine(warehouse, con)
                return run_design(engine.step(table), kind, settings, label, setting, engine=engine)
    return None


def _zoned(settings: Settings, layout: pa.Schema) -> Settings:
    return settings.model_copy(update={"panel_design": with_stored_zone(settings.panel_design, layout)})


def _split(rows: ibis.Table) -> tuple[ibis.Table, ibis.Table, ibis.Table]:
    """The experiments, placebos and tallies. An experiment that failed has a `problem` and a `fix`."""
    tallies = rows.filter(rows.role == "tally").select(*TEST, "severity", "problem", "fix", "n_rows")
    experiments = rows.filter(rows.role == "experiments")
    served = experiments.filter(experiments.problem.isnull()).select("metric", "placebo_group")
    placebos = rows.filter(rows.role == "placebos", rows.problem.isnull()).semi_join(served, served.columns)
    shared = ["metric", "placebo_group", "estimate", "std_error", "is_ratio"]
    of_arms = ["df", "control_n", "treatment_n", "planned_share", "noise_correlations"]
    return (
        experiments.select("experiment_id", "variant", *shared, *of_arms, "design_details", "problem", "fix"),
        placebos.select("placebo_id", "experiment_id", *shared),
        tallies,
    )


def _with_effects(rows: ibis.Table, settings: Settings) -> ibis.Table:
    scale, steps = settings.effect_scale, Steps(rows)
    control, treatment = (
        Arm(rows[f"{arm}_mean"], rows[f"{arm}_noise"], rows[f"{arm}_n"] - 1)
        for arm in ("control", "treatment")
    )
    effect = compare_means(steps, control, treatment, scale)
    df = welch_df(control, treatment, scale)
    if rows.is_counts.any().to_pyarrow().as_py():
        # Rates get the error that the same arms would get as counts, which holds for few events too.
        n0, n1 = rows.control_n, rows.treatment_n
        counts = n0, (n0 * control.mean).round(0), n1, (n1 * treatment.mean).round(0)
        is_counts = (rows.is_counts & (counts[1] + counts[3]).between(1, n0 + n1 - 1)).fill_null(False)
        effect = Effect(*map(is_counts.ifelse, compare_counts(steps, *counts, scale), effect))
        df = is_counts.ifelse(None, df)
    rows = steps.rows.select(**{name: rows[name] for name in rows.columns} | effect._asdict(), df=df)
    faults = (
        (
            (rows.role != "tally") & rows.estimate.isnull(),
            f"the arms' means give no {settings.effect_scale.replace('_', ' ')}",
            "Set `effect_scale` to difference.",
        ),
        (rows.std_error <= 0, "the outcome never varies", "Check the outcome and pre-period columns."),
    )
    return rows.mutate(
        problem=ibis.cases(*((is_so, problem) for is_so, problem, _ in faults), else_=rows.problem),
        fix=ibis.cases(*((is_so, fix) for is_so, _, fix in faults), else_=rows.fix),
    )


def _check_mostly_usable(tallies: ibis.Table, label: str) -> None:
    totals = (
        tallies.group_by("severity", "problem", "fix").agg(n=tallies.n_rows.sum()).to_pyarrow().to_pylist()
    )
    if not totals:
        raise InputError(f"There are no rows in {label}.")
    # However many copies there are, nothing is lost with them.
    totals = [row for row in totals if row["problem"] != COPY.problem]
    unusable = [(row["n"], row["problem"], row["fix"]) for row in totals if row["severity"] == "error"]
    n_rows = sum(row["n"] for row in totals if row["severity"] != "warning")
    if 2 * (n_unusable := sum(n for n, _, _ in unusable)) > n_rows:
        _, problem, fix = max(unusable)
        raise InputError(
            f"{n_unusable} of {n_rows} rows of {label} are unusable, which is over half. "
            f"The usual reason: {problem}. {fix}"
        )
