"""Inputs for the tests of other warehouses, and the comparison of what was written."""

import json
import math
import sys
from collections import Counter
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd

from tarelift.runners.contracts import contracts


def experiments(n=30):
    rng = np.random.default_rng(0)
    rows = {
        "experiment_id": [str(UUID(bytes=rng.bytes(16))) for _ in range(n)],
        "estimate": rng.normal(0.01, 0.03, n).round(9),
        "std_error": rng.uniform(0.005, 0.02, n).round(6),
        "team": rng.choice(["Search", 'a "b", \\c\n\\.\n50%s', "検索 🔎'); drop table x; --"], n),
        "date": [day.date() for day in pd.date_range("2026-01-01", periods=n, freq="9D")],
    }
    return pd.DataFrame(rows)


def unit_rows(ids, sessions=1):
    """Two experiments, with values that are missing, absurd or copied, and a unit in two arms."""
    rng, n = np.random.default_rng(1), len(ids)
    units = pd.DataFrame({"unit_id": pd.Series(ids, dtype=object), "variant": rng.random(n) < 0.5})
    units["experiment_id"] = rng.choice(["a", "A"], n)
    rows = units.loc[units.index.repeat(rng.integers(1, sessions + 1, n))].reset_index(drop=True)
    rows["pre_spend"] = rng.gamma(4, 5, len(rows)).round(2)
    rows["spend"] = (rows.pre_spend + rng.gamma(2, 3, len(rows)) + rows.variant).round(2)
    rows["bought"] = rng.random(len(rows)) < 0.3
    rows.loc[[3, 4], "spend"], rows.loc[5, "pre_spend"] = [np.nan, 1e200], np.nan
    if sessions > 1:
        rows = pd.concat([rows, rows[20:23], rows[30:31].assign(variant=~rows.variant)], ignore_index=True)
    return rows


def as_tuples(frame):
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in frame.astype(object).values]


def assert_same_estimates(found, expected):
    for name in ("experiments", "placebos", "issues"):
        assert len(getattr(expected, name))
        # The moments are rounded to about 1e-8 of a standard error, and may fall on either side.
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), rtol=1e-7, atol=1e-9)


def assert_written(ask, database, has_infinity=True):
    """Every cell of every public table, as `ask` finds it in the schema `results`, is the DuckDB file's."""
    with duckdb.connect(database, read_only=True) as con:
        public = con.sql("select table_name from duckdb_tables() where schema_name = 'main'").fetchall()
        assert sorted(name for (name,) in public) == list(contracts())
        for (name,) in public:
            own = con.table(name)
            written = ask(
                f"select {', '.join(f't.{column}' for column in own.columns)} from results.{name} t"
            )
            assert _cells(written, own.types, True) == _cells(own.fetchall(), own.types, has_infinity), name


def _cells(rows, types, has_infinity):
    def plain(cell, kind):
        if str(kind).endswith("[]") and cell is not None:
            items = json.loads(cell) if isinstance(cell, str) else cell
            return json.dumps([None if item != item else item for item in items], sort_keys=True)
        if isinstance(cell, float) and math.isinf(cell) and not has_infinity:
            return math.copysign(sys.float_info.max, cell)
        return cell

    return Counter(tuple(map(plain, row, types)) for row in rows)
