"""Results as teams have them, through vars alone."""

import numpy as np
import pandas as pd
import pytest

from tests.support import ASOS_COLUMNS, dbt, shared

KEY = ["experiment_id", "variant", "metric"]
COMBINED = """Weekly results;;;;;;;
Test;Variant;Metric;Day;Users;Orders;A/A;Is excluded
one;control;orders;13.01.2026;1.000;100;;
one;b;orders;13.01.2026;1.000;150;;
one;control;orders;14.01.2026;2.000;200;;
one;b;orders;14.01.2026;2.000;220;;
one;c;orders;14.01.2026;2.000;180;;
one;c;orders;14.01.2026;2.000;999;;ja
one;d;orders;14.01.2026;2.000;-1;;
two;control;orders;14.01.2026;2.000;200;;ja
two;b;orders;14.01.2026;2.000;200;;ja
aa;control;orders;13.01.2026;1.000;100;ja;
aa;b;orders;13.01.2026;1.000;120;ja;
aa;control;orders;14.01.2026;2.000;200;ja;
aa;b;orders;14.01.2026;2.000;202;ja;
"""


def test_one_table_of_arms_snapshots_placebos_and_exclusions(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text(COMBINED)
    names = {
        "experiment_id": "test",
        "date": "day",
        "n": "users",
        "conversions": "orders",
        "is_placebo": "A/A",
    }
    run = dbt(tmp_path, experiments=path, placebos=path, columns={"experiments": names})
    assert run["effects"].raw_estimate.tolist() == pytest.approx([0.1, -0.1])
    assert run["placebo_estimates"].estimate.tolist() == pytest.approx([0.01])
    assert run["input_issues"][["row_id", "severity"]].to_numpy().tolist() == [
        [6, "info"],
        [7, "error"],
        [8, "info"],
        [9, "info"],
    ]
    counts = ["n_rows", "n_used", "n_controls", "n_superseded", "n_set_aside"]
    assert run["input_summary"][counts].to_numpy().tolist() == [[9, 3, 1, 2, 4], [4, 2, 1, 2, 0]]


@pytest.mark.full
def test_asos_snapshots_give_its_last_looks(tmp_path):
    run = dbt(tmp_path, experiments=shared("data/asos/snapshots.csv"), columns={"experiments": ASOS_COLUMNS})
    expected = pd.read_csv(shared("data/asos/experiments.csv"), dtype=dict.fromkeys(KEY, str)).dropna()
    expected = expected.assign(metric=expected.metric.str.removeprefix("metric_")).set_index(KEY).sort_index()
    effects = run["effects"].set_index(KEY).sort_index()
    assert effects.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(effects[["raw_estimate", "raw_std_error"]], expected, rtol=1e-7)
    assert len(run["input_issues"]) == 15
    assert run["input_summary"].n_superseded[0] == 24_153 - 396


@pytest.mark.full
def test_upworthy_counts_run_as_they_are(tmp_path):
    run = dbt(tmp_path, experiments=shared("data/upworthy/counts.csv"))
    counts = pd.read_csv(shared("data/upworthy/counts.csv"))
    is_empty = (counts.control_conversions == 0) & (counts.treatment_conversions == 0)
    assert run["input_issues"].row_id.tolist() == (np.flatnonzero(is_empty) + 1).tolist()
    assert run["experiment_estimates"].is_ratio.tolist() == [True] * (~is_empty).sum()
