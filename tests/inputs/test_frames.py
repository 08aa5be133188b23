"""`analyze` on shapes other than the estimate tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tarelift

COUNTS = {
    "experiment_id": ["a", "b", "c", "d"],
    "control_n": [1000] * 4,
    "control_conversions": [100] * 4,
    "treatment_n": [1000] * 4,
    "treatment_conversions": [120, 90, 101, 99],
}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_counts_in_a_combined_table(kind):
    flags = {"is_placebo": [None, False, True, False], "is_excluded": [False, False, False, True]}
    analysis = tarelift.analyze(kind(COUNTS | flags))
    assert analysis.effects.raw_estimate.tolist() == pytest.approx([0.2, -0.1])
    assert analysis.placebo_estimates.estimate.tolist() == pytest.approx([0.01])


def test_the_reading_settings_apply():
    given = pd.DataFrame({"Test": ["a"], "Lift": [1.0], "margin": [1.959964]})
    columns = {"experiments": {"experiment_id": "test", "estimate": "lift", "ci_half_width": "margin"}}
    assert tarelift.analyze(given, columns=columns, ci_level=95).effects.raw_std_error[0] == pytest.approx(1)


def test_columns_may_mix_numbers_with_text():
    given = pd.DataFrame({"experiment_id": [7, "b"], "estimate": 1, "std_error": 1, "note": ["late", 3]})
    assert tarelift.analyze(given).effects.experiment_id.tolist() == ["7", "b"]


def test_an_unusable_row_raises():
    with pytest.raises(tarelift.InputError, match=r"Row 2 .* is not a count"):
        tarelift.analyze(pd.DataFrame(COUNTS | {"control_conversions": [1, 1, -1, 1]}))


@pytest.mark.parametrize("change", [{"estimate": 1e308}, {"std_error": 1e-31}, {"is_ratio": True}])
def test_a_value_that_no_fit_can_take_raises(change):
    with pytest.raises(tarelift.InputError, match="Row 0"):
        tarelift.analyze(pd.DataFrame([{"experiment_id": "a", "estimate": -1, "std_error": 1} | change]))


def test_a_doubtful_row_warns():
    with pytest.warns(UserWarning, match=r"Row 1 .* date can't be read"):
        tarelift.analyze(pd.DataFrame(COUNTS | {"date": ["2024-01-01", "soon", None, None]}))


def test_columns_that_are_not_read_may_be_of_any_type():
    spare = {"half": np.float16(1), "quarter": pd.Period("2026Q1"), "blob": b"\xff", "nothing": None}
    assert len(tarelift.analyze(pd.DataFrame(COUNTS | spare)).effects) == 4


def test_frames_of_one_layout_are_each_read_by_their_own_cells():
    for dates, month in ((["01/02/2026", "13/02/2026"], 2), (["01/02/2026", "02/13/2026"], 1)):
        given = pd.DataFrame(COUNTS | {"date": dates * 2})
        assert tarelift.analyze(given).experiment_estimates.date[0].month == month
