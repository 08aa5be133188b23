"""The line on which an editor shows each row of a file. DuckDB passes over empty lines without counting."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from tarelift.io.text_files import FileLayout


def number_lines(
    session: duckdb.DuckDBPyConnection,
    staged: str,
    is_sheet: Mapping[Path, bool],
    starts: Sequence[int],
    layout: FileLayout,
) -> str:
    """SQL for the line of each row of `staged`.

    `is_sheet` has the copy of each file, in order, and `starts` the `rowid` of each one's first row.
    """
    if layout.kind == "json_array":
        return "null"
    counts = dict(session.sql(f"select file_index, count(*) from {staged} group by 1").fetchall())
    shifts, irregular = [], []
    for index, (copy, start) in enumerate(zip(is_sheet, starts, strict=True)):
        n_above, n_lines = _count_lines(copy)
        shifts.append(n_above + 1 - start)
        if n_above + counts.get(index, 0) != n_lines:
            lines = np.fromiter(_first_lines(copy, layout, is_sheet[copy]), np.int64)[: counts.get(index, 0)]
            irregular.append(pa.table({"place": start + np.arange(len(lines)), "line": lines}))
    regular = f"rowid + {shifts}[file_index::int + 1]"
    if not irregular:
        return regular
    session.register(f"{staged}_numbers", pa.concat_tables(irregular))
    session.execute(f"""
        alter table {staged} add column line bigint;
        update {staged} set line = found.line from {staged}_numbers as found where place = {staged}.rowid
    """)
    session.unregister(f"{staged}_numbers")
    return f"coalesce(line, {regular})"


def _count_lines(copy: Path) -> tuple[int, int]:
    """The empty lines at the top, which stand for the header, and all lines."""
    with copy.open("rb") as data:
        n_above = n_lines = sum(1 for _ in takewhile(b"\n".__eq__, data))
        data.seek(n_above)
        block = b"\n"
        for block in iter(partial(data.read, 1 << 20), b""):
            n_lines += block.count(b"\n")
    return n_above, n_lines + (not block.endswith(b"\n"))


def _first_lines(copy: Path, layout: FileLayout, is_sheet: bool) -> Iterator[int]:
    """A sheet's row counts once, however many lines its cells hold."""
    with copy.open(encoding="utf-8", newline="") as text:
        if layout.kind != "delimited":
            yield from (number for number, line in enumerate(text, 1) if line.strip(" \n"))
            return
        reader, n_read = csv.reader(text, delimiter=layout.separator, skipinitialspace=True), 0
        for number, cells in enumerate(reader, 1):
            if "".join(cells).strip(" "):
                yield number if is_sheet else n_read + 1
            n_read = reader.line_num
