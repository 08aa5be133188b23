"""Fit the checked rows, and pack all fitted tables into the one table that a Python model may return."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyRelation

from tarelift.nightly.session import read_run, stops_cleanly
from tarelift.tables.estimates import EXPERIMENTS, PLACEBOS
from tarelift.tables.fit import SCHEMAS, fit_metrics, primary_launches

# DuckDB reads 2,048 rows at a time however long their lists are, so the lists stay short.
_LIST_LENGTH = 128
PACKED = pa.schema(
    [("metric", pa.string()), *((name, pa.list_(pa.struct(own))) for name, own in SCHEMAS.items())]
)


@stops_cleanly
def fit_rows(staged_settings: DuckDBPyRelation, rows: DuckDBPyRelation) -> pa.Table:
    settings = read_run(staged_settings).settings
    named = rows.filter("input = 'experiments' and metric is not null").select("metric").distinct()
    settings.check_metrics([metric for (metric,) in named.fetchall()])
    experiments, placebos = (
        rows.filter(f"outcome = 'used' and input = '{role}'")
        .select(*layout.names)
        .to_arrow_table()
        .cast(layout)
        for role, layout in (("experiments", EXPERIMENTS), ("placebos", PLACEBOS))
    )
    launches = None
    if settings.primary_metric is not None:
        is_primary = pc.field("metric") == settings.primary_metric
        launches = primary_launches(experiments.filter(is_primary), placebos.filter(is_primary), settings)
    tables = fit_metrics(experiments, placebos, settings, launches).tables
    return pa.concat_tables([_pack(name, table) for name, table in tables.items()])


def _pack(name: str, table: pa.Table) -> pa.Table:
    """Rows of `PACKED` that hold the table as short lists, each within one metric."""
    metric = table["metric"].combine_chunks()
    changes = np.flatnonzero(pc.not_equal(metric[1:], metric[:-1]).to_numpy(zero_copy_only=False)) + 1
    starts = np.union1d(changes, np.arange(0, len(table), _LIST_LENGTH)).astype(np.int32)
    columns = {field.name: pa.nulls(len(starts), field.type) for field in PACKED}
    columns["metric"] = metric.take(starts)
    structs = pa.StructArray.from_arrays(
        [column.combine_chunks() for column in table.columns], fields=table.schema
    )
    columns[name] = pa.ListArray.from_arrays(np.append(starts, len(table)), structs)
    return pa.table(columns, schema=PACKED)
