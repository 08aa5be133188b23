"""One metric with more rows than a DuckDB row group holds (122,880), where inserts take another path."""

import pandas as pd
import pytest

from benchmarks.programme import write_programme
from tests.support import dbt

pytestmark = pytest.mark.slow


def assert_whole(outcome, n_rows):
    published = outcome.database.parent / "bi"
    for table in ("effects", "experiment_estimates", "placebo_checks", "placebo_estimates"):
        key = "placebo_id" if table.startswith("placebo") else "experiment_id"
        for place in (f"tarelift__{table}", f"'{published}/tarelift__{table}.parquet'"):
            counts = outcome.query(f"select count(*), count(distinct {key}) from {place}")
            assert counts.values.tolist() == [[n_rows, n_rows]], place
    changes = outcome.query("""
        select count_if(change = 'added'), count_if(change = 'removed')
        from tarelift__history where table_name = 'tarelift__effects'
    """)
    assert changes.values.tolist() == [[n_rows, 0]]


@pytest.mark.parametrize("n_rows", [130_000, pytest.param(2_000_000, marks=pytest.mark.full)])
def test_a_first_run_a_full_refresh_and_a_changed_night_keep_every_row(tmp_path, n_rows):
    settings = write_programme(tmp_path, n_rows, n_metrics=1, n_groups=1) | {"publish_dir": tmp_path / "bi"}
    assert_whole(dbt(tmp_path, **settings), n_rows)
    assert_whole(dbt(tmp_path, "run", "--full-refresh", **settings), n_rows)
    experiments = pd.read_parquet(settings["experiments"])
    experiments.loc[experiments.experiment_id == "experiments_7", "estimate"] = 12.5
    outcome = dbt(tmp_path, **settings | {"experiments": experiments})
    assert_whole(outcome, n_rows)
    recorded = outcome.query(
        "from tarelift__history where experiment_id = 'experiments_7' and run_number = 2"
    )
    assert list(recorded.raw_value) == [12.5]


@pytest.mark.full
def test_an_empty_run_carries_every_row_across(tmp_path):
    settings = write_programme(tmp_path, 130_000, n_metrics=1, n_groups=1) | {"publish_dir": tmp_path / "bi"}
    dbt(tmp_path, **settings)
    assert_whole(dbt(tmp_path, "run", "--empty", **settings), 130_000)
    assert_whole(dbt(tmp_path, "run", "--select", "tarelift__int_suspects+", **settings), 130_000)
