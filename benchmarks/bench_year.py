"""A year of nights: 20 metrics of 1,000 experiments, each gaining one a night.

The first, second and last nights are whole `dbt run`s that publish. Those between call the same fits and the
history's compiled SQL in this process, which spares them dbt's start-up.
"""

import os
import shutil
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

from benchmarks.measure import Result, dbt_run
from tarelift.runners.dbt.refit import update_fits
from tarelift.runners.dbt.store import Store
from tarelift.settings import parse_settings

N_METRICS, N_EXPERIMENTS, N_PLACEBOS, N_NIGHTS = 20, 1_000, 50, 365
# Over the typical standard error. Weak effects have the narrowest intervals, so the most rows recorded.
EFFECT_SCALES = (0, 0.25, 0.5, 1)
FIRST_NIGHT = date(2026, 1, 1)
WORK = "main_tarelift_work"


def simulate() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every experiment up to the last night, one a day for each metric, and the placebos."""
    rng, tables = np.random.default_rng(0), []
    for key, n_rows in (("experiment_id", N_EXPERIMENTS + N_NIGHTS - 1), ("placebo_id", N_PLACEBOS)):
        number, metric = np.divmod(np.arange(n_rows * N_METRICS), N_METRICS)
        std_error = rng.lognormal(0, 0.35, len(number))
        effect = rng.standard_t(4, len(number)) * np.take(EFFECT_SCALES, metric, mode="wrap")
        effect *= key == "experiment_id"
        estimate = rng.normal(effect + rng.normal(0.3, 0.3, len(number)), std_error)
        columns = {key: number.astype(str), "metric": metric.astype(str)}
        tables.append(pd.DataFrame({**columns, "estimate": estimate, "std_error": std_error}))
    experiments, placebos = tables
    days = experiments.experiment_id.astype(int) - N_EXPERIMENTS + 2
    return experiments.assign(
        date=[date_of(day) for day in days], team=[f"team_{day % 5}" for day in days]
    ), placebos


def date_of(night: int) -> date:
    return FIRST_NIGHT + timedelta(night - 1)


def run_night(folder: Path, night: int) -> float:
    """The CPU seconds of a `dbt run`, workers included."""
    experiments, placebos = simulate()
    files = {role: folder / f"{role}.parquet" for role in ("experiments", "placebos")}
    experiments[experiments.date <= date_of(night)].to_parquet(files["experiments"], index=False)
    placebos.to_parquet(files["placebos"])
    start = sum(os.times()[2:4])
    dbt_run(folder, publish_dir=folder / "published", **files)
    return sum(os.times()[2:4]) - start


def pass_nights(folder: Path, matched: Path, nights: range) -> None:
    """`matched` is a database that has checked and matched the rows of every night."""
    history = (folder / "target/compiled/tarelift/models/history/tarelift__history.sql").read_text()
    with duckdb.connect(folder / "bench.duckdb") as con:
        con.execute(f"attach '{matched}' as whole_year (read_only)")
        store, settings = Store(con, ("bench", WORK, "tarelift__fits")), parse_settings({"workers": 1})
        for night in nights:
            known = f"date is null or date <= '{date_of(night)}'"
            update_fits(store, f"from whole_year.{WORK}.tarelift__int_matched where {known}", settings)
            con.execute(f"insert into tarelift__history by name {history}")


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        folder, matched = Path(scratch, "nightly"), Path(scratch, "matched")
        database, eves = folder / "bench.duckdb", {n: Path(scratch, f"eve_{n}") for n in (2, N_NIGHTS)}
        folder.mkdir()
        matched.mkdir()
        run_night(matched, N_NIGHTS)
        run_night(folder, 1)
        shutil.copy(database, eves[2])
        run_night(folder, 2)
        pass_nights(folder, matched / "bench.duckdb", range(3, N_NIGHTS))
        shutil.copy(database, eves[N_NIGHTS])
        costs: dict[int, list[float]] = {night: [] for night in eves}
        for night in [*eves] * 3:
            shutil.copy(eves[night], database)
            costs[night].append(run_night(folder, night))
        with duckdb.connect(database) as con:
            [(n_rows, n_runs)] = con.sql("select count(*), max(run_number) from tarelift__history").fetchall()
    assert n_runs == N_NIGHTS
    job = "A year of nights"
    yield Result(job, "rows in the history", n_rows, at_most=300_000)
    yield Result(
        job, "last night's CPU time over the second's", min(costs[N_NIGHTS]) / min(costs[2]), at_most=1.3
    )
