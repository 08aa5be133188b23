"""`kill -9` at random moments of a night, with readers open on what is published."""

import random
import time

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tarelift.tables.layouts import SCHEMAS
from tests.support import dbt, plain_demo, start_dbt

pytestmark = pytest.mark.slow

EXPERIMENTS = plain_demo()[0].query("experiment_id < 'ab_060'")
PLACEBOS = plain_demo()[1].query("placebo_group == 'ab'")


def settings_of(night, folder):
    """Every table shows which night it is from: one metric bears its number, and so does the rows' count."""
    names = {"metric": {"churn_points": f"night_{night}_"}}
    unusable = pd.DataFrame({"experiment_id": range(night), "metric": f"night_{night}_"}).astype(str)
    return {
        "experiments": pd.concat([EXPERIMENTS.replace(names), unusable]),
        "placebos": PLACEBOS.replace(names),
        "primary_metric": f"night_{night}_",
        "publish_dir": folder / "bi",
    }


def published_night(folder):
    nights = set()
    with duckdb.connect() as con:
        con.execute(f"attach '{folder}/bi/tarelift.duckdb' as bi (read_only); use bi")
        names = [name for (name,) in con.sql("show tables").fetchall()]
        assert {f"tarelift__{name}" for name in SCHEMAS} < set(names)
        assert {file.stem for file in (folder / "bi").glob("*.parquet")} == set(names)
        for name in names:
            table = con.table(name).df()
            pd.testing.assert_frame_equal(con.read_parquet(f"{folder}/bi/{name}.parquet").df(), table)
            if name == "tarelift__history":
                table = table[(table.run_number == table.run_number.max()) & (table.change == "added")]
            if name == "tarelift__input_summary":
                nights.add(f"night_{table.n_set_aside.sum()}_")
            elif len(table):
                [own] = set(table.metric[table.metric.str.startswith("night_")])
                nights.add(own)
    [night] = nights
    report = (folder / "bi/report.html").read_text()
    assert night in report
    assert report.rstrip().endswith("</html>")
    return int(night.split("_")[1])


def history_of(folder):
    with duckdb.connect(folder / "test.duckdb", read_only=True) as con:
        return con.sql("from tarelift__history order by all").df()


def wait_for(folder, text, process):
    while process.is_alive() and text not in (folder / "console.txt").read_text():
        time.sleep(0.005)


def start_night(folder, night):
    """Returns once dbt reaches its first model, since a kill before that can harm nothing."""
    (folder / "console.txt").write_text("")
    process = start_dbt(folder, **settings_of(night, folder))
    wait_for(folder, " START ", process)
    return process


@pytest.mark.parametrize("n_kills", [3, pytest.param(20, marks=pytest.mark.full)])
def test_a_killed_night_publishes_all_or_nothing_and_the_next_succeeds(tmp_path, n_kills):
    process, start = start_night(tmp_path, 1), time.monotonic()
    wait_for(tmp_path, "Finished running", process)
    duration, rng = time.monotonic() - start, random.Random(0)
    process.join()
    good, history, n_killed = 1, history_of(tmp_path), 0

    with (
        duckdb.connect(tmp_path / "bi/tarelift.duckdb", read_only=True) as dashboard,
        pq.ParquetFile(tmp_path / "bi/tarelift__effects.parquet") as parquet,
    ):
        while n_killed < n_kills:
            # One moment from each equal part of the run. A night that is over by then shortens the run.
            process = start_night(tmp_path, good + 1)
            process.join(duration * (n_killed + rng.random()) / n_kills)
            process.kill()
            process.join()
            assert process.exitcode in (0, -9), (tmp_path / "console.txt").read_text()
            if process.exitcode:
                n_killed += 1
            else:
                duration *= 0.9
            assert published_night(tmp_path) in (good, good + 1)
            pd.testing.assert_frame_equal(history_of(tmp_path)[: len(history)], history, check_dtype=False)

            good += 2
            outcome = dbt(tmp_path, **settings_of(good, tmp_path))
            assert published_night(tmp_path) == good
            before, history = history, history_of(tmp_path)
            pd.testing.assert_frame_equal(history[: len(before)], before, check_dtype=False)
            latest = history[history.table_name == "tarelift__effects"].drop_duplicates(
                ["metric", "experiment_id"], keep="last"
            )
            assert sorted(latest.value.dropna()) == sorted(outcome["effects"].shrunk_mean)

        assert ("night_1_",) in dashboard.sql("select metric from tarelift__effects").fetchall()
        assert "night_1_" in parquet.read()["metric"].to_pylist()
