"""Timing. Every `bench_*.py` module has a `run()` that yields `Result`s."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Result:
    job: str
    measure: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        target = met = ""
        if self.at_least is not None:
            target, met = f"≥ {self.at_least:,g}", "yes" if self.value >= self.at_least else "no"
        if self.at_most is not None:
            target, met = f"≤ {self.at_most:,g}", "yes" if self.value <= self.at_most else "no"
        return f"| {self.job} | {self.measure} | {float(f'{self.value:.3g}'):,.10g} | {target} | {met} |"


def best_of(repeats: int, call: Callable[[], object]) -> float:
    """Seconds of the fastest call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def dbt_run(folder: Path, project: Path = ROOT, **settings: object) -> None:
    """Run dbt with its database in `folder`."""
    variables = json.dumps({f"tarelift_{name}": value for name, value in settings.items()}, default=str)
    places = {
        "TARELIFT_DATABASE": folder / "bench.duckdb",
        "DBT_TARGET_PATH": folder / "target",
        "DBT_LOG_PATH": folder,
    }
    command = [Path(sys.executable).with_name("dbt"), "run", "--quiet", "--vars", variables]
    subprocess.run(command, cwd=project, env=os.environ | places, check=True)
