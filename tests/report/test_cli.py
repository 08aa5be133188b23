"""The `tarelift` command."""

import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from functools import partial
from glob import glob
from pathlib import Path

import duckdb
import pytest

from tarelift.io import limits
from tarelift.runners import cli, standalone
from tarelift.settings import parse_settings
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_bad_input_stops_with_one_message_and_leaves_nothing(tmp_path):
    (tmp_path / "theirs.csv").write_text("experiment_id,estimate,std_error\na,1,0\nb,1,0\n")
    assert refusal("run", "theirs.csv").startswith("tarelift: 2 of 2 experiments are unusable")
    assert os.listdir() == ["theirs.csv"]


@pytest.mark.slow
def test_a_failed_run_keeps_the_last_good_tables(demo_run, capsys):
    shutil.copy(demo_run.database, "tarelift.duckdb")
    Path("theirs.csv").write_text(CSV)
    first, second = refusal("run", "theirs.csv").splitlines()
    assert "`estimate`" in first
    assert "--set columns.experiments.estimate=" in second
    cli.main(["summary", "tarelift.duckdb"])
    assert "These data are simulated" in capsys.readouterr().out


def test_settings_are_read_as_typed(monkeypatch):
    def stop(settings, *_):
        raise SystemExit(parse_settings(settings))

    monkeypatch.setattr(cli, "run_models", stop)
    Path("settings.yml").write_text("control_variant: no\nmetrics: {1.10: {launch_cost: 1e-3}}\nworkers: 3")
    typed = [
        "primary_metric=007",
        "decimal_mark=,",
        "tarelift_metrics.churn.higher_is_better=False",
        "priors.effect={dist: Normal, mu: 0, sigma: 2}",
        "panel_design={treated: [010, 1.50], start: 2026-01-02}",
        "columns.experiments.team=null",
    ]
    found = refusal("run", "a.csv", "b.csv", "--settings=settings.yml", *(f"--set={own}" for own in typed))
    assert (found.experiments, found.workers) == (["a.csv", "b.csv"], 3)
    assert (found.primary_metric, found.decimal_mark, found.control_variant) == ("007", ",", "no")
    assert (found.metrics["churn"].higher_is_better, found.metrics["1.10"].launch_cost) == (False, 0.001)
    assert dict(found.priors.effect.parameters) == {"mu": 0, "sigma": 2}
    assert (found.panel_design.treated, found.panel_design.start) == (["010", "1.50"], "2026-01-02")
    assert found.columns.experiments == {"team": None}


def query(database, sql):
    with duckdb.connect(database, read_only=True) as con:
        return con.sql(sql).fetchall()


@pytest.mark.parametrize("n_files", [600, pytest.param(5000, marks=pytest.mark.full)])
@pytest.mark.slow
def test_names_stay_text_however_odd_or_many(n_files):
    # Together, the names are longer than one argument of a process may be.
    names = ["{{run}}.csv", "{% it's #}.csv", *(f"{n:0240}.csv" for n in range(n_files - 2))]
    for n, name in enumerate(names):
        arms = f"e{n},1.10,False,1000,100\ne{n},1.10,True,1000,{90 + n % 30}\n"
        Path(name).write_text("experiment_id,metric,variant,n,conversions\n" + arms)
    settings = ["--set", "primary_metric=1.10", "--set", "control_variant=False"]
    cli.main(["run", *names, "--database", "main.duckdb", *settings])
    found = query("main.duckdb", "select metric, variant, count(*) from tarelift__effects group by all")
    assert found == [("1.10", "True", n_files)]


@pytest.mark.full
@pytest.mark.parametrize("name", ["temp.db", "main_tarelift_work.duckdb", 'v1.2 #3/it\'s "{{a}}".b.duckdb'])
def test_a_database_may_have_any_name(name):
    with duckdb.connect("theirs.duckdb") as con:
        con.execute("create schema raw")
        con.execute("create table raw.results as select 'a' as experiment_id, 1 as estimate, 1 as std_error")
    Path(name).parent.mkdir(exist_ok=True)
    Path("theirs.duckdb").rename(name)
    for _ in range(2):
        cli.main(["run", "raw.results", "--database", name, "--set", "publish_dir=published"])
    assert query(name, "select experiment_id from tarelift__effects") == [("a",)]


@pytest.mark.full
def test_a_file_as_wide_as_the_limit_is_read():
    notes = range(limits.COLUMNS - 3)
    rows = [f"e{n},{n % 7 - 3},1," + ",".join(str(n * own) for own in notes) for n in range(3000)]
    header = "experiment_id,estimate,std_error," + ",".join(f"note_{own}" for own in notes)
    Path("wide.csv").write_text("\n".join([header, *rows]))
    cli.main(["run", "wide.csv"])
    assert query("tarelift.duckdb", "select count(*) from tarelift__effects") == [(3000,)]


def start(*arguments, **options):
    command = [sys.executable, "-c", "from tarelift.runners.cli import main; main()", *arguments]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.slow
def test_the_loser_of_two_first_runs_leaves_the_winners_database(monkeypatch):
    winner, run_dbt = [], standalone._run_dbt

    def let_another_in_first(*arguments):
        code = "import duckdb; con = duckdb.connect('tarelift.duckdb'); print(flush=True); input()"
        code += "; con.sql('create table won as select 1')"
        winner.append(
            subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        winner[0].stdout.readline()
        run_dbt(*arguments)

    monkeypatch.setattr(standalone, "_run_dbt", let_another_in_first)
    late, later = refusal("run", "--demo"), refusal("run", "--demo")
    winner[0].communicate(b"\n")
    assert "tarelift.duckdb is in use" in late
    assert later == late
    assert query("tarelift.duckdb", "from won") == [(1,)]


@pytest.mark.full
def test_two_first_runs_at_once_leave_one_whole_database():
    runs = [start("run", "--demo") for _ in range(2)]
    (_, won), (status, lost) = sorted((run.wait(), run.stderr.read()) for run in runs)
    assert "Writing the report" in won
    assert (status, "is in use" in lost) == (1, True)
    assert query("tarelift.duckdb", "select count(*) > 0 from tarelift__effects") == [(True,)]


@pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")
@pytest.mark.slow
def test_sigterm_stops_every_process_and_leaves_nothing(tmp_path):
    def running():
        folders = [os.path.realpath(own) for own in glob("/proc/[0-9]*/cwd") if os.path.exists(own)]
        return folders.count(str(tmp_path / "work"))

    (tmp_path / "work").mkdir()
    slow = ["--set=engine=pymc", "--set=pymc_draws=100000", "--set=workers=2"]
    run = start("run", "--demo", *slow, cwd="work", env=os.environ | {"TMPDIR": str(tmp_path / "work")})
    assert any("Fitting" in line for line in run.stderr)
    # The command, dbt, and at least one worker.
    while running() < 3:
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.05)
    run.terminate()
    assert run.wait(timeout=10) == 128 + signal.SIGTERM
    deadline = time.monotonic() + 5
    while running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (running(), os.listdir("work")) == (0, [])


def test_a_full_disk_keeps_the_old_report(demo_run):
    resource = pytest.importorskip("resource")
    Path("report.html").write_text("last night's")
    little_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    run = start("report", demo_run.database, preexec_fn=little_room)
    assert run.communicate()[1].startswith("tarelift: Can't write report.html")
    assert (os.listdir(), Path("report.html").read_text()) == (["report.html"], "last night's")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run", "Name a file"),
        ("run a.csv --demo", "brings its own data"),
        ("run a.csv --set interval_levl=0.9", "Did you mean `interval_level`"),
        ("run a.csv --set interval_level", "NAME=VALUE"),
        ("run a.csv --set priors={[}", "not valid YAML"),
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
    assert "These data are simulated" in (tmp_path / "site/index.html").read_text()
