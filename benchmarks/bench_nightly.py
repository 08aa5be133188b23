"""A million experiments and a million placebos through `dbt run`, and the night after."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.measure import Result, best_of, dbt_run
from benchmarks.programme import write_programme

N_ROWS, N_METRICS, N_GROUPS = 1_000_000, 200, 50_000


@dataclass(frozen=True)
class Night:
    seconds: float
    fitting_seconds: float
    gigabytes: float
    cores: float


def gigabytes_of_descendants() -> float:
    """The system's own peak is that of the largest process alone, which leaves out the workers."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    processes = [tuple(map(int, line.split())) for line in listing.splitlines()]
    family = {os.getpid()}
    while children := {pid for pid, parent, _ in processes if parent in family} - family:
        family |= children
    return sum(size for _, parent, size in processes if parent in family) * 1024 / 1e9


def time_night(folder: Path, files: dict[str, Path]) -> Night:
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    with ThreadPoolExecutor(1) as thread:
        night, gigabytes = thread.submit(dbt_run, folder, **files), 0.0
        while not wait([night], timeout=0.2).done:
            gigabytes = max(gigabytes, gigabytes_of_descendants())
        night.result()
    seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    [fitting] = (own["execution_time"] for own in results if own["unique_id"].endswith("tarelift__fits"))
    return Night(seconds, fitting, gigabytes, cpu / seconds)


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        demo = best_of(3, lambda: dbt_run(Path(scratch)))
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = write_programme(folder, N_ROWS, N_METRICS, N_GROUPS)
        first = time_night(folder, files)
        table = pq.read_table(files["experiments"])
        estimate = pc.if_else(
            pc.equal(table["metric"], "metric_7"), pc.add(table["estimate"], 1), table["estimate"]
        )
        pq.write_table(table.drop("estimate").append_column("estimate", estimate), files["experiments"])
        second = time_night(folder, files)
    job = "1M experiments and 1M placebos"
    yield Result(job, "time over the warm demo run's", first.seconds / demo, at_most=8)
    yield Result(job, "peak memory in GB, workers included", first.gigabytes, at_most=2)
    yield Result(job, "cores in use", first.cores)
    share = second.fitting_seconds / first.fitting_seconds
    yield Result("1 of 200 metrics changed", "fitting time over a full run's", share, at_most=0.05)
