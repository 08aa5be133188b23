"""Ten million experiments and placebos against one million. It takes minutes, and some 10 GB of disk."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench_nightly import N_GROUPS, N_METRICS, N_ROWS, Night, time_night
from benchmarks.measure import Result
from benchmarks.programme import write_programme


def first_night(scale: int) -> Night:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        return time_night(folder, write_programme(folder, N_ROWS * scale, N_METRICS, N_GROUPS * scale))


def run() -> Iterator[Result]:
    base, tenfold = first_night(1), first_night(10)
    job = "10M experiments and 10M placebos"
    yield Result(job, "time over a tenth of the input's", tenfold.seconds / base.seconds, at_most=12)
    yield Result(job, "peak memory in GB, workers included", tenfold.gigabytes, at_most=4)
