"""What tests of every kind share: outside data, and a real `dbt run` in a scratch folder."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
WRITE_UP_PRIORS = {
    "bias_mean": {"dist": "Normal", "mu": 0, "sigma": 2},
    "bias_sd": {"dist": "Exponential", "lam": 0.5},
    "effect": {"dist": "Normal", "mu": 0, "sigma": 3},
}


def shared(path):
    """A file of other people's data, which is kept beside the project and not in it."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs {found}, which is not part of the project")
    return found


@dataclass
class Outcome:
    database: Path
    ok: bool
    output: str

    def query(self, sql):
        with duckdb.connect(self.database, read_only=True) as con:
            return con.sql(sql).df()

    def __getitem__(self, table):
        return self.query(f"select * from tarelift__{table}")


def dbt(folder, *arguments, check=True, project=ROOT, **settings):
    """Run dbt with its database in `folder`. Settings are vars without their prefix; a data frame is
    written to a Parquet file first."""
    variables = {}
    for name, value in settings.items():
        if hasattr(value, "to_parquet"):
            value.to_parquet(folder / f"{name}.parquet")
            value = folder / f"{name}.parquet"
        variables[f"tarelift_{name}"] = str(value) if isinstance(value, Path) else value
    database = folder / "test.duckdb"
    command = [BIN / "dbt", *(arguments or ["run"]), "--no-use-colors", "--vars", json.dumps(variables)]
    places = {"TARELIFT_DATABASE": database, "DBT_TARGET_PATH": folder / "target", "DBT_LOG_PATH": folder}
    done = subprocess.run(command, cwd=project, env=os.environ | places, capture_output=True, text=True)
    outcome = Outcome(database, done.returncode == 0, done.stdout + done.stderr)
    assert outcome.ok or not check, outcome.output
    return outcome
