"""How time grows with the input: through each interface, and for each layout, shape and bias model."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tarelift
from benchmarks.measure import Result, best_of, dbt_run

SIZES = 1_000, 10_000, 100_000
Inputs = tuple[pd.DataFrame, pd.DataFrame]


def programme(n: int, metric_size: float = 1000, group_size: float = 20, skew: float = 1) -> Inputs:
    """`n` experiments and as many placebos. With `skew` above 1, a few metrics and groups hold most rows."""
    rng = np.random.default_rng(n)
    place = n * (np.arange(n) / n) ** skew + 1e-6
    keys = {"metric": (place // metric_size).astype(int), "placebo_group": (place // group_size).astype(int)}
    tables = []
    for effect in (rng.standard_t(4, n), 0):
        std_error = rng.lognormal(0, 0.4, n)
        estimate = rng.normal(effect + 0.3, np.hypot(0.5, std_error))
        tables.append(pd.DataFrame({**keys, "estimate": estimate / 100, "std_error": std_error / 100}))
    return tables[0].assign(experiment_id=np.arange(n)), tables[1]


def reshaped(n: int, **columns: str) -> Inputs:
    """The same results in other columns, each given as an expression."""
    formulas = "\n".join(f"{name} = {formula}" for name, formula in columns.items())
    spent = [name for name in ("estimate", "std_error") if name not in columns]
    experiments, placebos = (table.eval(formulas).drop(columns=spent) for table in programme(n))
    return experiments, placebos


_ARMS = {"control_n": "2 // std_error ** 2", "treatment_n": "control_n"}
CASES: dict[str, tuple[Callable[[int], Inputs], dict]] = {
    "groups of 20, metrics of 1,000": (programme, {}),
    "groups of 4": (partial(programme, group_size=4), {}),
    "one group and one metric": (partial(programme, metric_size=np.inf, group_size=np.inf), {}),
    "metrics of 100": (partial(programme, metric_size=100), {}),
    "skewed sizes": (partial(programme, skew=4), {}),
    "intervals": (
        partial(reshaped, estimate="estimate", ci_half_width="1.96 * std_error", ci_level="95"),
        {},
    ),
    "p-values": (partial(reshaped, estimate="estimate", p_value="exp(-abs(estimate / std_error))"), {}),
    "counts": (
        partial(
            reshaped,
            **_ARMS,
            control_conversions="control_n // 2",
            treatment_conversions="control_n * (1 + estimate) // 2",
        ),
        {},
    ),
    "arm summaries": (
        partial(
            reshaped,
            **_ARMS,
            control_mean="1",
            treatment_mean="1 + estimate",
            control_sd="1",
            treatment_sd="1",
        ),
        {},
    ),
    **{
        f"bias model {name}": (programme, {"bias_model": name})
        for name in ("normal", "student_t", "inflated")
    },
}


def through_library(inputs: Inputs, settings: dict) -> float:
    return best_of(1 if len(inputs[0]) == SIZES[-1] else 2, lambda: tarelift.analyze(*inputs, **settings))


def from_files(inputs: Inputs, interface: str) -> float:
    """A first run, with dbt's parsing."""
    with TemporaryDirectory() as scratch:
        files = {role: Path(scratch, f"{role}.csv") for role in ("experiments", "placebos")}
        for table, path in zip(inputs, files.values(), strict=True):
            table.to_csv(path, index=False)
        if interface == "dbt run":
            return best_of(1, lambda: dbt_run(Path(scratch), **files))
        command = [
            Path(sys.executable).with_name("tarelift"),
            "run",
            "experiments.csv",
            "--placebos",
            "placebos.csv",
        ]
        return best_of(1, lambda: subprocess.run(command, cwd=scratch, check=True, capture_output=True))


def run() -> Iterator[Result]:
    """The yardstick is the library on the first case at the largest size."""
    yardstick = 0.0
    for case, (make, settings) in CASES.items():
        times = [through_library(make(n), settings) for n in SIZES]
        yardstick = yardstick or times[-1]
        yield from _results(f"Library, {case}", times, yardstick)
    small = through_library(programme(SIZES[-1], metric_size=10), {})
    yield Result("10,000 metrics of 10", "time over 100 metrics of 1,000", small / yardstick, at_most=8)
    for interface in ("dbt run", "tarelift run"):
        yield from _results(f"`{interface}`", [from_files(programme(n), interface) for n in SIZES], yardstick)


def _results(job: str, times: list[float], yardstick: float) -> Iterator[Result]:
    for n, seconds in zip(SIZES, times, strict=True):
        yield Result(job, f"time at {n:,} rows over the yardstick", seconds / yardstick)
