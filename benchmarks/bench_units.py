"""Unit rows from Parquet, against DuckDB computing each arm's moments and counting any ids to check."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import ibis

from benchmarks.measure import Result, best_of
from tarelift.estimates.run_design import design_rows
from tarelift.settings import parse_settings

N_ROWS = int(os.environ.get("TARELIFT_BENCH_UNITS", 100_000_000))
_OUTCOME = "count(*), avg(outcome), var_samp(outcome)"
_WITH_PRE = f"{_OUTCOME}, avg(pre_outcome), var_samp(pre_outcome), covar_samp(outcome, pre_outcome)"
_PRE = "i as unit_id, 3 * level + random() as pre_outcome"
# For each case: the columns beside the experiment, variant and outcome, the bare aggregates, and `check_ids`.
_CASES = {
    "with a pre-period value, and ids taken on trust": (_PRE, _WITH_PRE, False),
    "with a pre-period value": (_PRE, _WITH_PRE, True),
    "without one, whole-number ids": ("i as unit_id", _OUTCOME, True),
    "without one, text ids": ("'user_' || i as unit_id", _OUTCOME, True),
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


def _bare(path: Path, aggregates: str, check_ids: bool) -> None:
    duckdb.sql(f"select experiment_id, variant, {aggregates} from '{path}' group by all").fetchall()
    if check_ids:
        duckdb.sql(f"select count(*) from (select distinct experiment_id, unit_id from '{path}')").fetchall()


def _ours(path: Path, check_ids: bool) -> None:
    """All that `dbt run` does with the file."""
    settings = parse_settings({"unit_design": {"check_ids": check_ids}})
    ibis.union(*design_rows(ibis.duckdb.connect(), str(path), "units", path.name, settings)).to_pyarrow()


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "units.parquet"
        for case, (columns, aggregates, check_ids) in _CASES.items():
            _write(path, columns)
            ours = best_of(2, partial(_ours, path, check_ids))
            ratio = ours / best_of(2, partial(_bare, path, aggregates, check_ids))
            yield Result(f"{N_ROWS:,} unit rows {case}", "time over bare DuckDB's", ratio, at_most=2)
