"""A million-row CSV, read into Tarelift's rows and by DuckDB alone."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import ibis

from benchmarks.measure import Result, best_of
from tarelift.estimates.read import read_rows
from tarelift.settings import parse_settings

_KEYS = "'exp_' || i // 200 as experiment_id, 'metric_' || i % 200 as metric, "
_KEYS += "date '2024-01-01' + (i % 700)::int as date"
_SHAPES = {
    "estimates": "round(sin(i), 8) as estimate, round(cos(i) + 1.1, 8) as std_error",
    "intervals": "round(sin(i), 6) as estimate, round(estimate - 1, 6) as ci_lower, "
    "round(estimate + 1, 6) as ci_upper, 95 as ci_level",
    "p-values": "round(sin(i), 8) as estimate, round(0.5 + 0.49 * cos(i), 8) as p_value",
    "counts": "5000 + i % 977 as control_n, 50 + i % 31 as control_conversions, "
    "5000 + i % 991 as treatment_n, 50 + i % 37 as treatment_conversions",
}


def read_by_duckdb(path: str) -> None:
    with duckdb.connect() as session:
        session.execute("create table rows as from read_csv(?)", [path])


def read_by_tarelift(path: str) -> None:
    with duckdb.connect() as session:
        session.execute("set enable_progress_bar = false")
        con = ibis.duckdb.from_connection(session)
        rows = read_rows(con, path, "experiments", path, parse_settings({}))
        session.execute(f"create table rows as {con.compile(rows)}")


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        path = str(Path(scratch) / "experiments.csv")
        for shape, columns in _SHAPES.items():
            duckdb.sql(f"select {_KEYS}, {columns} from range(1000000) as own(i)").to_csv(path)
            ratio = best_of(3, lambda: read_by_tarelift(path)) / best_of(3, lambda: read_by_duckdb(path))
            yield Result(f"A million-row CSV of {shape}", "time over DuckDB's read_csv", ratio, at_most=5)
