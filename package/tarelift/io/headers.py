"""Find the header among a sheet's or a text file's first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tarelift.schema import header_key, repeat_of

HEAD_ROWS = 100
_NUMBER_OR_EMPTY = re.compile(r"[\s\d.,%+-]*")


class Header(NamedTuple):
    """Of several candidates, the greatest is the likeliest."""

    n_known: int
    n_words: int
    n_cells: int
    position: int


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> Header:
    """The first row with most of the `known` header keys, and then with most words."""
    candidates = (
        Header(
            len({header_key(cell) for cell in row}.intersection(known)),
            sum(not _NUMBER_OR_EMPTY.fullmatch(cell) for cell in row),
            len(row),
            position,
        )
        for position, row in enumerate(rows)
    )
    return max(candidates, key=lambda header: header[:2], default=Header(0, 0, 0, 0))


def column_names(headers: Sequence[str], spellings: dict[str, str]) -> tuple[str, ...]:
    """Distinct names. `spellings` remembers each header's first spelling, so that several files line up."""
    names, seen = [], Counter[str]()
    for position, header in enumerate(headers, 1):
        name = " ".join(header.split()) if header_key(header) else f"column {position}"
        key = header_key(name)
        seen[key] += 1
        name = spellings.setdefault(key, name)
        names.append(name if seen[key] == 1 else repeat_of(name, seen[key]))
    return tuple(names)
