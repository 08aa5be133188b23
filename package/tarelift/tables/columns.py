"""Between NumPy columns and Arrow tables with explicit schemas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

TEXT, NUMBER, COUNT, FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()


def schema(*runs: tuple[pa.DataType, str]) -> pa.Schema:
    """From runs of one type, each with its names separated by spaces."""
    return pa.schema([(name, kind) for kind, names in runs for name in names.split()])


def to_table(columns: Mapping[str, Any], layout: pa.Schema) -> pa.Table:
    """NaN and infinity become NULL."""

    def convert(values: Any, kind: pa.DataType) -> pa.Array:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values.cast(kind)
        return pa.array(values, kind, mask=~np.isfinite(values) if kind == NUMBER else None)

    return pa.table([convert(columns[field.name], field.type) for field in layout], schema=layout)


def stack(parts: Sequence[Mapping[str, Any]], layout: pa.Schema) -> pa.Table:
    """One table from runs of rows. Within a run, a single value is repeated and a missing one is NULL."""
    if not parts:
        return layout.empty_table()
    sizes = [max(np.size(values) for values in part.values()) for part in parts]
    columns = {}
    for field in layout:
        kind, blank = (float, np.nan) if field.type == NUMBER else (object, None)
        runs = (np.asarray(part.get(field.name, blank), dtype=kind) for part in parts)
        columns[field.name] = np.concatenate(
            [np.broadcast_to(run, n) for run, n in zip(runs, sizes, strict=True)]
        )
    return to_table(columns, layout)


def join_statuses(*statuses: str) -> str:
    return "; ".join(status for status in statuses if status and status != "ok") or "ok"
