"""What tests of every kind share: outside data, and a real `dbt run` in a scratch folder."""

import json
import multiprocessing
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest

from tarelift import demo

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
WRITE_UP_PRIORS = {
    "bias_mean": {"dist": "Normal", "mu": 0, "sigma": 2},
    "bias_sd": {"dist": "Exponential", "lam": 0.5},
    "effect": {"dist": "Normal", "mu": 0, "sigma": 3},
}
ASOS_COLUMNS = {"variant": "variant_id", "metric": "metric_id", "snapshot": "time_since_start"} | {
    f"{arm}_{ours}": f"{theirs}_{arm[0]}"
    for arm in ("control", "treatment")
    for ours, theirs in {"n": "count", "mean": "mean", "variance": "variance"}.items()
}


def require(is_present, tool):
    """Skip a test whose tool or data is absent. `.ci/run` expects them all, so there it fails."""
    if not is_present:
        (pytest.fail if os.environ.get("TARELIFT_REQUIRE_TOOLS") else pytest.skip)(f"needs {tool}")


def shared(path):
    """A file of other people's data, which is kept beside the project and not in it."""
    found = ROOT.parent / "shared" / path
    require(found.exists(), f"{found}, which is not part of the project")
    return found


def plain_demo(seed=2027):
    """The demo's experiments and placebos on three metrics, with one row for each finished first run."""
    data = demo.simulate(seed)
    experiments, placebos = (
        table.to_pandas().query("metric != 'add_to_cart_lift'") for table in (data.experiments, data.placebos)
    )
    is_plain = experiments.experiment_id.str.fullmatch(r"(ab|geo)_\d+") & experiments.segment.isna()
    rows = experiments[is_plain].drop_duplicates(["experiment_id", "metric"]).reset_index(drop=True)
    columns = "experiment_id metric date team placebo_group estimate std_error is_launched true_effect"
    return rows[columns.split()].astype({"is_launched": bool}), placebos


def copy_project(folder):
    """What a user would fetch: the dbt package and its library."""
    for name in ("data_tests", "macros", "models", "package", "python_models"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dbt_project.yml", "profiles.yml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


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
    process = start_dbt(folder, *arguments, project=project, **settings)
    process.join()
    outcome = Outcome(folder / "test.duckdb", process.exitcode == 0, (folder / "console.txt").read_text())
    assert outcome.ok or not check, outcome.output
    return outcome


def start_dbt(folder, *arguments, project=ROOT, **settings):
    """The running process. It is forked from a warm one, so a test of imports needs `BIN / "dbt"`."""
    variables = {}
    for name, value in settings.items():
        if hasattr(value, "to_parquet"):
            value.to_parquet(folder / f"{name}.parquet")
            value = folder / f"{name}.parquet"
        variables[f"tarelift_{name}"] = str(value) if isinstance(value, Path) else value
    command = [*map(str, arguments or ["run"]), "--no-use-colors", "--vars", json.dumps(variables)]
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["tests.warm_dbt"])
    process = forks.Process(target=_run_dbt, args=(command, project, dbt_environment(folder), folder))
    process.start()
    return process


def dbt_environment(folder):
    """Keeps all that dbt writes in `folder`."""
    places = {"TARELIFT_DATABASE": "test.duckdb", "DBT_TARGET_PATH": "target", "DBT_LOG_PATH": ""}
    return os.environ | {name: str(folder / place) for name, place in places.items()}


def _run_dbt(command, project, environment, folder):
    from dbt.cli.main import cli

    os.chdir(project)
    os.environ.clear()
    os.environ.update(environment)
    with (folder / "console.txt").open("w") as console:
        os.dup2(console.fileno(), sys.stdout.fileno())
        os.dup2(console.fileno(), sys.stderr.fileno())
    sys.argv = ["dbt", *command]
    cli()
