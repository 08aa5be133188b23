"""Between NumPy columns and Arrow tables with explicit schemas."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats, Ints
from tarelift.schema import NUMBER

_RUN = np.ndarray, list, tuple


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
    sizes = [max((len(run) for run in part.values() if isinstance(run, _RUN)), default=1) for part in parts]
    columns: dict[str, Any] = {}
    owner = np.repeat(np.arange(len(parts)), sizes)
    for field in layout:
        given = [part.get(field.name) for part in parts]
        is_number = field.type == NUMBER
        if any(isinstance(run, _RUN) for run in given):
            runs = [run if isinstance(run, _RUN) else [run] * n for run, n in zip(given, sizes, strict=True)]
            joined = np.concatenate(runs, dtype=float, casting="unsafe") if is_number else [*chain(*runs)]
            columns[field.name] = joined
        elif is_number:
            columns[field.name] = np.array(given, dtype=float).take(owner)
        else:
            columns[field.name] = pa.array(given, field.type).take(owner)
    return to_table(columns, layout)


def as_numbers(column: pa.ChunkedArray) -> Floats:
    """NULL becomes NaN, and a date its number of days."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.int32())
    return (column if column.type == NUMBER else column.cast(NUMBER)).to_numpy()


def take_rows(table: pa.Table, rows: Ints) -> pa.Table:
    """`rows` ascend. Usually they skip none, and then nothing is copied."""
    is_whole = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    return table.slice(rows[0], len(rows)) if is_whole else table.take(rows)


def take_all(table: pa.Table, rows: Ints | pa.Array, layout: pa.Schema) -> pa.Table:
    """Most columns are blank, and may be missing from the table. Those are not copied, and share memory."""
    blank = cache(partial(pa.nulls, len(rows)))
    columns = [table[x.name].take(rows) if is_filled(table, x.name) else blank(x.type) for x in layout]
    return pa.table(columns, layout.names).cast(layout)


def sort_rows(table: pa.Table, keys: Sequence[str], layout: pa.Schema) -> pa.Table:
    """Likewise. Rows that tie keep their order."""
    used = [(name, "ascending") for name in keys if is_filled(table, name)]
    return take_all(table, pc.sort_indices(table, used) if used else np.arange(len(table)), layout)


def is_filled(table: pa.Table, name: str) -> bool:
    return name in table.column_names and table[name].null_count < len(table)


def join_statuses(*statuses: str) -> str:
    return "; ".join(status for status in statuses if status and status != "ok") or "ok"
