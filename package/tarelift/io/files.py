"""Open files as one Ibis table. Text stays text: guessed types turn `058875` into 58875 and 0.4 into 0."""

import csv
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from glob import escape, glob
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from uuid import uuid4

import duckdb
import ibis

from tarelift.errors import InputError
from tarelift.io import limits
from tarelift.io.headers import column_names
from tarelift.io.line_numbers import number_lines
from tarelift.io.text_files import FileLayout, copy_sheet, copy_text, starts_with
from tarelift.schema import HEADERS, LINE, REMAINDER, ROW, SEMICOLONS, SOURCE, header_key
from tarelift.sql import identifier, literal

_WORKBOOK = re.compile(r"(?i)(.*\.(?:xls[xmb]?|ods))(?:#(.+))?")
_PARQUET = re.compile(r"(?i)\.(parquet|pq)\Z")
_PARTITION = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_FRACTION = re.compile(r"DECIMAL\(\d+, ?[1-9]")
# Types that Ibis can't name, or only with an extension that it would download.
_EXOTIC = re.compile(r"\bGEOMETRY\b|\bTIME WITH TIME ZONE")
# What Spark, Hadoop and Redshift leave beside their shards, and Excel's lock files.
_MARKER = re.compile(
    r"_(SUCCESS|(common_)?metadata|(committed|started)_\w+)|.*(\.crc|manifest|_\$folder\$)|~\$.*"
)


def open_files(
    con: ibis.BaseBackend,
    given: str | list[str],
    setting: str,
    encoding: str | None,
    known: Collection[str] = (),
    check_pages: bool = False,
) -> ibis.Table:
    """The files' columns and the `BOOKKEEPING` ones. `known` holds the keys of the headers to look for.

    Damage inside a Parquet file shows only when its pages are read, which `check_pages` does at once.
    """
    patterns = given if isinstance(given, list) else [str(given)]
    if not patterns:
        raise InputError(f"`{setting}` is an empty list. Name a file in it.")
    sources = sorted({source for pattern in patterns for source in _expand(pattern, setting)})
    limits.refuse_over(limits.FILES, len(sources), "files", f"`{setting}`", "Combine them into fewer.")
    role = setting.removeprefix("tarelift_")
    spellings: dict[str, str] = {}
    with TemporaryDirectory(prefix="tarelift") as scratch:
        groups: dict[FileLayout, dict[str, str]] = defaultdict(dict)
        parquet = _parquet_layouts(con.con, list(filter(_is_parquet, sources)))
        for number, source in enumerate(sources):
            copy = Path(scratch, str(number))
            layout = parquet.get(source) or _copy(source, copy, role, encoding, known)
            groups[layout][source] = source if source in parquet else str(copy)
        parts = [_load(con.con, *group, spellings, check_pages, len(groups) > 1) for group in groups.items()]
    return temp_view(con, " union all by name ".join(parts))


def temp_view(con: ibis.BaseBackend, query: str, name: str | None = None) -> ibis.Table:
    """Ibis 12's own `sql` calls a method that DuckDB 2 lacks."""
    name, rows = name or f"tarelift__input_{uuid4().hex}", con.con.sql(query)
    kinds = zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
    if as_text := [f"{column}::varchar as {column}" for column, kind in kinds if _EXOTIC.search(kind)]:
        query = f"select * replace ({', '.join(as_text)}) from ({query})"
    con.con.execute(f"create temp view {name} as {query}")
    return con.table(name)


def unreadable(where: str, error: Exception) -> InputError:
    # DuckDB would name the scratch copy, and quote a whole line of it before the cause.
    cause = re.sub(r' in file "[^"]*"|\nOriginal Line:.*\n', " ", str(error)).partition("\n")[0]
    is_full = isinstance(error, duckdb.OutOfMemoryException)
    fix = "Keep only the columns that are needed" if is_full else "Check that it is whole, or export it again"
    return InputError(f"Can't read {where}: {cause.rstrip('. ')}. {fix}.")


def _expand(pattern: str, setting: str) -> list[str]:
    workbook = _WORKBOOK.fullmatch(pattern)
    stem, sheet = (workbook[1], pattern[workbook.end(1) :]) if workbook else (pattern, "")
    path = Path(stem).expanduser()
    paths = [path] if path.is_file() else _in_folder(path, setting) if path.is_dir() else _matching(str(path))
    found = [f"{file}{sheet}" for file in paths]
    if not found:
        raise InputError(
            f"No file matches `{pattern}`, which `{setting}` names. Relative paths start at {Path.cwd()}."
        )
    return found


def _in_folder(folder: Path, setting: str) -> list[Path]:
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")) or any(
        folder.glob("metadata/*.metadata.json")
    ):
        raise InputError(
            f"`{setting}` names {folder}, a Delta, Hudi or Iceberg table, whose files include deleted rows. "
            "Export it as plain Parquet."
        )
    return _matching(f"{escape(str(folder))}/**")


def _matching(pattern: str) -> list[Path]:
    """Spark keeps a task's unfinished files under `_temporary`, and an empty partition gives an empty one."""
    return [
        file
        for file in map(Path, glob(pattern, recursive=True))
        if file.is_file()
        and not _MARKER.fullmatch(file.name)
        and "_temporary" not in file.parts
        and (not file.name.startswith("part-") or file.stat().st_size)
    ]


def _is_parquet(source: str) -> bool:
    """Redshift's and BigQuery's shards may have no extension."""
    return bool(_PARQUET.search(source)) or (
        not _WORKBOOK.fullmatch(source) and starts_with(source, b"PAR1\x15")
    )


def _parquet_layouts(session: duckdb.DuckDBPyConnection, paths: list[str]) -> dict[str, FileLayout]:
    if not paths:
        return {}
    try:
        found = session.sql(f"""
            select file_name, list(concat(name, ' ', duckdb_type) order by name)
            from parquet_schema({_list(map(escape, paths))}) group by file_name
        """).fetchall()
    except duckdb.Error as error:
        raise unreadable(" or ".join(paths[:3]), error) from None
    return {str(Path(path)): FileLayout("parquet", headers=tuple(columns)) for path, columns in found}


def _copy(source: str, copy: Path, role: str, encoding: str | None, known: Collection[str]) -> FileLayout:
    try:
        if workbook := _WORKBOOK.fullmatch(source):
            return copy_sheet(workbook[1], workbook[2], role, copy, known)
        limits.refuse_over(limits.TEXT_BYTES, Path(source).stat().st_size, "bytes", source, "Use Parquet.")
        return copy_text(source, copy, encoding, known)
    except (OSError, csv.Error, zipfile.BadZipFile) as error:
        raise unreadable(source, error) from None


def _load(
    session: duckdb.DuckDBPyConnection,
    layout: FileLayout,
    files: dict[str, str],
    spellings: dict[str, str],
    check_pages: bool,
    has_other_layouts: bool,
) -> str:
    """A query for files of one layout. `files` maps each source to the path to read."""
    paths, where = list(map(escape, files.values())), " or ".join(list(files)[:3])
    staged = f"tarelift__text_{uuid4().hex}"
    position = "[file_index::int + 1]" if len(files) > 1 else "[1]"
    try:
        if layout.kind == "parquet":
            rows = f"read_parquet({_list(paths)}, union_by_name = true, hive_partitioning = false)"
            shards = session.sql(f"from {rows}")
            headers: Sequence[str] = shards.columns
            # A union of two decimal types may round to the coarser. Whole numbers may be long ids, and stay.
            is_cast = [has_other_layouts and bool(_FRACTION.match(str(kind))) for kind in shards.types]
            values = [identifier(name) + "::double" * is_cast[at] for at, name in enumerate(headers)]
            remainder = line = "null"
            row = "row_number() over ()" if "file_row_number" in headers else "file_row_number + 1"
            if check_pages:
                limits.refuse_many_rows(session.sql(f"select count(*) from {rows}").fetchall()[0][0], where)
                session.sql(f"select max(hash(*columns(*))) from {rows}").fetchall()
        else:
            stage = _stage_delimited if layout.kind == "delimited" else _stage_json
            headers, values = stage(session, staged, paths, layout, where)
            first = dict(session.sql(f"select file_index, min(rowid) from {staged} group by 1").fetchall())
            starts = [first.get(index, 0) for index in range(len(files))]
            rows, row, remainder = staged, f"rowid + 1 - {starts}{position}", "remainder"
            copies = {Path(copy): bool(_WORKBOOK.fullmatch(source)) for source, copy in files.items()}
            line = number_lines(session, staged, copies, starts, layout)
    except duckdb.Error as error:
        raise unreadable(where, error) from None
    for key, cells in _folder_columns(list(files), headers).items():
        headers, values = [*headers, key], [*values, f"nullif({_list(cells)}{position}, '')"]
    names = column_names(headers, spellings)
    columns = {
        **dict(zip(names, values, strict=True)),
        HEADERS: _list(names),
        SOURCE: _list(files) + position,
        ROW: row,
        LINE: f"({line})::bigint",
        REMAINDER: f"{remainder}::varchar",
        SEMICOLONS: str(layout.separator == ";"),
    }
    selected = ", ".join(f"{value} as {identifier(name)}" for name, value in columns.items())
    return f"select {selected} from {rows}"


def _folder_columns(sources: list[str], headers: Sequence[str]) -> dict[str, list[str]]:
    """Each file's value for the keys of folders such as `date=2027-01-02`. The files' own columns win."""
    found = [dict(_PARTITION.findall(Path(source).as_posix())) for source in sources]
    taken = set(map(header_key, headers))
    return {
        key: [unquote(keys.get(key, "")).replace("__HIVE_DEFAULT_PARTITION__", "") for keys in found]
        for key in dict.fromkeys(key for keys in found for key in keys)
        if header_key(key) not in taken
    }


def _stage_delimited(
    session: duckdb.DuckDBPyConnection, staged: str, paths: list[str], layout: FileLayout, where: str
) -> tuple[Sequence[str], list[str]]:
    """An empty cell is read as '', so NULL marks a short row, and a spare column catches a long one."""
    limits.refuse_over(limits.COLUMNS, len(layout.headers), "columns", where, "Keep those that are needed.")
    cells = [f"c{position}" for position in range(len(layout.headers))]
    # Each column costs each thread half a megabyte, so a wide file is read by one thread, into one list.
    is_wide = len(cells) > 100
    kept = f"list_value({', '.join(cells)}) as cells" if is_wide else "* exclude (spare)"
    # DuckDB pads rows in parallel only if no cell holds a line break.
    query = f"""
        select file_index + $first as file_index, {kept},
            case when {cells[-1]} is null then '' else spare end as remainder
        from read_csv(
            $paths, columns = {dict.fromkeys([*cells, "spare"], "varchar")},
            delim = '{layout.separator}', quote = '"', escape = '"', new_line = '\\n', nullstr = chr(1),
            auto_detect = false, header = false, null_padding = true, strict_mode = false,
            parallel = {not (layout.may_span_lines or is_wide)}, max_line_size = {limits.LINE_BYTES},
            hive_partitioning = false
        )
        where case when c0 between '!' and '~' then true else trim(concat(*columns(*))) != '' end
    """
    _stage_in_batches(session, staged, query, paths, len(cells))
    return layout.headers, [f"cells[{n + 1}]" for n in range(len(cells))] if is_wide else cells


def _stage_json(
    session: duckdb.DuckDBPyConnection, staged: str, paths: list[str], layout: FileLayout, where: str
) -> tuple[Sequence[str], list[str]]:
    if layout.kind == "json_array":
        rows = "(select file_index, json::varchar as line from read_json_objects($paths, format = 'array'))"
    else:
        rows = f"""read_csv(
            $paths, columns = {{line: 'varchar'}}, delim = chr(1), quote = '', escape = '',
            auto_detect = false, header = false, max_line_size = {limits.LINE_BYTES}
        ) where trim(line) != ''"""
    lines = f"{staged}_lines"
    _stage_in_batches(session, lines, f"select file_index + $first as file_index, line from {rows}", paths, 1)
    is_object = "json_valid(line) and starts_with(ltrim(line), '{')"
    found = f"select distinct unnest(json_keys(line)) from {lines} where {is_object} order by 1"
    keys = [key for (key,) in session.sql(found).fetchall()]
    limits.refuse_over(limits.COLUMNS, len(keys), "keys", where, "Keep those that are needed.")
    if not keys:
        raise InputError(
            f"{where} holds no JSON rows. Write one object on each line, or an array of objects."
        )
    pointers = _list("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
    session.execute(f"""
        create temp table {staged} as
        select
            file_index,
            case when not ({is_object}) then line end as remainder,
            json_extract_string(case when remainder is null then line end, {pointers}) as cells
        from {lines};
        drop table {lines}
    """)
    return keys, [f"cells[{position}]" for position in range(1, len(keys) + 1)]


def _stage_in_batches(
    session: duckdb.DuckDBPyConnection, staged: str, query: str, paths: list[str], n_columns: int
) -> None:
    """Until a query ends, DuckDB holds 32 KB for each column of each file that it has read."""
    size = max(1, 2000 // n_columns)
    for first in range(0, len(paths), size):
        statement = f"insert into {staged}" if first else f"create temp table {staged} as"
        session.execute(f"{statement} {query}", {"first": first, "paths": paths[first : first + size]})


def _list(texts: Iterable[str]) -> str:
    return "[" + ", ".join(map(literal, texts)) + "]"
