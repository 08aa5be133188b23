"""The example host project, built outside the checkout as a user would install it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import duckdb
import pytest
import yaml

import tarelift
from tests.support import BIN, ROOT, Outcome, copy_project, dbt, require

pytestmark = pytest.mark.slow

# uv is in the environment that make creates.
TOOLS = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def call(*command, folder):
    subprocess.run(command, cwd=folder, env=TOOLS, check=True, capture_output=True)


def make_host(folder, package, **profile):
    shutil.copytree(
        ROOT / "examples/host", folder, ignore=shutil.ignore_patterns("dbt_packages", "*lock.yml")
    )
    (folder / "packages.yml").write_text(yaml.safe_dump({"packages": [package]}))
    profiles = yaml.safe_load((folder / "profiles.yml").read_text())
    profiles["shop"]["outputs"]["nightly"] |= {"path": "test.duckdb", **profile}
    (folder / "profiles.yml").write_text(yaml.safe_dump(profiles))
    dbt(folder, "deps", project=folder)
    return folder


class Environment:
    """A Python that sees the dependencies installed here, but not the checkout's own library."""

    def __init__(self, folder):
        require(shutil.which("uv", path=TOOLS["PATH"]), "uv")
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        (self.packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def dbt(self, host, *arguments):
        command = [self.python, "-c", "from dbt.cli.main import cli; cli()", *arguments, "--no-use-colors"]
        done = subprocess.run(command, cwd=host, capture_output=True, text=True)
        return Outcome(host / "test.duckdb", done.returncode == 0, done.stdout + done.stderr)


def assert_the_main_job_ran(outcome, schema):
    assert outcome.ok, outcome.output
    effects = outcome.query(f"from {schema}.tarelift__effects")
    given = outcome.query(f"from {schema}.experiment_results")
    assert sorted(effects.experiment_id) == sorted(given.experiment_id)
    assert set(effects.n_placebos) == {24}
    review = outcome.query(f"from {schema}.launch_review")
    assert 0 < review.likely.sum() < review.claimed.sum()
    with duckdb.connect(outcome.database.parent / "published/tarelift.duckdb", read_only=True) as con:
        assert con.sql("from tarelift__effects").df().equals(effects)


def test_from_a_wheel_and_a_local_folder_then_through_a_new_library(tmp_path):
    project, environment = copy_project(tmp_path / "project"), Environment(tmp_path / "env")
    call("uv", "build", "--wheel", "--python", sys.executable, folder=project)
    [wheel] = project.glob("dist/*.whl")
    call("uv", "pip", "install", "--no-deps", "--python", environment.python, wheel, folder=tmp_path)
    host = make_host(tmp_path / "host", {"local": str(project)})
    assert_the_main_job_ran(environment.dbt(host, "build"), "analytics")

    manifest = json.loads((host / "target/manifest.json").read_text())
    parents = manifest["parent_map"]
    assert parents["model.tarelift.tarelift__stg_experiments"] == ["model.shop.experiment_results"]
    assert parents["exposure.shop.experiment_dashboard"] == ["model.tarelift.tarelift__published"]
    ours = [
        own for own in (manifest["nodes"] | manifest["macros"]).values() if own["package_name"] == "tarelift"
    ]
    assert all(own["name"].removeprefix("test_").startswith("tarelift__") for own in ours)
    assert {own["resource_type"] for own in ours} == {"model", "test", "macro"}

    with (environment.packages / "tarelift/arrays.py").open("a") as file:
        file.write("# A patch that changes no number.\n")
    outcome = environment.dbt(host, "run")
    assert "Tarelift is fitting 1 of 1 metrics" in outcome.output
    added = outcome.query(
        "select change, cause, data_changed from analytics.tarelift__history where run_number = 2"
    )
    assert added.values.tolist() == [["refitted", "version", False]]


@pytest.mark.full
def test_from_a_git_url_with_the_install_command_that_the_run_gives(tmp_path):
    project, environment = copy_project(tmp_path / "project"), Environment(tmp_path / "env")
    call("git", "init", "--initial-branch=release", folder=project)
    call("git", "add", ".", folder=project)
    call(
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-m",
        "Add",
        folder=project,
    )
    package = {"git": project.as_uri(), "revision": "release"}
    host = make_host(tmp_path / "it's a host", package, schema="Prod", disable_transactions=True)
    refused = environment.dbt(host, "build")
    assert not refused.ok
    assert "can't import it (No module named 'tarelift" in refused.output
    assert "Traceback" not in refused.output
    command = re.search(r"Install it with:\s+(.*)", refused.output)[1]
    call(*shlex.split(command), "--no-deps", folder=tmp_path)
    assert_the_main_job_ran(environment.dbt(host, "build"), "Prod")


def test_another_release_of_the_library_is_refused(tmp_path):
    project = copy_project(tmp_path / "project")
    settings = project / "dbt_project.yml"
    settings.write_text(settings.read_text().replace(f'"{tarelift.__version__}"', '"99.0.0"'))
    output = dbt(tmp_path, check=False, project=project).output
    assert (
        f"needs version 99.0.0 of the Python library `tarelift`, but found {tarelift.__version__}" in output
    )
    assert f'"{project}"' in output


@pytest.fixture
def host(tmp_path):
    return make_host(tmp_path / "host", {"local": str(ROOT)})


def test_a_host_that_names_no_input_gets_no_demo(host):
    (host / "dbt_project.yml").write_text(
        "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}"
    )
    outcome = dbt(host, "build", check=False, project=host)
    assert "`tarelift_experiments`" in outcome.output
    assert "tarelift__effects" not in set(outcome.query("show all tables").name)


def test_a_hosts_own_config_loses_no_history_and_its_gates_stop_publishing(host):
    with (host / "dbt_project.yml").open("a") as file:
        file.write("models: {+materialized: table}\n")
    (host / "macros").mkdir()
    (host / "macros/schemas.sql").write_text(
        "{% macro generate_schema_name(custom, node) %}{{ target.schema }}{% endmacro %}"
    )
    history = dbt(host, "build", project=host).query("from analytics.tarelift__history")
    for arguments in (["build", "--empty"], ["build", "--full-refresh"]):
        assert dbt(host, *arguments, project=host).query("from analytics.tarelift__history").equals(history)
    published = (host / "published/report.html").resolve()

    # A quarter of the experiments lose their standard error, and the placebos' are far too small.
    for model, error in (("experiment_results", "if(test_key < 'T011', 0, lift_se)"), ("aa_results", "1e-4")):
        path = host / f"models/{model}.sql"
        path.write_text(path.read_text().replace("lift_se as", f"{error} as"))
    # The latest experiments all win.
    path = host / "models/experiment_results.sql"
    path.write_text(path.read_text().replace("lift as e", "lift + if(ended_on > '2026-09-01', 0.1, 0) as e"))
    gates = host / "models/shop.yml"
    gates.write_text(gates.read_text().replace("{level: 0.9}", "{level: 0.9, coverage: raw}"))
    outcome = dbt(host, "build", check=False, project=host)
    assert re.search("FAIL 1 .*tarelift__few_rejected_rows", outcome.output)
    assert re.search("FAIL 1 .*tarelift__calibrated", outcome.output)
    assert re.search("FAIL 1 .*tarelift__backtests_hold", outcome.output)
    assert outcome.query("from analytics.tarelift__backtests").verdict.tolist() == ["understated"]
    assert (host / "published/report.html").resolve() == published
