"""Exports with the columns that each platform writes."""

import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from scipy.special import ndtri

from tarelift import InputError
from tests.inputs.reading import problems, read, saved

STATSIG = """ds,experimentName,testGroupName,metricName,higherIsBetter,absoluteDelta,absoluteDeltaCI,\
relativeDelta,relativeDeltaCI,absoluteDeltaPValue,sequentialTestingAbsoluteDeltaCI,controlMean
2026-03-01 04:00:00,banner,Test,latency,false,2,3.919928,5,9.79982,0.3173,9,40
2026-03-01 04:00:00,banner,Other,latency,false,2,3.919928,0.05,0.0979982,0.3173,9,40
"""
GROWTHBOOK = """"metric","variation","users","perUserValue","perUserValueStdDev","percentChange",\
"percentChangeCILower","percentChangeCIUpper"
"Revenue","Old",100,10,10,,,
"Revenue","New",100,12,16,0.2,-0.2,0.6
"Revenue","Shrunk",100,12,16,0.1,-0.2,0.4
"""
GEOLIFT = """"","ATT","Perc.Lift","pvalue","Lower.Conf.Int","Upper.Conf.Int"
"1",150,5,0.01,51.30878,248.69122
"2",-30,-1,0.6,NA,NA
"""


def test_statsig(tmp_path):
    path = saved(tmp_path, STATSIG)
    rows = read(path, preset="statsig", ci_level=95)
    np.testing.assert_allclose(rows[["estimate", "std_error"]], 0.05, rtol=1e-6)
    labels = ["experiment_id", "variant", "metric", "higher_is_better", "is_ratio"]
    assert rows.loc[0, labels].tolist() == ["banner", "Test", "latency", False, True]
    assert rows.snapshot.notna().all()
    rows = read(path, preset="statsig", ci_level=95, effect_scale="difference")
    np.testing.assert_allclose(rows[["estimate", "std_error"]], 2, rtol=1e-6)
    with pytest.raises(InputError, match="tarelift_ci_level"):
        read(path, preset="statsig")
    with pytest.raises(InputError, match="tarelift_preset: statsig"):
        read(path)


def test_growthbook(tmp_path):
    for name in ("banner.v2.csv", "checkout.csv"):
        saved(tmp_path, GROWTHBOOK, name)
    rows = read(tmp_path / "*.csv", preset="growthbook")
    assert rows.experiment_id.tolist() == ["banner.v2"] * 3 + ["checkout"] * 3
    np.testing.assert_allclose(rows[~rows.is_control][["estimate", "std_error"]], np.full((4, 2), 0.2))
    assert problems(rows) == ["", "", "platform's lift differs from that of the arms"] * 2


@pytest.mark.parametrize("options", [{}, {"confidence_level": 0.8}, {"alternative": "less"}])
def test_tea_tasting_needs_no_level(tmp_path, options):
    users = tt.make_users_data(rng=1, return_type="pandas")
    tt.Experiment(orders=tt.Mean("orders", **options)).analyze(users).to_pandas().to_csv(tmp_path / "a.csv")
    arms = users.groupby("variant").orders.agg(["mean", "sem"])
    ratio = arms["mean"][1] / arms["mean"][0]
    for scale, expected in {
        "lift": [ratio - 1, ratio * np.hypot(*arms["sem"] / arms["mean"])],
        "difference": [arms["mean"].diff()[1], np.hypot(*arms["sem"])],
    }.items():
        rows = read(tmp_path / "a.csv", preset="tea_tasting", effect_scale=scale)
        np.testing.assert_allclose(rows[["estimate", "std_error"]], [expected], rtol=1e-5)


def test_geolift(tmp_path):
    path = saved(tmp_path, GEOLIFT)
    rows = read(path, preset="geolift", ci_level=90)
    np.testing.assert_allclose(rows[["estimate", "std_error"]], [[0.05, 0.02], [-0.01, np.nan]], rtol=1e-6)
    assert not any(problems(rows))
    rows = read(path, preset="geolift", ci_level=90, effect_scale="difference")
    assert rows.std_error[0] == pytest.approx((248.69122 - 150) / ndtri(0.95))


def test_placebos_beside_an_export_may_be_plain():
    rows = read(pd.DataFrame({"estimate": [1], "std_error": [2]}), "placebos", preset="statsig")
    assert rows.std_error[0] == 2
