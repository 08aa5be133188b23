"""Run a design: aggregate in the user's engine, compare, and split the rows into three tables."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import ibis
import pyarrow as pa

from tarelift.errors import InputError
from tarelift.estimates.design_source import Source
from tarelift.estimates.formulas import Arm, compare
from tarelift.estimates.ledger import TEST
from tarelift.estimates.panels.cohorts import compare_cohorts
from tarelift.estimates.panels.unit_periods import summarise_panel
from tarelift.estimates.units.comparisons import compare_arms
from tarelift.estimates.units.moments import summarise_units
from tarelift.settings import Settings

# Calls a function on Arrow tables that hold whole tests, and gives back all the rows that it returns.
Apply: TypeAlias = Callable[[ibis.Table, Callable[[pa.Table], pa.Table]], ibis.Table]


class Built(NamedTuple):
    """An experiment that has no estimate has a `problem` and a `fix`. See `ledger.ROWS` for `tallies`."""

    experiments: ibis.Table
    placebos: ibis.Table
    tallies: ibis.Table


def apply_here(summary: ibis.Table, call: Callable[[pa.Table], pa.Table]) -> ibis.Table:
    return ibis.memtable(call(summary.to_pyarrow()))


def run_design(
    table: ibis.Table, kind: str, settings: Settings, label: str, setting: str, apply: Apply = apply_here
) -> ibis.Table:
    """The ledger's rows. `kind` is `units` or `panel`. `label` names the table in errors, and `setting` its
    design."""
    if kind == "units":
        source = Source(table, settings.unit_design, settings, label, setting)
        summary = summarise_units(source, settings.unit_design)
        rows = _with_effects(apply(summary, partial(compare_arms, settings=settings)), settings)
    else:
        source = Source(table, settings.panel_design, settings, label, setting)
        summary = summarise_panel(source, settings.panel_design)
        rows = apply(summary, partial(compare_cohorts, settings=settings))
        rows = rows.mutate(std_error=ibis.null("float64"))
    rows = rows.cache()
    _check_mostly_usable(rows.filter(rows.role == "tally"), label)
    return rows


def split_ledger(rows: ibis.Table) -> Built:
    tallies = rows.filter(rows.role == "tally").select(*TEST, "severity", "problem", "fix", "n_rows")
    experiments = rows.filter(rows.role == "experiments")
    served = experiments.filter(experiments.problem.isnull()).select("metric", "placebo_group")
    placebos = rows.filter(rows.role == "placebos", rows.problem.isnull()).semi_join(served, served.columns)
    shared = ["metric", "placebo_group", "estimate", "std_error", "is_ratio"]
    return Built(
        experiments.select("experiment_id", "variant", *shared, "problem", "fix"),
        placebos.select("placebo_id", "experiment_id", *shared),
        tallies,
    )


def _with_effects(rows: ibis.Table, settings: Settings) -> ibis.Table:
    control, treatment = (Arm(rows[f"{arm}_mean"], rows[f"{arm}_noise"]) for arm in ("control", "treatment"))
    rows = rows.mutate(**compare(control, treatment, settings.effect_scale)._asdict())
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
    unusable = [(row["n"], row["problem"], row["fix"]) for row in totals if row["severity"] == "error"]
    n_rows = sum(row["n"] for row in totals if row["severity"] != "warning")
    if 2 * (n_unusable := sum(n for n, _, _ in unusable)) > n_rows:
        _, problem, fix = max(unusable)
        raise InputError(
            f"{n_unusable} of {n_rows} rows of {label} are unusable, which is over half. "
            f"The usual reason: {problem}. {fix}"
        )
