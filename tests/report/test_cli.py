"""The `tarelift` command."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import duckdb
import pytest

from tarelift.runners import cli
from tests.report.databases import copy_demo
from tests.support import BIN, ROOT, require

CSV = "experiment_id,lift,std_error\n" + "".join(f"e{n},{n - 3},1\n" for n in range(9)) + "broken,1,0\n"


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TARELIFT_DATABASE", raising=False)


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main([str(argument) for argument in arguments])
    return stop.value.code


def test_an_installed_wheel_turns_a_file_into_a_database_and_a_report(tmp_path, tmp_path_factory):
    uv, site = (
        shutil.which("uv", path=f"{BIN}{os.pathsep}{os.environ['PATH']}"),
        tmp_path_factory.mktemp("site"),
    )
    require(uv, "uv, to build the wheel")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", site, ROOT], check=True)
    zipfile.ZipFile(next(site.glob("*.whl"))).extractall(site)
    installed = sorted(site.rglob("*"))
    (tmp_path / "año 1.csv").write_text(CSV)
    (tmp_path / "aa.csv").write_text("estimate,std_error\n0.1,1\n-0.3,1\n0.5,1\n")
    (tmp_path / "settings.yml").write_text(
        "tarelift_columns: {experiments: {estimate: lift}}\ninterval_level: 0.8"
    )
    code = "from tarelift.runners import cli, standalone; print(standalone.project_folder()); cli.main()"
    arguments = [
        "año 1.csv",
        "--placebos",
        "aa.csv",
        "--settings",
        "settings.yml",
        "--set",
        "interval_level=0.95",
    ]
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "DBT_TARGET": "theirs",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    done = subprocess.run(
        [sys.executable, "-c", code, "run", *arguments], env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site))
    assert all(stage in done.stderr for stage in ("Reading", "Checking", "Fitting", "Writing the tables"))
    assert "Tarelift is fitting" in done.stderr
    assert "1 of 13 rows was set aside" in done.stdout
    assert str(tmp_path / "report.html") in done.stdout
    assert set(os.listdir()) == {"año 1.csv", "aa.csv", "settings.yml", "tarelift.duckdb", "report.html"}
    assert sorted(site.rglob("*")) == installed
    with duckdb.connect("tarelift.duckdb") as con:
        found = con.sql(
            "select count(*), max(interval_level), max(n_placebos) from tarelift__effects"
        ).fetchone()
    assert found == (9, 0.95, 3)


def test_bad_input_stops_with_one_message_and_leaves_nothing(tmp_path):
    (tmp_path / "theirs.csv").write_text("experiment_id,estimate,std_error\na,1,0\nb,1,0\n")
    assert refusal("run", "theirs.csv").startswith("tarelift: 2 of 2 experiments are unusable")
    assert os.listdir() == ["theirs.csv"]


def test_a_failed_run_keeps_the_last_good_tables(demo_run, capsys):
    shutil.copy(demo_run.database, "tarelift.duckdb")
    Path("theirs.csv").write_text(CSV)
    first, second = refusal("run", "theirs.csv").splitlines()
    assert "`estimate`" in first
    assert "--set columns.experiments.estimate=" in second
    cli.main(["summary", "tarelift.duckdb"])
    assert "600 experiments, 3 metrics" in capsys.readouterr().out


def test_settings_are_read_as_typed(monkeypatch):
    def stop(settings, *_):
        raise SystemExit(settings)

    monkeypatch.setattr(cli, "run_models", stop)
    typed = [
        "primary_metric=007",
        "decimal_mark=,",
        "tarelift_metrics.churn.higher_is_better=False",
        "priors.effect={dist: Normal, mu: 0, sigma: 2}",
    ]
    assert refusal("run", "a.csv", "b.csv", *(f"--set={own}" for own in typed)) == {
        "experiments": ["a.csv", "b.csv"],
        "primary_metric": "007",
        "decimal_mark": ",",
        "metrics": {"churn": {"higher_is_better": False}},
        "priors": {"effect": {"dist": "Normal", "mu": 0, "sigma": 2}},
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run", "Name a file"),
        ("run a.csv --demo", "brings its own data"),
        ("run a.csv --set interval_levl=0.9", "Did you mean `interval_level`"),
        ("run a.csv --set interval_level", "NAME=VALUE"),
        ("run a.csv --set priors={", "not valid YAML"),
        ("run a.csv --settings a.csv", "must hold lines such as"),
        ("run a.csv --settings absent.yml", "absent.yml"),
        ("run a.csv --out a.csv", "ends in .html"),
        ("run a.csv --database a.csv", "must be a DuckDB file"),
        ("report absent.duckdb", "There is no database"),
        ("report text.duckdb", "must be a DuckDB file"),
    ],
)
def test_a_mistake_names_its_fix(tmp_path, command, message):
    for name in ("a.csv", "text.duckdb"):
        (tmp_path / name).write_text(CSV)
    assert message in refusal(*command.split())
    assert sorted(os.listdir()) == ["a.csv", "text.duckdb"]


def test_another_database_is_refused():
    duckdb.connect("other.duckdb").close()
    assert "holds no Tarelift results" in refusal("summary", "other.duckdb")


def test_several_schemas_need_a_choice(demo_run, tmp_path):
    with copy_demo(demo_run.database, tmp_path / "host.duckdb", "dev", "prod data") as con:
        con.execute("delete from dev.tarelift__effects")
    assert "several schemas: dev, prod data" in refusal("report", "host.duckdb")
    assert "Did you mean `prod data`" in refusal("report", "host.duckdb", "--schema", "prod")
    assert "empty" in refusal("summary", "host.duckdb", "--schema", "dev")
    cli.main(["report", "host.duckdb", "--schema", "prod data", "--out", "site/index.html"])
    assert "600 experiments" in (tmp_path / "site/index.html").read_text()
