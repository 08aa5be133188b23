"""dbt and the library make the same tables of untidy input. tests/spark gives Spark the same inputs."""

import duckdb
import pytest

import tarelift
from tests.support import dbt
from tests.untidy import CASES, SETTINGS, assert_same, untidy_inputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "is_per_arm"), CASES)
def test_the_library_equals_dbt(tmp_path, seed, is_per_arm):
    frames = untidy_inputs(seed, is_per_arm)
    paths = {"experiments": tmp_path / "experiments.csv", "placebos": tmp_path / "placebos.csv"}
    for frame, path in zip(frames, paths.values(), strict=True):
        frame.to_csv(path, index=False)
    run = dbt(tmp_path, **paths, **SETTINGS)
    from_files, from_frames = (
        tarelift.analyze(*given, set_aside=True, **SETTINGS) for given in (paths.values(), frames)
    )
    with duckdb.connect(run.database, read_only=True) as con:
        for name, table in from_files.tables.items():
            expected = con.table(f"tarelift__{name}").to_arrow_table()
            assert table.select(expected.column_names).schema == expected.schema, name
            assert table.num_columns == expected.num_columns, name
            assert_same(table.to_pandas(), expected.to_pandas())
            # A frame has no path, and its cells are typed.
            origin = ["source", "row_as_given", "line", "cells"] * (name == "input_issues")
            assert_same(getattr(from_frames, name), expected.drop_columns(origin).to_pandas())

    summary = from_frames.input_summary
    assert summary.n_rows.tolist() == list(map(len, frames))
    assert (summary[["n_used", "n_superseded", "n_set_aside"]] > 0).all(axis=None)
    assert from_frames.segment_effects.shrunk_mean.count() > 10
    assert from_frames.effects[["is_running", "is_holdout"]].any().all()
    assert from_frames.experiment_estimates.idea_id.eq("e7").sum() > 10
    assert from_frames.effects.groupby("metric").shrunk_mean.count().gt(0).sum() == (5 if is_per_arm else 9)
