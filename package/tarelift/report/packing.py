"""Compress what the page holds, and cut it down to fit."""

import gzip
import json
from base64 import b64encode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.report.listings.listing import RANK, Listing
from tarelift.report.outputs import Outputs

# Significant digits: ample for a small table, and for a large one what the page shows, with one to spare.
_AMPLE, _SPARE, _SHOWN = 6, 4, 3
_SMALL = 30_000


def pack(text: str) -> str:
    """In base64, no name can end the script that holds it."""
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def pack_listing(outputs: Outputs, listing: Listing, n_rows: int, room: int) -> str:
    """As many of the first rows as fit in `room` bytes. Digits and spare fields go before a needed row."""
    n = min(n_rows, max(listing.most, listing.n_needed))
    rows, digits = outputs.table(listing.ranked(n)), _AMPLE if n <= _SMALL else _SPARE
    while len(packed := pack(_as_json(listing, rows, n_rows, digits))) > room and n:
        # Rows are not equally dear, so aiming low spares another try.
        fewer = int(0.75 * n * room / len(packed))
        if n > listing.n_needed:
            n = max(fewer, listing.n_needed)
        elif digits > _SHOWN:
            digits = _SHOWN
        elif set(listing.spare) & set(rows.column_names):
            rows = rows.drop_columns(list(listing.spare))
        else:
            n = fewer
        rows = rows.filter(pc.field(RANK) <= n)
    return packed


def _as_json(listing: Listing, rows: pa.Table, n_rows: int, digits: int) -> str:
    """By column, which compresses far better than by row."""
    fields = {
        name: _encoded(rows[name].combine_chunks(), digits) for name in rows.column_names if name != RANK
    }
    table = {**listing.layout(), "length": len(rows), "total": n_rows, "fields": fields}
    return json.dumps(table, separators=(",", ":"), allow_nan=False)


def _encoded(column: pa.Array, digits: int) -> dict[str, Any]:
    """A text or date is spelt out once, and from then on is given by its number."""
    if column.null_count == len(column):
        return {"values": []}
    if pa.types.is_floating(column.type):
        return {"values": _listed(_rounded(column.fill_null(0).to_numpy(), digits), column)}
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return {"values": column.to_pylist()}
    coded = column.cast(pa.string()).dictionary_encode()
    numbers = coded.indices.fill_null(-1).to_numpy()
    distinct, firsts = np.unique(numbers, return_index=True)
    values = _listed(numbers, column)
    for place, text in zip(firsts[distinct >= 0].tolist(), coded.dictionary.to_pylist(), strict=True):
        values[place] = text
    return {"values": values, "isText": not pa.types.is_date(column.type), "isCoded": True}


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    """Only powers of ten above one are exact, and an inexact one would leave a long tail of digits."""
    decimals = digits - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-290)))
    up, down = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
    return np.round(values * up / down) * down / up


def _listed(values: np.ndarray, nulls_of: pa.Array) -> list[Any]:
    objects = values.astype(object)
    objects[nulls_of.is_null().to_numpy(zero_copy_only=False)] = None
    return objects.tolist()
