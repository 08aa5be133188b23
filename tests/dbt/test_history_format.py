"""Every release must open a version 1 history. The SQL below is that format, so it is never edited."""

import duckdb
import pandas as pd
import pytest

from tests.support import dbt

VERSION_1 = """
create table tarelift__history (
    format_version integer, run_number bigint, run_id varchar, changed_at timestamp, table_name varchar,
    metric varchar, experiment_id varchar, variant varchar, placebo_group varchar, team varchar,
    period varchar, change varchar, cause varchar, data_changed boolean, settings_changed boolean,
    version_changed boolean, measure varchar, value double, value_lower double, value_upper double,
    previous_value double, previous_value_lower double, previous_value_upper double, raw_value double,
    previous_raw_value double, adjusted_value double, previous_adjusted_value double, status varchar,
    library_version varchar, settings varchar, data_fingerprint varchar, result_hash bigint
);
insert into tarelift__history values
    (1, 7, 'a', '2026-01-05 02:00:00', 'tarelift__metrics', 'clicks', null, null, null, null, null,
    'added', 'new metric', true, false, false, 'effect_sd', null, null, null, null, null, null, null, null,
    null, null, 'not shrunk', '0.0.9+0123456789ab', '{"interval_level": 0.8}',
    '{"experiments":"123","placebos":"0","launches":"","scheme":"0123456789ab"}', 11),
    (1, 7, 'a', '2026-01-05 02:00:00', 'tarelift__effects', 'clicks', '007', 'treatment', null, null, null,
    'added', 'new metric', true, false, false, 'adjusted_mean', 0.5, 0.25, 0.75, null, null, null, 0.5, null,
    0.5, null, 'not adjusted', '0.0.9+0123456789ab', null, null, 12);
"""
EXPERIMENTS = pd.DataFrame({"experiment_id": ["007"], "metric": "clicks", "estimate": 0.6, "std_error": 0.2})


def create_history(folder, sql):
    with duckdb.connect(folder / "test.duckdb") as con:
        con.execute(sql)
        return con.sql("from tarelift__history").df()


def test_a_version_1_history_is_kept_and_continued(tmp_path):
    before = create_history(tmp_path, VERSION_1)
    outcome = dbt(tmp_path, "run", "--full-refresh", experiments=EXPERIMENTS)
    kept = outcome.query("from tarelift__history where run_number = 7")
    pd.testing.assert_frame_equal(kept[before.columns], before)
    [row] = outcome["history"].query("run_number == 8 and experiment_id == '007'").itertuples()
    assert (row.change, row.cause) == ("changed", "setting interval_level, version")
    assert (row.previous_value, row.value) == (0.5, pytest.approx(0.6))
    assert row.settings_changed
    assert row.version_changed
    # Those hashes are of another scheme, so they say nothing about the data.
    assert pd.isna(row.data_changed)


@pytest.mark.slow
def test_a_history_that_wrongly_lost_rows_is_put_right_though_nothing_changed(tmp_path):
    """Release 0.1.0 recorded every effect of a large metric as removed, beside the right fingerprint."""
    experiments = pd.concat([EXPERIMENTS, EXPERIMENTS.assign(metric="views")])
    dbt(tmp_path, experiments=experiments)
    before = create_history(
        tmp_path,
        """
        insert into tarelift__history
        select * replace (2 as run_number, 'removed' as change, null as value, null as result_hash)
        from tarelift__history where table_name = 'tarelift__effects' and metric = 'clicks'
        """,
    )
    history = dbt(tmp_path, experiments=experiments)["history"]
    pd.testing.assert_frame_equal(history[: len(before)], before)
    [row] = history[len(before) :].itertuples()
    assert (row.metric, row.experiment_id, row.change, row.cause) == ("clicks", "007", "added", "repair")
    assert row.value == pytest.approx(0.6)


@pytest.mark.slow
def test_wobbles_add_no_row_until_they_add_up(tmp_path):
    """The interval is 0.66 wide, so each night's step is 3% of it."""
    for night in range(3):
        outcome = dbt(tmp_path, experiments=EXPERIMENTS.assign(estimate=0.6 + 0.02 * night))
    rows = outcome.query("from tarelift__history where experiment_id = '007' order by run_number")
    assert list(rows.run_number) == [1, 3]
    assert [rows.previous_value[1], rows.value[1]] == pytest.approx([0.6, 0.64])


def test_a_later_format_stops_the_run_before_anything_changes(tmp_path):
    before = create_history(tmp_path, VERSION_1 + "update tarelift__history set format_version = 999")
    outcome = dbt(tmp_path, check=False, experiments=EXPERIMENTS)
    assert not outcome.ok
    assert "has format version 999" in outcome.output
    assert list(outcome.query("show tables").name) == ["tarelift__history"]
    pd.testing.assert_frame_equal(outcome["history"], before)
