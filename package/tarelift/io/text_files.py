"""Turn text files and workbooks into plain UTF-8 copies that DuckDB can read without guessing."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from tarelift.errors import InputError, suggest
from tarelift.io import limits
from tarelift.io.headers import HEAD_ROWS, find_header
from tarelift.schema import header_key

_BLOCK = 1 << 16
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# A lone column fits them all. It takes the first, so that its decimal commas stay whole.
_SEPARATORS = "\t,;|"
_JSON = re.compile(r'(?m)^ *(\[\s*)?\{\s*"[^"]+"\s*:')
_ALL_BUT_QUOTES_AND_LINE_ENDS = bytes(set(range(256)) - set(b'"\n'))

# Past Python's own limit on a cell, so that a line that is too long is left for DuckDB to name.
csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))


@dataclass(frozen=True)
class FileLayout:
    """What files must share to be read together. `kind` is delimited, json_lines, json_array or parquet."""

    kind: str
    separator: str = ""
    headers: tuple[str, ...] = ()
    may_span_lines: bool = False


def copy_text(path: str, copy: Path, encoding: str | None, known: Collection[str]) -> FileLayout:
    """`known` holds the keys of the headers to look for."""
    blocks = _decoded(path, encoding)
    head = next(blocks, "").removeprefix("\ufeff")
    if start := _JSON.search(head, endpos=_BLOCK):
        _write(path, chain([head], blocks), copy)
        return FileLayout("json_array" if start[1] else "json_lines")
    separator, headers, body = _split_header(path, head, known)
    if has_open_quote := _write(path, chain([body], blocks), copy):
        _refuse_open_quote(path, copy, separator)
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
    heads = {name: list(islice(_sheet_rows(cells), HEAD_ROWS)) for name, cells in sheets.items()}
    headers = {name: find_header(head, known) for name, head in heads.items()}
    best = max(headers, key=headers.__getitem__)
    if not headers[best].n_words:
        raise InputError(f"{path} is empty. Export it again.")
    most = headers[best].n_known
    rivals = [name for name, header in headers.items() if header.n_words and 2 * header.n_known >= most]
    if len(rivals) > 1:
        raise InputError(f"{path} has tables on the sheets {rivals}. Name one, as in `{path}#{rivals[0]}`.")
    rows = islice(_sheet_rows(sheets[best]), headers[best].position, None)
    names = next(rows)
    with copy.open("w", encoding="utf-8", newline="") as out:
        out.write("\n" * (headers[best].position + 1))
        csv.writer(out, lineterminator="\n").writerows(rows)
    return FileLayout("delimited", ",", tuple(names), may_span_lines=True)


def starts_with(path: str, magic: bytes) -> bool:
    """False for a file that can't be opened, which reading it will report."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(magic)) == magic
    return False


def _open(path: str) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if starts_with(path, b"\x1f\x8b") else "detect")


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    for row in sheet.iter_rows() if sheet.height else ():
        yield [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _decoded(path: str, named: str | None) -> Iterator[str]:
    """Blocks of whole lines, which all end alike."""
    import chardet

    encoding = named or chardet.detect(_sample(path), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    is_legacy = not named and not encoding.lower().startswith("utf")
    try:
        with io.TextIOWrapper(_open(path), encoding) as text:
            while block := text.read(16 * _BLOCK) + text.readline(limits.LINE_BYTES):
                if "\0" in block:
                    _refuse_line(path, encoding, "\0", "holds NULs: the file is damaged, or is not text.")
                # One stray byte makes UTF-8 pass for Windows-1252, in which its other letters are garbled.
                if (
                    is_legacy
                    and not block.isascii()
                    and not block.encode(encoding).decode(errors="ignore").isascii()
                ):
                    raise UnicodeError
                yield block
    except UnicodeError:
        expected = "utf-8" if is_legacy else encoding
        _refuse_line(path, expected, "\ufffd", f"is not text in {expected.upper()}.")


def _sample(path: str) -> bytes:
    """The file's start, and where it first leaves ASCII, which may be far down."""
    with _open(path) as raw:
        blocks = iter(partial(raw.read, _BLOCK), b"")
        return b"".join([next(blocks, b""), *islice(dropwhile(bytes.isascii, blocks), 2)])


def _refuse_line(path: str, encoding: str, mark: str, cause: str) -> NoReturn:
    with io.TextIOWrapper(_open(path), encoding, "replace") as text:
        number = next((number for number, line in enumerate(text, 1) if mark in line), 1)
    fix = "Export it again as UTF-8 CSV or Parquet, or name its encoding in `tarelift_encoding`."
    raise InputError(f"Line {number} of {path} {cause} {fix}") from None


def _split_header(path: str, head: str, known: Collection[str]) -> tuple[str, tuple[str, ...], str]:
    """The separator, the headers, and the text with all but its data blanked, so lines keep their numbers."""
    lines = io.StringIO(head).readlines()
    read = partial(csv.reader, lines, skipinitialspace=True)
    tables = {mark: list(islice(read(delimiter=mark), HEAD_ROWS)) for mark in _SEPARATORS}
    found = {mark: find_header(rows, known) for mark, rows in tables.items()}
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
    return separator, tuple(headers), "\n" * n_lines + "".join(lines[n_lines:])


def _write(path: str, blocks: Iterator[str], copy: Path) -> bool:
    """Whether any line ends inside quotes."""
    has_open_quote, size = False, 0
    with copy.open("wb") as out:
        for data in map(str.encode, blocks):
            size += out.write(data)
            limits.refuse_over(limits.TEXT_BYTES, size, "or more bytes of text", path, "Use Parquet.")
            if b'"' in data:
                quotes = data.translate(None, _ALL_BUT_QUOTES_AND_LINE_ENDS)
                has_open_quote |= b'"' in quotes.replace(b'""', b"")
    return has_open_quote


def _refuse_open_quote(path: str, copy: Path, separator: str) -> None:
    """DuckDB would let it swallow the rows below in silence. A quote inside a cell, as in 5", is harmless."""
    with copy.open(encoding="utf-8", newline="") as text:
        reader, n_sound = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), 0
        try:
            for _ in reader:
                n_sound = reader.line_num
        except csv.Error:
            raise InputError(
                f"Line {n_sound + 1} of {path} opens a quote that does not close. "
                "Close or remove it; if the file was cut short, export it again."
            ) from None
