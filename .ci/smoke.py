"""A short job through the installed commands. It needs no test tool, so it runs in a user's environment."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from scipy import stats

BIN, ROOT = Path(sys.executable).parent, Path(__file__).resolve().parents[1]
STD_ERROR = 0.5


def write_inputs() -> None:
    """P-values, and intervals at an unusual level, take the most of DuckDB's functions to read."""
    rng = np.random.default_rng(0)
    estimate = rng.normal(1, 1, 40)
    p_value = 2 * stats.norm.sf(np.abs(estimate) / STD_ERROR)
    experiments = {"experiment_id": range(40), "estimate": estimate, "p_value": p_value}
    pd.DataFrame(experiments).to_csv("experiments.csv", index=False)
    estimate = rng.normal(1, 0.7, 20)
    lower, upper = stats.norm.interval(0.8, estimate, STD_ERROR)
    placebos = {"estimate": estimate, "ci_lower": lower, "ci_upper": upper, "ci_level": 80}
    pd.DataFrame(placebos).to_parquet("placebos.parquet")


def fit(command: str, engine: str) -> np.ndarray:
    """The experiments' adjusted estimates."""
    settings = {"experiments": "experiments.csv", "placebos": "main.aa_tests"}
    settings |= {"bias_model": "normal", "engine": engine}
    database = f"{command}_{engine}.duckdb"
    with duckdb.connect(database) as con:
        con.execute("create table aa_tests as from 'placebos.parquet'")
    if command == "dbt":
        variables = json.dumps({f"tarelift_{name}": value for name, value in settings.items()})
        arguments = [
            "build",
            "--quiet",
            f"--project-dir={ROOT}",
            f"--profiles-dir={ROOT}",
            "--vars",
            variables,
        ]
    else:
        arguments = ["run", *(f"--set={name}={value}" for name, value in settings.items())]
    places = {"TARELIFT_DATABASE": database, "DBT_TARGET_PATH": os.getcwd(), "DBT_LOG_PATH": os.getcwd()}
    done = subprocess.run(
        [BIN / command, *arguments], env=os.environ | places, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    with duckdb.connect(database, read_only=True) as con:
        assert con.sql("select engine, status from tarelift__bias").fetchall() == [(engine, "ok")]
        effects = con.sql("from tarelift__effects order by experiment_id").df()
    np.testing.assert_allclose(effects.raw_std_error, np.full(40, STD_ERROR))
    return effects.adjusted_mean.to_numpy()


def main() -> None:
    used = ", ".join(f"{name} {version(name)}" for name in ("dbt-core", "duckdb", "pymc", "numpy"))
    print(f"Python {sys.version.split()[0]}, {used}", flush=True)
    write_inputs()
    exact = fit("tarelift", "exact")
    for command in ("dbt", "tarelift"):
        # The bias has a posterior sd near 0.16, so 400 effective draws leave its mean an error of 0.008.
        np.testing.assert_allclose(fit(command, "pymc"), exact, atol=0.03)
        print(f"Through {command}, PyMC agrees with the exact engine.", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
