"""Unit rows from Parquet, against DuckDB computing each arm's moments and nothing else."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import ibis

from benchmarks.measure import Result, best_of
from tarelift.estimates.run_design import design_rows
from tarelift.settings import Settings

N_ROWS = int(os.environ.get("TARELIFT_BENCH_UNITS", 100_000_000))
_OUTCOME = "count(*), avg(outcome), var_samp(outcome)"
_WITH_PRE = f"{_OUTCOME}, avg(pre_outcome), var_samp(pre_outcome), covar_samp(outcome, pre_outcome)"
# For each case: the columns beside the experiment, the variant and the outcome, and the bare aggregates.
_CASES = {
    "with a pre-period value": ("i as unit_id, 3 * level + random() as pre_outcome", _WITH_PRE),
    "without one, so A/A splits of whole-number ids": ("i as unit_id", _OUTCOME),
    "without one, so A/A splits of text ids": ("'user_' || i as unit_id", _OUTCOME),
}


def _write(path: Path, columns: str) -> None:
    duckdb.sql(f"""
        copy (
            select
                'exp_' || hash(i, 1) % 50 as experiment_id,
                if(hash(hash(i), 2) % 2 = 0, 'control', 'treatment') as variant,
                3 * level + random() as outcome,
                {columns}
            from (select i, hash(i, 3) / pow(2, 64) as level from range({N_ROWS}) as units (i))
        ) to '{path}'
    """)


def _bare(path: Path, aggregates: str) -> None:
    duckdb.sql(f"select experiment_id, variant, {aggregates} from '{path}' group by all").fetchall()


def _ours(path: Path) -> None:
    """All that `dbt run` does with the file, under default settings."""
    ibis.union(*design_rows(ibis.duckdb.connect(), str(path), "units", path.name, Settings())).to_pyarrow()


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "units.parquet"
        for case, (columns, aggregates) in _CASES.items():
            _write(path, columns)
            ratio = best_of(2, partial(_ours, path)) / best_of(3, partial(_bare, path, aggregates))
            yield Result(f"{N_ROWS:,} unit rows {case}", "time over bare DuckDB's", ratio, at_most=2)
