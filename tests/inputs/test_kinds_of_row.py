"""Segments, running tests, re-runs and holdouts as they are read, from raw input."""

import pandas as pd
import pytest

from tarelift import analyze
from tests.inputs.reading import saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TYPED = """Experiment ID,Metric,Date,Estimate,Std Error,Is Running,Rerun Of,Is Holdout,Holdout ID,Reach,Period
a,orders,2026-01-01,5,4,yes,,,,,
a,orders,2026-01-02,4,3,yes,,,,,
a,orders,2026-01-03,3,1.5,yes,,,,,
a,orders,2026-01-04,2,1.1,yes,,,,,
a,orders,2026-01-05,1,1,no,NA,,h,25%,FY26 H1
a,spend,2026-01-05,1,1,,,,,lots,
b,orders,2026-05-01,1,1,x,a,,,0.5,
b,spend,2026-05-01,1,1,,,,,,
h,orders,,1,1,,,TRUE,,,
"""


def test_the_columns_are_read_shared_by_a_variants_metrics_and_survive_a_second_reading(tmp_path):
    result = analyze(saved(tmp_path, TYPED))
    table = result.tables["experiment_estimates"]
    expected = {
        "half_estimate": [3, None, None, None, None],
        "half_std_error": [1.5, None, None, None, None],
        "is_running": [False, False, True, True, None],
        "rerun_of": [None, None, "a", "a", None],
        "is_holdout": [None, None, None, None, True],
        "holdout_id": ["h", "h", None, None, None],
        "reach": [0.25, None, 0.5, None, None],
        "period": ["FY26 H1", "FY26 H1", None, None, None],
    }
    assert table.select(list(expected)).to_pydict() == expected
    assert result.input_issues.reason.tolist() == ["Reach can't be read"]
    assert result.tables["effects"]["period"].to_pylist()[:3] == ["FY26 H1", "2026-Q2", None]
    assert analyze(table).tables["experiment_estimates"].equals(table)


def test_a_reach_in_percent_is_a_share():
    given = pd.DataFrame({"experiment_id": list("abc"), "reach": [1, 40, 100], "estimate": 1, "std_error": 1})
    assert analyze(given).experiment_estimates.reach.tolist() == [0.01, 0.4, 1]


def test_each_segment_is_compared_with_its_own_control():
    arms = pd.DataFrame({"variant": ["control", "b"] * 3, "segment": ["Overall", "", "UK", "UK", "NA", "NA"]})
    arms = arms.assign(
        experiment_id="e", n=[2000] * 2 + [1000] * 4, conversions=[300, 360, 100, 150, 200, 210]
    )
    table = analyze(arms).tables["experiment_estimates"]
    assert table["segment"].to_pylist() == [None, "UK", "NA"]
    assert table["estimate"].to_pylist() == pytest.approx([0.2, 0.5, 0.05])


def by_country(header, days):
    rows = {header: ["all", "UK", "US", "DE"], "estimate": [1, 2, 3, 4], "std_error": [1, 1.5, 2, 3]}
    return pd.DataFrame(rows).assign(experiment_id="e", date=[f"2026-01-0{day}" for day in days])


def test_a_later_segment_is_no_snapshot():
    result = analyze(by_country("segment", "1112"))
    assert (result.effects.raw_estimate.tolist(), len(result.segment_effects)) == ([1], 3)
    assert result.input_issues.empty


@pytest.mark.parametrize("days", ["1112", "1234"])
def test_an_unread_column_that_tells_snapshots_apart_is_reported(days):
    (fix,) = analyze(by_country("country", days).assign(owner="Ann")).input_issues.fix
    assert "`country`" in fix


def test_true_snapshots_may_differ_in_unread_columns():
    given = by_country("batch", "1234").assign(batch=[f"run_{n}" for n in range(4)], std_error=[4, 3, 2, 1])
    assert analyze(given.assign(status=["live"] * 3 + ["done"])).input_issues.empty


def test_unusable_segments_do_not_stop_the_run():
    result = analyze(by_country("segment", "1111").assign(std_error=[1, 0, 0, 0]), set_aside=True)
    assert (len(result.effects), len(result.input_issues)) == (1, 3)


@pytest.mark.parametrize("ids", [[1, 2], ["1.0", "1.1"]])
def test_numbered_ids_that_pandas_saved_still_match(tmp_path, ids):
    given = pd.DataFrame({"experiment_id": ids, "rerun_of": [None, ids[0]], "estimate": 1, "std_error": 1})
    assert analyze(saved(tmp_path, given.to_csv())).metrics.n_experiments[0] == 1
