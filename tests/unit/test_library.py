import ibis
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tarelift

ROWS = {"experiment_id": ["a", "b"], "estimate": [1.0, 2.0], "std_error": [1, 2]}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, ibis.memtable])
def test_any_data_frame_is_read(kind):
    effects = tarelift.analyze(kind(ROWS)).effects
    assert effects.adjusted_upper.tolist() == pytest.approx([1 + 1.644854, 2 + 2 * 1.644854])
    assert effects.shrunk_mean.isna().all()
    assert effects.status[0] == "not adjusted: no placebos; not shrunk: fewer than 5 experiments"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"std_error": [1, 0]}, "Row 1 .* positive `std_error`"),
        ({"std_error": [1, None]}, "no `std_error`"),
        ({"estimate": [float("inf"), 1]}, "Row 0 .* finite `estimate`"),
        ({"experiment_id": ["a", "a"]}, "repeat"),
        ({"estimate": ["x", "y"]}, "must be of type double"),
    ],
)
def test_an_unusable_row_raises(change, message):
    with pytest.raises(tarelift.InputError, match=message):
        tarelift.analyze(pd.DataFrame(ROWS | change))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": {}}, "Did you mean `priors`"),
        ({"interval_level": 1.5}, "such as 0.9 or 90"),
        ({"priors": {"bias_men": {}}}, "Did you mean `bias_mean`"),
        ({"priors": {"bias_sd": {"dist": "Exponential", "lamb": 1}}}, "Did you mean `lam`"),
        ({"priors": {"effect": {"dist": "Normal", "sigma": -1}}}, "`sigma`"),
        ({"metrics": {"effect": {"higher_is_beter": False}}}, "Did you mean `higher_is_better`"),
        ({"primary_metric": "efect"}, "Did you mean `effect`"),
    ],
)
def test_a_bad_setting_names_its_fix(settings, message):
    with pytest.raises(tarelift.InputError, match=message):
        tarelift.analyze(pd.DataFrame(ROWS), **settings)
