"""The ways in: a user's input as a table, and as rows of estimates."""

from os import PathLike, fspath
from typing import Any, TypeAlias
from uuid import uuid4

import duckdb
import ibis

from tarelift.errors import InputError
from tarelift.estimates.rows import to_rows
from tarelift.estimates.typed_columns import known_headers
from tarelift.io import limits
from tarelift.io.backends import to_arrow
from tarelift.io.cells import CellReader
from tarelift.io.files import open_files, unreadable
from tarelift.schema import DEFAULT_METRIC, REMAINDER, ROW, SOURCE
from tarelift.settings import Settings

Given: TypeAlias = str | list[str] | ibis.Table


def as_given(con: ibis.BaseBackend, given: Any) -> Given:
    """What a library user passed: a path, a list of them, or a data frame, which `con` gets as a table."""
    paths = given if isinstance(given, list | tuple) else [given]
    if paths and all(isinstance(path, str | PathLike) for path in paths):
        return list(map(fspath, paths))
    name = f"tarelift__frame_{uuid4().hex}"
    try:
        con.con.register(name, to_arrow(given))
    except duckdb.Error as error:
        raise unreadable("the data frame", error) from None
    return con.table(name)


def open_table(con: ibis.BaseBackend, given: Given, setting: str, settings: Settings) -> ibis.Table:
    """Files, or a table that is already open. `setting` is the var to name in an error."""
    if isinstance(given, ibis.Table):
        return given
    table = open_files(con, given, setting, settings.encoding)
    ragged = table.filter(table[REMAINDER].notnull()).select(source=SOURCE, row=ROW).order_by("source", "row")
    for first in ragged.limit(1).to_pyarrow().to_pylist():
        raise InputError(
            f"Data row {first['row']} of {first['source']} is ragged. Give it one cell for each column."
        )
    return table


def read_rows(
    con: ibis.BaseBackend,
    given: Given,
    role: str,
    source: str,
    settings: Settings,
    metric: str = DEFAULT_METRIC,
) -> ibis.Table:
    """Rows in the layout `ROW_TYPES`. `role` is `experiments` or `placebos`; `source` names a table.

    The experiments' rows include the placebos that are flagged among them.
    """
    if isinstance(given, ibis.Table):
        table = given
    else:
        known = known_headers(settings)
        table = open_files(con, given, f"tarelift_{role}", settings.encoding, known, check_pages=True)
    try:
        limits.refuse_many_rows(table.count().to_pyarrow().as_py(), source)
    except duckdb.Error as error:
        raise unreadable(source, error) from None
    if role == "placebos" and settings.placebos is not None and settings.placebos == settings.experiments:
        flag = settings.columns.experiments.get("is_placebo", "is_placebo")
        if flag and CellReader(table, settings, source).find(flag):
            # Both settings name one combined table, whose placebos came with the experiments.
            return to_rows(table, "experiments", source, settings).limit(0)
    return to_rows(table, role, source, settings, metric)
