"""Arrow rows in the binary format of Postgres's COPY, which spares both sides the spelling of every float.

A row is its number of cells, then each cell's length and bytes. Numbers are big-endian, and NULL has the
length -1. The bytes don't say what type they are, so the table's must be the same.
"""

import struct
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NOTHING = pa.scalar(b"")
# Postgres counts from 2000, and Arrow from 1970.
_EPOCH_DAYS = 10_957
# Its numbers for the types that an array may hold.
_ITEM_TYPES = {pa.string(): 25, pa.float64(): 701, pa.int64(): 20}


def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes | memoryview]:
    yield _HEADER
    for batch in batches:
        cells = (part for column in batch.columns for part in _cell(column))
        rows = _joined(pa.scalar(struct.pack(">h", batch.num_columns)), *cells)
        yield memoryview(rows.buffers()[2])[: pc.sum(pc.binary_length(rows)).as_py() or 0]
    yield _TRAILER


def _cell(column: pa.Array) -> tuple[pa.Array, pa.Array]:
    content = _content(column)
    return _big_endian(pc.binary_length(content).fill_null(-1)), content


def _content(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_string(kind):
        return column.cast(pa.binary())
    if pa.types.is_list(kind):
        items = pa.ListArray.from_arrays(column.offsets, _joined(*_cell(column.values)))
        # One dimension, which may hold NULLs; the items' type; their number; the first index.
        start, first = (
            pa.scalar(struct.pack(">3i", 1, 1, _ITEM_TYPES[kind.value_type])),
            pa.scalar(b"\0\0\0\1"),
        )
        size = _big_endian(pc.list_value_length(column))
        return pc.binary_join_element_wise(start, size, first, pc.binary_join(items, _NOTHING), _NOTHING)
    if pa.types.is_date(kind):
        column = pc.subtract(column.cast(pa.int32()), pa.scalar(_EPOCH_DAYS, pa.int32()))
    elif pa.types.is_timestamp(kind):
        column = pc.subtract(column.cast(pa.int64()), _EPOCH_DAYS * 86_400_000_000)
    elif pa.types.is_boolean(kind):
        column = column.cast(pa.int8())
    return _big_endian(column)


def _big_endian(numbers: pa.Array) -> pa.Array:
    values = numbers.fill_null(0).to_numpy().byteswap()
    present = np.packbits(numbers.is_valid().to_numpy(zero_copy_only=False), bitorder="little")
    ends = np.arange(0, values.nbytes + 1, values.itemsize, dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(values), list(map(pa.py_buffer, (present, ends, values))))


def _joined(*parts: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*parts, _NOTHING, null_handling="replace")
