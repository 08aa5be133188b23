import duckdb
import numpy as np
import pandas as pd
import pytest

import tarelift
from tarelift import demo
from tarelift.tables.layouts import SCHEMAS


def test_the_demo_finds_its_own_truth(demo_run):
    truth = demo.simulate().experiments.to_pandas().query("segment.isna()")
    truth = truth[["experiment_id", "metric", "true_effect"]].drop_duplicates()
    effects = demo_run["effects"].merge(truth, validate="1:1")
    assert len(effects) == len(truth)
    for stage in ("adjusted", "shrunk"):
        assert (
            0.86
            < effects.true_effect.between(effects[f"{stage}_lower"], effects[f"{stage}_upper"]).mean()
            < 0.96
        )
    geo = effects[effects.placebo_group == "geo"]
    assert geo.true_effect.between(geo.raw_lower, geo.raw_upper).mean() < 0.65


@pytest.mark.parametrize("table", SCHEMAS)
def test_the_library_gives_the_same_numbers(demo_run, table):
    result = tarelift.analyze(
        demo_run["experiment_estimates"], demo_run["placebo_estimates"], **demo.SETTINGS
    )
    with duckdb.connect(demo_run.database, read_only=True) as con:
        stored = con.table(f"tarelift__{table}").to_arrow_table()
    pd.testing.assert_frame_equal(getattr(result, table), stored.to_pandas(), rtol=1e-9)


def test_only_public_tables_are_in_the_target_schema_and_none_holds_nan(demo_run):
    columns = demo_run.query("select * from information_schema.columns where table_schema = 'main'")
    assert {f"tarelift__{name}" for name in SCHEMAS} <= set(columns.table_name)
    assert not columns.table_name.str.contains("stg|int_|fits|gate").any()
    doubles = columns[columns.data_type == "DOUBLE"]
    counts = (
        f'select count(*) as n from {c.table_name} where not isfinite("{c.column_name}")'
        for c in doubles.itertuples()
    )
    assert not np.any(demo_run.query(" union all ".join(counts)).n)
