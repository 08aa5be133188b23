"""Real Postgres and MySQL servers. They are in one file so that one process starts each once."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from decimal import Decimal
from importlib.util import find_spec
from threading import Event
from uuid import UUID

import duckdb
import numpy as np
import pytest

import tarelift
from tarelift.errors import InputError
from tarelift.io.warehouses.adapter import Warehouse
from tarelift.runners.contracts import contracts
from tarelift.runners.write_back import HISTORY, write_outputs
from tests.support import BIN, ROOT, dbt, require, start_dbt
from tests.warehouses.servers import HOST, PASSWORD, SECRET
from tests.warehouses.tables import as_tuples, assert_same_estimates, assert_written, experiments, unit_rows

pytestmark = pytest.mark.slow
on_postgres = pytest.mark.parametrize("server", ["postgres"], indirect=True)
# The first, the largest and the last that a write fills.
MARKED = ("tarelift__bias", "tarelift__effects", "tarelift__metrics")


def load_experiments(server, rows):
    kinds = {"postgres": ("uuid", "numeric"), "mysql": ("char(36)", "decimal(65, 30)")}[server.kind]
    server.run(
        f"create table shop.tests (experiment_id {kinds[0]}, estimate {kinds[1]}, std_error numeric(9, 6), "
        "team varchar(80), date date, notes json)"
    )
    exact = rows.assign(estimate=[Decimal(str(value)) for value in rows.estimate], notes='{"a": [1]}')
    server.insert("shop.tests", as_tuples(exact))


def comments(server):
    query = {
        "postgres": "col_description((table_schema || '.' || table_name)::regclass, ordinal_position)",
        "mysql": "column_comment",
    }[server.kind]
    found = f"select table_name, column_name, {query} from information_schema.columns"
    return set(server.run(f"{found} where table_schema = 'results'"))


def test_two_nights_from_new_databases(server, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir(), second.mkdir()
    rows = experiments()
    rows.loc[0, "std_error"] = 0
    load_experiments(server, rows)
    server.run("create view shop.aa as select estimate / 3 as estimate, std_error from shop.tests")
    inputs = {"experiments": "warehouse:shop.tests", "placebos": "warehouse:shop.aa", "write_to": "results"}
    night = dbt(first, "run", "--debug", **inputs)

    assert_written(server.run, night.database, server.kind == "postgres")
    read = night["experiment_estimates"].set_index("experiment_id")
    given = rows[1:].set_index("experiment_id")
    for name in ("estimate", "std_error"):
        assert read[name].to_dict() == given[name].to_dict()
    assert night["input_issues"].query("input == 'experiments'").experiment_id.tolist() == [
        rows.experiment_id[0]
    ]
    described = night.query(
        "select table_name, column_name, comment from duckdb_columns() where comment != ''"
    )
    assert comments(server) == set(as_tuples(described))
    files = [file for file in first.rglob("*") if file.is_file()]
    assert {"dbt.log", "manifest.json", "test.duckdb"} <= {file.name for file in files}
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []

    # The team builds on the tables. One is as an earlier release left it: short of a column, with another.
    reader = f"reader_{time.time_ns()}"
    server.add_user(reader)
    server.run(
        "create view shop.wins as select experiment_id, raw_estimate from results.tarelift__effects",
        *["grant usage on schema results, shop to " + reader] * (server.kind == "postgres"),
        *(f"grant select on {name} to {reader}" for name in ("shop.wins", "results.tarelift__effects")),
        "alter table results.tarelift__effects drop column shrunk_mean, add column retired int",
        f"update shop.tests set estimate = 0.5 where experiment_id = '{rows.experiment_id[1]}'",
    )
    command = [BIN / "tarelift", "run", inputs["experiments"], "--placebos", inputs["placebos"]]
    done = subprocess.run([*command, "--set", "write_to=results"], cwd=second, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert SECRET not in done.stdout + done.stderr + (second / "report.html").read_text()

    assert_written(server.run, second / "tarelift.duckdb", server.kind == "postgres")
    assert comments(server) >= set(as_tuples(described))
    assert server.run("select max(raw_estimate) from shop.wins", user=reader) == [(0.5,)]
    assert server.run("select count(shrunk_mean) from results.tarelift__effects", user=reader) == [(29,)]
    moves = server.run(
        "select run_number, t.change, raw_value from results.tarelift__history t "
        f"where experiment_id = '{rows.experiment_id[1]}' order by 1"
    )
    assert moves == [(1, "added", rows.estimate[1]), (2, "changed", 0.5)]


def marked_run(con, mark, n_rows):
    """Tables whose every row says, in `metric`, which run it is of."""
    tables = {}
    for name in MARKED:
        columns = (
            f"'{mark}' as metric" if column["name"] == "metric" else f'null as "{column["name"]}"'
            for column in contracts()[name]["columns"]
        )
        tables[name] = con.sql(f"select {', '.join(columns)} from range({n_rows})")
    return tables


def write_marked(mark, n_rows=1000):
    with duckdb.connect() as con:
        write_outputs("results", marked_run(con, mark, n_rows))


def keep_writing(url, name, written):
    os.environ["TARELIFT_WAREHOUSE"] = url
    for number in range(1000):
        write_marked(f"{name}.{number}")
        written.set()


MARKS = " union all ".join(f"select metric, count(*) from results.{name} group by metric" for name in MARKED)


@contextmanager
def polling(server, query):
    """Every different answer that a reader gets while the block runs."""
    seen, is_over = set(), Event()

    def poll():
        with closing(server.connect()) as con, con.cursor() as cursor:
            while not is_over.wait(0.005):
                cursor.execute(query)
                seen.add(tuple(cursor.fetchall()))

    with ThreadPoolExecutor() as threads:
        reader = threads.submit(poll)
        try:
            yield seen
        finally:
            is_over.set()
    reader.result()


def kill_as_it_writes(server, writer, table):
    """Once its transaction has reached that table."""
    reached = {
        "postgres": f"select 1 from pg_locks where relation = 'results.{table}'::regclass "
        "and mode = 'RowExclusiveLock'",
        "mysql": f"select 1 from information_schema.processlist where info like 'insert into %{table}`%'",
    }[server.kind]
    try:
        with closing(server.connect()) as con, con.cursor() as cursor:
            while writer.is_alive():
                cursor.execute(reached)
                if cursor.fetchall():
                    break
                time.sleep(0.0005)
    finally:
        writer.kill()
        writer.join()
    assert writer.exitcode == -signal.SIGKILL


def test_a_reader_polling_through_twenty_killed_writes_never_sees_two_runs(server):
    write_marked("first")
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["tests.warm_dbt"])
    with polling(server, MARKS) as seen:
        for kill in range(20):
            written = forks.Event()
            writer = forks.Process(target=keep_writing, args=(server.url(), kill, written), daemon=True)
            writer.start()
            # Some writes get through, so that there is a change to see.
            assert kill % 2 or written.wait(60)
            kill_as_it_writes(server, writer, MARKED[kill % len(MARKED)])
    assert len(seen) > 5
    assert [rows for rows in seen if rows != ((rows[0][0], 1000),) * len(MARKED)] == []
    write_marked("last")
    assert server.run(MARKS) == [("last", 1000)] * len(MARKED)


@pytest.mark.full
@on_postgres
def test_a_reader_polling_through_twenty_killed_dbt_runs_never_sees_two(server, tmp_path):
    """Each night has a metric of its own, which the history gains and every other table holds alone."""

    def start(night):
        rows = experiments().assign(metric=f"night {night:02}")
        return start_dbt(tmp_path, experiments=rows, write_to="results")

    start(0).join()
    named = [name for name, own in contracts().items() if "metric" in (c["name"] for c in own["columns"])]
    parts = [f"select metric from results.{name}" for name in named if name != HISTORY]
    query = " union ".join([*parts, f"select max(metric) from results.{HISTORY}"])
    with polling(server, query) as seen:
        for night in range(1, 24):
            if night % 7:
                kill_as_it_writes(server, start(night), parts[night // 2].rpartition(".")[2])
            else:
                start(night).join()
    assert len(seen) >= 4
    assert [rows for rows in seen if len(rows) != 1] == []
    start(24).join()
    assert_written(server.run, tmp_path / "test.duckdb")


def test_a_snapshot_from_before_a_write_stays_whole_and_two_writers_take_turns(server):
    write_marked("first")
    with closing(server.connect()) as con, con.cursor() as cursor, ThreadPoolExecutor() as threads:
        cursor.execute("begin isolation level repeatable read" if server.kind == "postgres" else "begin")
        cursor.execute(f"select count(*) from results.{MARKED[0]}")
        list(threads.map(write_marked, "ab"))
        cursor.execute(MARKS)
        assert list(cursor.fetchall()) == [("first", 1000)] * len(MARKED)
    assert server.run(MARKS) in ([(mark, 1000)] * len(MARKED) for mark in "ab")


def test_a_dropped_connection_is_named_and_leaves_the_last_tables(server):
    write_marked("good")
    waiting = {
        "postgres": "select pid from pg_stat_activity where wait_event_type = 'Lock'",
        "mysql": f"select id from information_schema.processlist where info like 'delete%{MARKED[-1]}`'",
    }[server.kind]
    with ThreadPoolExecutor() as threads, closing(server.connect()) as con, con.cursor() as cursor:
        # The write gets as far as the last table.
        cursor.execute("begin")
        cursor.execute(f"select 1 from results.{MARKED[-1]} for update")
        write = threads.submit(write_marked, "lost")
        while not (found := server.run(waiting)):
            assert not write.done()
        server.run(
            {"postgres": "select pg_terminate_backend({})", "mysql": "kill {}"}[server.kind].format(*found[0])
        )
        with pytest.raises(InputError, match=r"write to the schema results: .* connection was dropped"):
            write.result()
    assert server.run(MARKS) == [("good", 1000)] * len(MARKED)


@on_postgres
def test_a_column_of_another_type_is_refused(server):
    write_marked("good")
    server.run(
        "alter table results.tarelift__effects alter n_placebos type float8, alter metric type varchar"
    )
    with pytest.raises(InputError, match=r"`n_placebos` .* is double precision, not bigint"):
        write_marked("lost")
    assert server.run(MARKS) == [("good", 1000)] * len(MARKED)


@on_postgres
def test_a_lock_is_named_and_leaves_the_last_tables(server, monkeypatch):
    write_marked("good")
    monkeypatch.setenv("TARELIFT_WAREHOUSE", f"{server.url()}?options=-c%20lock_timeout%3D50")
    with server.connect() as con, con.transaction():
        con.execute(f"lock results.{MARKED[-1]} in share mode")
        with pytest.raises(InputError, match="Another session holds a lock"):
            write_marked("lost")
    assert server.run(MARKS) == [("good", 1000)] * len(MARKED)


def test_a_missing_permission_is_named_and_leaves_the_last_tables(server, monkeypatch):
    write_marked("good")
    load_experiments(server, experiments(5))
    user = f"writer_{time.time_ns()}"
    server.add_user(user)
    server.run(
        *[f"grant usage on schema results, shop to {user}"] * (server.kind == "postgres"),
        *(f"grant select, delete on results.{name} to {user}" for name in MARKED),
        *(f"grant insert on results.{name} to {user}" for name in MARKED[:-1]),
    )
    monkeypatch.setenv("TARELIFT_WAREHOUSE", server.url(user))
    with pytest.raises(InputError, match=rf"denied.*{MARKED[-1]}.* A permission is missing"):
        write_marked("lost")
    assert server.run(MARKS) == [("good", 1000)] * len(MARKED)
    with pytest.raises(InputError, match=r"read warehouse:shop\.tests: .*denied.* A permission is missing"):
        tarelift.analyze("warehouse:shop.tests")

    # While no layout changes, the writer need not own the tables.
    server.run(f"grant insert on results.{MARKED[-1]} to {user}")
    write_marked("granted")
    assert server.run(MARKS) == [("granted", 1000)] * len(MARKED)


def test_a_wrong_password_or_table_is_named(server, monkeypatch):
    load_experiments(server, experiments(5))
    with pytest.raises(InputError, match=r"no table `shop\.test` .* Did you mean `tests`"):
        tarelift.analyze("warehouse:shop.test")
    with pytest.raises(InputError, match=r"Did you mean `shop`|Unknown database 'shops'"):
        tarelift.analyze("warehouse:shops.tests")
    monkeypatch.setenv("TARELIFT_WAREHOUSE", server.url(password=f"not {PASSWORD}"))
    with pytest.raises(InputError, match=r"Can't connect .*(authentication failed|Access denied)") as caught:
        tarelift.analyze("warehouse:shop.tests")
    assert SECRET not in str(caught.value)


def test_long_ids_and_odd_types_are_read_whole(server):
    ids = [2**53 + 1, 2**53 + 3, None], [10**25 + 1, 10**25 + 2, 5]
    is_postgres = server.kind == "postgres"
    server.run(
        *["create type shop.team as enum ('x', 'y')"] * is_postgres,
        "create table shop.odd (experiment_id bigint, variant numeric(30), estimate float4, "
        "std_error numeric, "
        + (
            "team shop.team, took interval, date timestamptz)"
            if is_postgres
            else "team enum('x', 'y'), took time, date timestamp)"
        ),
    )
    dates = "2026-03-01 10:00:00", *(("infinity", "20260-03-01") if is_postgres else (None, None))
    server.insert(
        "shop.odd", [(*own, 0.5, 2, "x", "01:00:00", date) for *own, date in zip(*ids, dates, strict=True)]
    )
    with pytest.warns(UserWarning, match="experiment_id is missing"):
        read = tarelift.analyze("warehouse:shop.odd", set_aside=True).experiment_estimates
    assert read.date.dropna().astype(str).tolist() == ["2026-03-01"]
    assert sorted(as_tuples(read[["experiment_id", "variant", "estimate", "team"]])) == [
        (str(name), str(variant), 0.5, "x") for name, variant in zip(ids[0][:2], ids[1], strict=False)
    ]


def test_awkward_values_arrive(server):
    name, texts = "tarelift__experiment_estimates", ["", "NULL", 'a"b\\,{}', None, "x" * 70_000]
    given = {
        "experiment_id": "'a' || chr(0)",
        "variant": "''",
        "estimate": "5e-324",
        "df": "'inf'",
        "std_error": "0.1::double + 0.2",
        "covariates": "[]",
        "effect_values": "[1.5, null]",
        "effect_levels": "$texts",
        "date": "'1969-12-31'",
        "noise_correlations": r"[{metric: '\u0000' || chr(0), correlation: 0.5}]",
    }
    columns = (
        f'{given.get(column["name"], "null")} as "{column["name"]}"'
        for column in contracts()[name]["columns"]
    )
    with duckdb.connect() as con:
        write_outputs("results", {name: con.sql(f"select {', '.join(columns)}", params={"texts": texts})})
    [(*row, day, pairs)] = server.run(f"select counts, {', '.join(given)} from results.{name}")
    assert (row.pop(0), str(day)) == (None, "1969-12-31")
    if server.kind == "postgres":
        assert row == ["a\ufffd", "", 5e-324, np.inf, 0.1 + 0.2, [], [1.5, None], texts]
        assert pairs == [{"metric": r"\u0000", "correlation": 0.5}]
    else:
        assert row[:5] == ["a\0", "", 5e-324, sys.float_info.max, 0.1 + 0.2]
        assert list(map(json.loads, row[5:])) == [[], [1.5, None], texts]


UNIT_IDS = {
    "bigint": [-5, 2**62, *range(1500)],
    "uuid": [str(UUID(int=number * 7**40)) for number in range(1500)],
    "text": [
        None,
        " ",
        str(2**63 - 1),
        str(2**63),
        "9" * 30,
        "-07",
        "ü",
        *map(str, range(750)),
        *(f"u{n}" for n in range(750)),
    ],
}


@pytest.mark.filterwarnings("ignore:Some of the units")
@pytest.mark.parametrize(
    ("server", "kind", "sessions"),
    [("postgres", "bigint", 1), ("postgres", "text", 1), ("postgres", "uuid", 4), ("mysql", "text", 4)],
    indirect=["server"],
)
def test_unit_rows_give_what_duckdb_gives(server, kind, sessions, monkeypatch):
    rows = unit_rows(UNIT_IDS[kind], sessions)
    is_postgres = server.kind == "postgres"
    rows["variant"] = rows.variant if is_postgres else rows.variant.astype(int)
    server.run(
        f"create table shop.units (unit_id {kind}, variant boolean, experiment_id text, "
        f"pre_spend numeric(9, 2), spend {'numeric' if is_postgres else 'double'}, bought boolean)"
    )
    server.insert("shop.units", as_tuples(rows))
    design = {"outcome": ["spend", "bought"]}
    fetched, fetch = [], Warehouse.fetch
    monkeypatch.setattr(Warehouse, "fetch", lambda *given: fetched.append(fetch(*given)) or fetched[-1])
    if is_postgres:
        monkeypatch.setenv(
            "TARELIFT_WAREHOUSE", f"{server.url()}?options=-c%20default_transaction_read_only%3Don"
        )
    assert_same_estimates(
        tarelift.estimate_units("warehouse:shop.units", **design), tarelift.estimate_units(rows, **design)
    )
    assert any("unit_id" in table.column_names for table in fetched) != is_postgres


@on_postgres
def test_the_example_project_builds_runs_tarelift_and_selects_from_its_tables(server, tmp_path):
    require(find_spec("dbt.adapters.postgres"), "dbt-postgres, from `make servers`")
    shutil.copytree(ROOT / "examples/host/seeds", tmp_path / "host/seeds")
    project = shutil.copytree(ROOT / "examples/postgres", tmp_path / "postgres")
    server.run("drop schema if exists analytics, tarelift cascade")
    login = {"PGHOST": HOST, "PGPORT": str(server.port), "PGUSER": "admin", "PGPASSWORD": PASSWORD}
    environment = os.environ | login | {"PGDATABASE": "postgres", "PATH": f"{BIN}:{os.environ['PATH']}"}

    def call(*command):
        return subprocess.run(
            command, cwd=project, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    # The package itself is refused here, before even the project's own models are built.
    (project / "dbt_packages").mkdir()
    (project / "dbt_packages/tarelift").symlink_to(ROOT)
    refused = call("dbt", "build")
    assert refused.returncode
    assert "builds on DuckDB only, and this target is postgres" in refused.stdout
    assert "export TARELIFT_WAREHOUSE=postgres://" in refused.stdout
    assert server.run("select 1 from pg_namespace where nspname like 'analytics%'") == []
    (project / "dbt_packages/tarelift").unlink()

    done = call("./nightly.sh")
    assert done.returncode == 0, done.stdout
    assert "PASS tarelift__effects_has_unique_keys" in done.stdout
    assert "WARNING" not in done.stdout
    [(n, claimed, likely)] = server.run(
        "select count(*), sum(claimed), sum(likely) from analytics.launch_review"
    )
    assert [(n,)] == server.run(
        "select count(*) from analytics.experiment_results where is_launched and not is_placebo"
    )
    assert 0 < likely < claimed
    assert server.run("select distinct n_placebos from tarelift.tarelift__effects") == [(24,)]
