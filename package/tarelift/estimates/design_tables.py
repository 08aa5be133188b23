"""A design's estimates, placebos and issues as tables for the library."""

import warnings
from typing import Any, NamedTuple

import ibis

from tarelift.estimates.ledger import TEST
from tarelift.estimates.read import as_given, open_table
from tarelift.estimates.run_design import Apply, apply_here, run_design, split_ledger
from tarelift.settings import Settings


class Estimated(NamedTuple):
    """`experiments` and `placebos` are ready for `analyze`. `issues` counts rows by what is wrong with them.

    Each is a pandas table, or an Ibis table in the cluster if the input was on Spark.
    """

    experiments: Any
    placebos: Any
    issues: Any


def estimate_design(table: Any, kind: str, settings: Settings, in_cluster: Apply | None = None) -> Estimated:
    """`kind` is `units` or `panel`. With `in_cluster`, which applies a function there, the tables stay."""
    if not isinstance(table, ibis.Table):
        con = ibis.duckdb.connect()
        table = open_table(con, as_given(con, table), kind, settings)
    ledger = run_design(table, kind, settings, f"the {kind}", "the design", in_cluster or apply_here)
    experiments, placebos, tallies = split_ledger(ledger)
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
        warnings.warn(f"Some of the {kind} were set aside: {listed}. See `.issues`.", stacklevel=4)
    tables = experiments.filter(experiments.problem.isnull()).drop("problem", "fix"), placebos, issues
    if in_cluster:
        return Estimated(*tables)
    return Estimated(*(own.order_by(*own.columns).to_pyarrow().to_pandas() for own in tables))
