"""What needs no server: the URL, the settings, the sources file, and a DuckDB file as the other warehouse."""

import sys
import traceback
from urllib.parse import quote, quote_plus

import duckdb
import ibis
import pandas as pd
import pytest
import yaml

import tarelift
from tarelift.errors import InputError
from tarelift.runners.cli import main
from tarelift.runners.contracts import contracts
from tarelift.runners.write_back import HISTORY, restore_history, write_outputs
from tests.support import dbt
from tests.warehouses.servers import PASSWORD, SECRET
from tests.warehouses.tables import assert_same_estimates, assert_written, experiments, unit_rows


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Runs SQL in the other warehouse."""
    monkeypatch.setenv("TARELIFT_WAREHOUSE", f"duckdb://{tmp_path}/other.duckdb")

    def ask(query, **frames):
        with duckdb.connect(tmp_path / "other.duckdb") as con:
            for name, frame in frames.items():
                con.register(name, frame)
            return con.execute(query).fetchall()

    return ask


def test_the_library_reads_and_writes_every_table(ask):
    rows = experiments(8)
    ask('create schema "my shop"; create table "my shop"."a.""b" as from rows', rows=rows)
    result = tarelift.analyze('warehouse:my shop."a.""b"', write_to="results")
    pd.testing.assert_frame_equal(result.effects, tarelift.analyze(rows).effects)
    written = ask("select table_name, estimated_size from duckdb_tables() where schema_name = 'results'")
    assert dict(written) == {f"tarelift__{name}": len(table) for name, table in result.tables.items()}
    assert {HISTORY, *dict(written)} == set(contracts())


def test_a_run_arrives_whole(ask, demo_run):
    with duckdb.connect(demo_run.database, read_only=True) as con:
        write_outputs("results", {name: con.table(name) for name in contracts()})
    assert_written(ask, demo_run.database)


@pytest.mark.slow
def test_a_new_database_knows_which_metrics_had_placebos(ask, demo_run, tmp_path):
    with duckdb.connect(demo_run.database, read_only=True) as con:
        write_outputs("results", {name: con.table(name) for name in contracts()})
    placebos = demo_run["placebo_estimates"]
    bereft = placebos.metric.min()
    outcome = dbt(
        tmp_path,
        check=False,
        experiments="warehouse:results.tarelift__experiment_estimates",
        placebos=placebos[placebos.metric != bereft],
        write_to="results",
    )
    assert f"No usable placebo is left for `{bereft}`, though" in outcome.output
    assert_written(ask, demo_run.database)


def test_outcomes_that_are_text_are_read_in_duckdb(ask):
    rows = unit_rows(range(300)).drop(index=[3, 4]).astype({"spend": str})
    ask("create table units as from rows", rows=rows)
    assert_same_estimates(
        *(tarelift.estimate_units(given, outcome="spend") for given in ("warehouse:main.units", rows))
    )


def history(con, runs):
    """A row for each run, which is a letter. Its place is its number, and a dash is a trimmed run."""
    columns = ", ".join(f'"{own["name"]}" {own["data_type"]}' for own in contracts()[HISTORY]["columns"])
    con.execute(f"create or replace table main.history ({columns})")
    for number, run in enumerate(runs, 1):
        if run != "-":
            con.execute("insert into history (run_number, run_id) values (?, ?)", [number, run])
    return {HISTORY: con.table("history")}


def test_the_history_is_only_added_to(ask):
    def runs(query, table):
        return "".join(run for (run,) in query(f"select run_id from {table} order by run_number"))

    with duckdb.connect() as con:
        write_outputs("results", history(con, "ab"))
        write_outputs("results", history(con, "-bcd"))
        with pytest.raises(InputError, match="Another run has written"):
            write_outputs("results", history(con, "ab"))
        restore_history("results", con, "main.history")
        assert runs(lambda query: con.sql(query).fetchall(), "history") == "abcd"
        for other in ("abx", "abcxy"):
            with pytest.raises(InputError, match="holds other runs"):
                write_outputs("results", history(con, other))
            with pytest.raises(InputError, match="holds other runs"):
                restore_history("results", con, "main.history")
    assert runs(ask, f"results.{HISTORY}") == "abcd"


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        (f"view results.{HISTORY} as select 0 as run_number, '' as run_id", "is a view"),
        (f"table results.{HISTORY} (run_number int, run_id text, value real)", "would change the results"),
    ],
)
def test_a_table_that_would_spoil_the_results_is_refused(ask, obstacle, message):
    ask(f"create schema results; create {obstacle}")
    with duckdb.connect() as con, pytest.raises(InputError, match=message):
        write_outputs("results", history(con, "a"))


@pytest.fixture
def quoting_driver(monkeypatch):
    """Connects nowhere. Its error repeats the secret in every way that it could have been given it."""

    def connect(url, **_):
        raise RuntimeError(f"no way into {url} with {PASSWORD}, {PASSWORD!r} or {url.partition('//')[2]}")

    monkeypatch.setattr(ibis, "connect", connect)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (f"duckdb://me:{quote(PASSWORD, safe='')}@127.0.0.1/db", "Can't connect to duckdb: no way into"),
        (f"duckdb://me:{quote_plus(PASSWORD)}@127.0.0.1/db", "no way into"),
        (f"duckdb://?access_token={quote_plus(PASSWORD)}&schema=a", "no way into"),
        (f"postgres://me:{SECRET}/x@127.0.0.1/db", "%2F"),
        (f"postgres://me:1/{SECRET}@127.0.0.1/db", "%2F"),
        (f"postgres://me:1?{SECRET}=@127.0.0.1/db", "%3F"),
        (f"postgres://me:1#{SECRET}@127.0.0.1/db", "%23"),
        (f"postgres://me:[{SECRET}]@127.0.0.1/db", "%5B"),
        (f"postgres://127.0.0.1/db?password=a&{SECRET}", "%26"),
        (f"host=127.0.0.1 password={SECRET}", "is not a URL"),
        (f"postgress://me:{SECRET}@127.0.0.1/db", "names no back end"),
        (" ", "TARELIFT_WAREHOUSE is not set"),
    ],
)
def test_no_error_repeats_the_secret(url, message, monkeypatch, quoting_driver):
    monkeypatch.setenv("TARELIFT_WAREHOUSE", url)
    with pytest.raises(InputError, match=message) as caught:
        tarelift.analyze("warehouse:shop.tests")
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"write_to": f"postgres://me:{SECRET}@127.0.0.1/db"}, "Put the URL in the environment variable"),
        ({"experiments": f"warehouse:mysql://me:{SECRET}@127.0.0.1/db"}, "Put the URL in the environment"),
        ({"experiments": "warehouse:shop..tests"}, "is not the name of a table"),
        ({"experiments": ["warehouse:shop.tests", "more.csv"]}, "only source"),
        ({"write_to": "db.results"}, "a schema's name alone"),
        ({"write_to": 'a"; drop schema shop; --'}, "a schema's name alone"),
    ],
)
def test_a_misplaced_url_or_name_is_refused(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        tarelift.analyze(**{"experiments": "warehouse:shop.tests", **settings})
    assert SECRET not in str(caught.value)


def test_a_missing_driver_names_its_extra(monkeypatch, quoting_driver):
    monkeypatch.setenv("TARELIFT_WAREHOUSE", "bigquery://project")
    monkeypatch.delitem(vars(ibis), "bigquery", raising=False)
    monkeypatch.setitem(sys.modules, "ibis.backends.bigquery", None)
    with pytest.raises(InputError, match=r'pip install "\.\[bigquery\]"'):
        tarelift.analyze("warehouse:shop.tests")


def test_the_sources_file_declares_every_table_and_replaces_only_itself(demo_run, tmp_path):
    out = tmp_path / "models/sources.yml"
    for schema in ("old", "results"):
        main(["sources", schema, "--out", str(out)])
    [source] = yaml.safe_load(out.read_text(encoding="utf-8"))["sources"]
    assert source["schema"] == "results"
    declared = [
        (table["name"], column["name"], column["description"])
        for table in source["tables"]
        for column in table["columns"]
    ]
    built = demo_run.query(
        "select table_name, column_name, comment from duckdb_columns() where comment != ''"
    )
    assert sorted(declared) == sorted(map(tuple, built.values))

    out.write_text("sources: []")
    with pytest.raises(SystemExit, match="Tarelift did not write it"):
        main(["sources", "results", "--out", str(out)])
    assert out.read_text() == "sources: []"
