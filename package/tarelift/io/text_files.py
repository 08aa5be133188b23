"""Turn text files and workbooks into plain UTF-8 copies that DuckDB can read without guessing."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
from charset_normalizer import from_bytes

from tarelift.errors import InputError, suggest
from tarelift.io import limits
from tarelift.io.headers import HEAD_ROWS, find_header
from tarelift.schema import header_key

_BLOCK = 1 << 16
_WIDE, _NARROW = ["utf_16", "utf_16_le"], ["utf_8", "utf_16", "cp1252"]
# A lone column fits them all. It takes the first, so that its decimal commas stay whole.
_SEPARATORS = "\t,;|"
_JSON = re.compile(r'(?m)^ *(\[\s*)?\{\s*"[^"]+"\s*:')
_ALL_BUT_QUOTES_AND_LINE_ENDS = bytes(set(range(256)) - set(b'"\n'))
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")


@dataclass(frozen=True)
class FileLayout:
    """`kind` is `delimited`, `json_lines` or `json_array`. A delimited copy holds the data rows alone."""

    kind: str
    separator: str = ""
    headers: tuple[str, ...] = ()
    may_span_lines: bool = False


def copy_text(path: str, copy: Path, encoding: str | None, known: Collection[str]) -> FileLayout:
    """`known` holds the keys of the headers to look for."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding or _detect_encoding(path)) as text:
            head = text.read(_BLOCK).removeprefix("\ufeff") + text.readline(limits.LINE_BYTES)
            head = head.replace("\0", "")
            if _CONTROL_CHARACTER.search(head):
                raise InputError(f"{path} is not text. Save it as CSV, Parquet, JSON lines or xlsx.")
            if start := _JSON.search(head):
                _write(path, head, text, copy)
                return FileLayout("json_array" if start[1] else "json_lines")
            separator, headers, n_lines, body = _split_header(path, head, known)
            has_open_quote = _write(path, body, text, copy)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in one encoding ({error}). Save it as UTF-8 CSV, or set `tarelift_encoding`."
        ) from None
    if has_open_quote:
        _refuse_open_quote(path, copy, separator, n_lines)
    return FileLayout("delimited", separator, headers, has_open_quote)


def copy_sheet(path: str, sheet: str | None, role: str, copy: Path, known: Collection[str]) -> FileLayout:
    """Without a `sheet`: the one named `role`, or else the only one that has the likeliest header."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        limits.refuse_over(limits.WORKBOOK_BYTES, size, "unzipped bytes", path, "Save the sheet as CSV.")
    try:
        workbook = CalamineWorkbook.from_path(path)
        names = workbook.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"{path} has no sheet `{sheet}`. {suggest(sheet, names)}")
        names = [sheet] if sheet else [name for name in names if header_key(name) == role] or names
        sheets = {name: workbook.get_sheet_by_name(name) for name in names}
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    headers = {
        name: find_header(list(islice(_sheet_rows(own), HEAD_ROWS)), known) for name, own in sheets.items()
    }
    best = max(headers, key=headers.__getitem__)
    if not headers[best].n_words:
        raise InputError(f"{path} is empty. Export it again.")
    rivals = [
        name for name, own in headers.items() if own.n_words and 2 * own.n_known >= headers[best].n_known
    ]
    if len(rivals) > 1:
        raise InputError(f"{path} has tables on the sheets {rivals}. Name one, as in `{path}#{rivals[0]}`.")
    rows = islice(_sheet_rows(sheets[best]), headers[best].position, None)
    names = next(rows)
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, lineterminator="\n").writerows(rows)
    return FileLayout("delimited", ",", tuple(names), may_span_lines=True)


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    for row in sheet.iter_rows() if sheet.height else ():
        yield [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _detect_encoding(path: str) -> str:
    """Judged where the file first leaves ASCII, which may be far down."""
    with io.BufferedReader(pa.input_stream(path)) as raw:
        for block in iter(partial(raw.read, _BLOCK), b""):
            if b"\0" in block or not block.isascii():
                # Nearly any bytes decode as UTF-16 or cp1252, so the strictest candidate that fits wins.
                is_wide = 4 * block.count(0) > len(block)
                sample, candidates = (block, _WIDE) if is_wide else (block + raw.readline(_BLOCK), _NARROW)
                matches = from_bytes(sample, cp_isolation=candidates, threshold=math.inf)
                fitting = {name for match in matches for name in match.could_be_from_charset}
                return next((name for name in candidates if name in fitting), "utf_8")
    return "utf_8"


def _split_header(path: str, head: str, known: Collection[str]) -> tuple[str, tuple[str, ...], int, str]:
    """The separator, the headers, the number of lines up to their end, and the text after them."""
    lines = io.StringIO(head).readlines()
    read = partial(csv.reader, lines, skipinitialspace=True)
    tables = {own: list(islice(read(delimiter=own), HEAD_ROWS)) for own in _SEPARATORS}
    found = {own: find_header(rows, known) for own, rows in tables.items()}
    separator = max(found, key=found.__getitem__)
    if not found[separator].n_words:
        raise InputError(f"{path} is empty, or has no header. Its first row must name the columns.")
    reader = read(delimiter=separator)
    headers = next(islice(reader, found[separator].position, None))
    n_lines = reader.line_num
    below = [row for row in islice(reader, HEAD_ROWS) if any(row)]
    # Some exports end every data row, or only the header, with a separator.
    if below and all(len(row) == len(headers) + 1 and not row[-1] for row in below):
        headers.append("")
    elif below and not headers[-1] and all(len(row) == len(headers) - 1 for row in below):
        headers.pop()
    return separator, tuple(headers), n_lines, "".join(lines[n_lines:])


def _write(path: str, start: str, rest: TextIO, copy: Path) -> bool:
    """Whether any line ends inside quotes. Reading as text has made every line end alike."""
    has_open_quote, size = False, 0
    with copy.open("wb") as out:
        blocks = iter(lambda: rest.read(16 * _BLOCK) + rest.readline(limits.LINE_BYTES), "")
        for block in chain([start], blocks):
            data = block.replace("\0", "").encode()
            size += out.write(data)
            limits.refuse_over(limits.TEXT_BYTES, size, "or more bytes of text", path, "Use Parquet.")
            if b'"' in data:
                quotes = data.translate(None, _ALL_BUT_QUOTES_AND_LINE_ENDS)
                has_open_quote |= b'"' in quotes.replace(b'""', b"")
    return has_open_quote


def _refuse_open_quote(path: str, copy: Path, separator: str, n_lines_above: int) -> None:
    """A quote that never closes would swallow the rows below it. One inside a cell, as in 5", is harmless."""
    with copy.open(encoding="utf-8", newline="") as text:
        reader, n_sound = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), 0
        try:
            for _ in reader:
                n_sound = reader.line_num
        except csv.Error:
            raise InputError(
                f"Line {n_lines_above + n_sound + 1} of {path} opens a quote that does not close. "
                "Close or remove it; if the file was cut short, export it again."
            ) from None
