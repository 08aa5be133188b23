"""Compress what the page holds, and cut it down to fit."""

import gzip
import json
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from tarelift.report.listings import Listing
from tarelift.report.outputs import Outputs

# Significant digits: ample for a small table, and for a large one what the page shows, with one to spare.
_AMPLE, _SPARE, _SHOWN = 6, 4, 3
_SMALL = 30_000


def pack(text: str) -> str:
    """In base64, no name can end the script that holds it."""
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def pack_listing(outputs: Outputs, listing: Listing, n_rows: int, room: int) -> str:
    """As many of the listing's first rows as fit in `room` bytes. Digits go before a needed row does."""
    n = min(n_rows, max(listing.most, listing.n_needed))
    digits = _AMPLE if n <= _SMALL else _SPARE
    while len(packed := pack(_as_json(outputs, listing, n, n_rows, digits))) > room and n:
        fewer = int(0.95 * n * room / len(packed))
        if n > listing.n_needed:
            n = max(fewer, listing.n_needed)
        elif digits > _SHOWN:
            digits = _SHOWN
        else:
            n = fewer
    return packed


def _as_json(outputs: Outputs, listing: Listing, n: int, n_rows: int, digits: int) -> str:
    """By column, which compresses far better than by row."""
    fields = outputs.columns(listing.first_rows(n if n < n_rows else None))
    table = {
        **listing.layout(),
        "length": n,
        "total": n_rows,
        "fields": {name: _encoded(values, digits) for name, values in fields.items()},
    }
    return json.dumps(table, separators=(",", ":"), allow_nan=False)


def _encoded(values: Sequence[Any], digits: int) -> dict[str, Any]:
    """A text is spelt out once, and from then on is given by its number."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, float):
        return {"values": [value and float(f"{value:.{digits}g}") for value in values]}
    if first is None or isinstance(first, int):
        return {"values": [] if first is None else values}
    numbers: dict[Any, int] = {}
    texts: list[str | int | None] = []
    for value in values:
        texts.append(None if value is None else numbers.get(value, str(value)))
        if value is not None:
            numbers.setdefault(value, len(numbers))
    return {"values": texts, "isText": isinstance(first, str), "isCoded": True}
