"""Checking rows and matching placebos to experiments."""

import json

import duckdb
import pytest

from tests.support import dbt

EXPERIMENTS = """experiment_id,metric,placebo_group,date,estimate,std_error
058875,m,,,1,1
58875,m,,,2,1
own,m,,,3,1
named,m,geo,,3,1
orphan,m,nowhere,,3,1
bare,m,synthetic,,3,
daily,m,,2026-01-01,9,1
daily,m,,2026-01-02,4,1
broken_last,m,,2026-01-01,9,1
broken_last,m,,2026-01-02,4,0
twice,m,,,1,1
twice,m,,,2,1
copied,m,,,1,1
copied,m,,,1,1
infinite,m,,,inf,1
no_error,m,,,1,
plain_1,m,,,0.5,1
plain_2,m,,,0.7,1
in_percent,m,,,70,100
zero_1,m,,,1,0
zero_2,m,,,2,0
ragged,m,,,1,5,1
undated,m,,soon,1,1
shouted,M,,,1,1
"""
PLACEBOS = """experiment_id,placebo_group,estimate,std_error
own,,5,1
own,,6,1
own,,7,1
58875,,0.1,0.2
,,0.3,0.2
,,-0.1,0.3
,,-18,0
,geo,1,1
,synthetic,1,
,synthetic,-2,
,synthetic,0.5,
,unused,1,1
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assembly")
    (folder / "experiments.csv").write_text(EXPERIMENTS)
    (folder / "placebos.csv").write_text(PLACEBOS)
    with duckdb.connect(folder / "test.duckdb") as con:
        con.sql("create schema raw")
        con.sql(f"create table raw.placebos as select *, 'm' as metric from '{folder}/placebos.csv'")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return dbt(folder, experiments=folder / "experiments.csv", placebos="raw.placebos")


def test_placebos_are_matched(run):
    effects = run["effects"].set_index("experiment_id")
    groups = {name: (row.placebo_group, row.n_placebos) for name, row in effects.iterrows()}
    assert groups["own"] == ("own", 3)
    assert groups["58875"] == groups["058875"] == ("all", 3)
    assert groups["named"] == ("geo", 1)
    assert groups["bare"] == ("synthetic", 3)
    assert effects.status["named"] == "few placebos"
    assert effects.status["orphan"] == "not adjusted: no placebos"
    assert effects.raw_estimate["daily"] == 4


def test_bad_rows_are_listed_with_their_reason(run):
    issues = run["input_issues"]
    assert {(row.input[0], row.row_id): row.reason for row in issues.itertuples()} == {
        ("e", 5): "placebo group has no usable placebos",
        ("e", 10): "std_error is not positive",
        ("e", 11): "duplicate key with different values",
        ("e", 12): "duplicate key with different values",
        ("e", 14): "duplicate of another row",
        ("e", 15): "estimate, std_error or true_effect is infinite or over 1e30",
        ("e", 16): "std_error is missing",
        ("e", 19): "metric seems to mix percent with fractions",
        ("e", 20): "std_error is not positive",
        ("e", 21): "std_error is not positive",
        ("e", 22): "row does not fit the columns",
        ("e", 23): "date can't be read",
        ("e", 24): "metric is spelt almost like another",
        ("p", 7): "std_error is not positive",
        ("p", 12): "placebo serves no experiment",
    }
    assert json.loads(issues.row_as_given[1])["experiment_id"] == "broken_last"


def test_no_row_vanishes(run):
    assert run["input_summary"].to_numpy().tolist() == [
        ["experiments", 24, 13, 2, 9, 0, 4],
        ["placebos", 12, 10, 0, 2, 0, 0],
    ]
    assert (len(run["effects"]), len(run["placebo_estimates"])) == (13, 10)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (None, {}, "No file matches"),
        ("experiment_id,estimat,std_error\na,1,1\n", {}, "`estimat`"),
        ("experiment_id,estimate,std_error\na,1,1\nb,1,0\nc,1,0\n", {}, "2 of 3 experiments are unusable"),
        (EXPERIMENTS, {"interval_levle": 0.8}, "Did you mean `tarelift_interval_level`?"),
        (EXPERIMENTS, {"metrics": {"mm": {"higher_is_better": False}}}, "Did you mean `m`?"),
    ],
    ids=["file", "column", "half", "var", "metric"],
)
def test_a_failed_run_says_why_and_changes_no_public_table(run, folder, tmp_path, text, settings, message):
    names = run.query(
        "select table_name from information_schema.tables where table_schema = 'main'"
    ).table_name
    before = {name: run.query(f"from {name}") for name in names}
    if text:
        (tmp_path / "bad.csv").write_text(text)
    failed = dbt(folder, check=False, experiments=tmp_path / "bad.csv", **settings)
    assert not failed.ok
    assert message in failed.output
    assert "Traceback" not in failed.output
    assert all(failed.query(f"from {name}").equals(table) for name, table in before.items())
