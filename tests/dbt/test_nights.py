"""One database through a week of nights: what is refitted, what the history says, and what is never lost."""

import json
import shutil

import duckdb
import pandas as pd
import pytest

from tarelift.tables.layouts import SCHEMAS
from tests.support import ROOT, copy_project, dbt, plain_demo

pytestmark = pytest.mark.slow

MARTS = sorted(path.stem.removeprefix("tarelift__") for path in (ROOT / "models/marts").glob("*.sql"))
CONVERSION, REVENUE, CHURN = "conversion_lift", "revenue_per_user_usd", "churn_points"
LOWER_IS_BETTER = {CHURN: {"higher_is_better": False}}


def demo_inputs():
    experiments, placebos = plain_demo()
    return experiments.drop(columns="true_effect"), placebos


class Night:
    def __init__(self, outcome):
        self.output = outcome.output
        self.tables = {name: outcome[name] for name in MARTS}
        self.history = outcome.query("select * from tarelift__history order by all")
        fits = outcome.query("select * from main_tarelift_work.tarelift__fits")
        self.refitted = set(fits.metric[fits.is_refitted])
        self.published = (outcome.database.parent / "bi/tarelift.duckdb").resolve()

    def added_since(self, before):
        pd.testing.assert_frame_equal(self.history[: len(before.history)], before.history, check_dtype=False)
        return self.history[len(before.history) :]

    def assert_same_tables(self, other):
        for name, table in self.tables.items():
            pd.testing.assert_frame_equal(table, other.tables[name], rtol=1e-12, obj=name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("nights")


@pytest.fixture(scope="module")
def nights(folder):
    experiments, placebos = demo_inputs()
    # Churn shares no variant with the other two.
    experiments["variant"] = experiments.metric.map({CHURN: "apart"})
    settings = {"experiments": experiments, "placebos": placebos, "publish_dir": folder / "bi"}

    def night(*arguments, **changes):
        settings.update(changes)
        return Night(dbt(folder, *arguments, **settings))

    edited = experiments[~((experiments.metric == REVENUE) & (experiments.experiment_id == "ab_002"))].copy()
    edited.loc[(edited.metric == REVENUE) & (edited.experiment_id == "ab_001"), "estimate"] += 1
    return {
        "first": night("build"),
        "shuffled": night(experiments=experiments.sample(frac=1, random_state=0)),
        "edited": night(experiments=edited),
        "retuned": night(
            metrics=LOWER_IS_BETTER,
            experiments=edited[edited.metric != CONVERSION],
            placebos=placebos[placebos.metric != CONVERSION],
        ),
        "empty": night("run", "--empty"),
        "partial": night("run", "--select", "tarelift__fits+"),
        "refreshed": night("run", "--full-refresh"),
    }


def test_the_first_night_fits_and_records_everything_and_passes_the_data_tests(nights):
    first = nights["first"]
    assert first.refitted == {CONVERSION, REVENUE, CHURN}
    assert "Tarelift is fitting 3 of 3 metrics" in first.output
    assert first.output.count("PASS tarelift__") == len(list((ROOT / "data_tests").glob("*.sql")))
    assert set(first.history.change) == {"added"}
    for table in ("effects", "bias", "metrics", "impact"):
        assert (first.history.table_name == f"tarelift__{table}").sum() == len(first.tables[table])


def test_the_same_rows_in_another_order_change_nothing(nights):
    assert not nights["shuffled"].refitted
    assert nights["shuffled"].added_since(nights["first"]).empty
    nights["shuffled"].assert_same_tables(nights["first"])


def test_an_edit_refits_related_metrics_and_the_history_says_how_each_number_moved(nights):
    before, after = nights["shuffled"], nights["edited"]
    assert after.refitted == {REVENUE, CONVERSION}
    added = after.added_since(before)
    causes = added[["metric", "cause", "data_changed", "settings_changed", "version_changed", "run_number"]]
    assert set(causes.itertuples(index=False)) == {
        (REVENUE, "experiments", True, False, False, 2),
        (CONVERSION, "related metrics", True, False, False, 2),
    }
    assert "tarelift__bias" not in set(added.table_name)

    effects = added.query("table_name == 'tarelift__effects' and metric == @REVENUE").set_index(
        "experiment_id"
    )
    old, new = (
        night.tables["effects"].query("metric == @REVENUE").set_index("experiment_id")
        for night in (before, after)
    )
    assert effects.change.drop("ab_002").eq("changed").all()
    assert effects.change["ab_002"] == "removed"
    assert effects.value.dropna().to_dict() == new.shrunk_mean[effects.index.drop("ab_002")].to_dict()
    assert effects.previous_value.to_dict() == old.shrunk_mean[effects.index].to_dict()
    assert effects.raw_value["ab_001"] - effects.previous_raw_value["ab_001"] == pytest.approx(1)


def test_a_setting_refits_its_metric_and_a_vanished_metric_is_removed(nights):
    night = nights["retuned"]
    assert night.refitted == {CHURN, REVENUE}
    for name in SCHEMAS:
        assert CONVERSION not in set(night.tables[name].metric)
    added = night.added_since(nights["edited"])
    assert set(added.query("metric == @REVENUE").cause) == {"related metrics"}
    causes = added.query("metric != @REVENUE")[
        ["metric", "cause", "change", "data_changed", "settings_changed"]
    ]
    flipped = added.query("table_name == 'tarelift__effects' and metric == @CHURN")
    wins = night.tables["effects"].query("metric == @CHURN and is_win")
    assert 0 < len(wins) == flipped.is_win.sum()
    assert set(causes.itertuples(index=False)) == {
        (CHURN, "setting higher_is_better", "changed", False, True),
        (CONVERSION, "metric removed", "removed", True, False),
    }


def test_an_empty_run_loses_nothing(nights):
    before = nights["retuned"]
    assert nights["empty"].published == before.published
    for name in ("empty", "partial"):
        nights[name].assert_same_tables(before)
        assert nights[name].added_since(before).empty
        assert not nights[name].refitted


def test_a_full_refresh_gives_the_same_tables_and_keeps_the_history(nights):
    assert nights["refreshed"].refitted == {REVENUE, CHURN}
    nights["refreshed"].assert_same_tables(nights["retuned"])
    assert nights["refreshed"].added_since(nights["retuned"]).empty


@pytest.mark.parametrize("database", ["test.duckdb", "bi/tarelift.duckdb"])
def test_every_public_table_and_column_is_described_in_the_database(nights, folder, database):
    with duckdb.connect(folder / database, read_only=True) as con:
        comments = con.sql("""
            select table_name, comment from duckdb_tables() where schema_name = 'main'
            union all
            select table_name, comment from duckdb_columns() where schema_name = 'main' and not internal
        """).df()
    assert set(comments.table_name) == {f"tarelift__{name}" for name in (*MARTS, "history")}
    assert (comments.comment.str.len() > 5).all()


def test_the_history_and_so_publishing_wait_for_every_mart(nights, folder):
    parents = json.loads((folder / "target/manifest.json").read_text())["parent_map"]
    assert {f"model.tarelift.tarelift__{name}" for name in MARTS} <= set(
        parents["model.tarelift.tarelift__history"]
    )


def test_each_data_test_can_fail(nights, folder, tmp_path):
    shutil.copy(folder / "test.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "test.duckdb") as con:
        con.execute("insert into tarelift__effects from tarelift__effects limit 1")
        con.execute("update tarelift__bias set bias_sd_lower = 2 * bias_sd_upper")
        con.execute("update tarelift__effects set shrunk_mean = null, status = 'ok' where rowid = 5")
    outcome = dbt(tmp_path, "test", check=False)
    assert "PASS=0 WARN=0" in outcome.output
    assert "Runtime Error" not in outcome.output


def test_an_empty_run_builds_the_tables_of_a_new_database(tmp_path):
    outcome = dbt(tmp_path, "run", "--empty", publish_dir=tmp_path / "bi")
    assert list(outcome["effects"]) == SCHEMAS["effects"].names
    assert outcome["effects"].empty
    assert outcome["history"].empty
    assert not (tmp_path / "bi").exists()


@pytest.mark.parametrize("fault", ["input", "folder", "model"])
def test_a_failed_night_leaves_what_is_published_and_the_history(nights, folder, tmp_path, fault):
    shutil.copy(folder / "test.duckdb", tmp_path)
    shutil.copytree(folder / "bi", tmp_path / "bi", symlinks=True)
    published, (experiments, _) = (tmp_path / "bi/tarelift.duckdb").resolve(), demo_inputs()
    settings, project = {"experiments": experiments, "publish_dir": tmp_path / "bi"}, ROOT
    if fault == "input":
        settings["experiments"] = experiments.assign(std_error=0)
    elif fault == "folder":
        settings["publish_dir"] = tmp_path / "test.duckdb/bi"
    else:
        project = copy_project(tmp_path / "project")
        (project / "models/marts/tarelift__simex_curves.sql").write_text("select error('broken')")
    with duckdb.connect(published, read_only=True):
        outcome = dbt(tmp_path, check=False, project=project, **settings)
    assert not outcome.ok
    assert "Traceback" not in outcome.output
    after = Night(outcome)
    assert after.published == published
    assert after.added_since(nights["refreshed"]).empty
    if fault != "model":
        after.assert_same_tables(nights["refreshed"])
    else:
        # The fits were stored before the error, and the next night still records what they changed.
        added = Night(dbt(tmp_path, **settings)).added_since(after)
        assert set(added.metric) == {CONVERSION, REVENUE, CHURN}
