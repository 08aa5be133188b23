"""The ways in: a user's input as a table, and as rows of estimates."""

import pickle
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike, fspath
from typing import Any, TypeAlias

import duckdb
import ibis

from tarelift.errors import InputError, refuse_url_with_secret
from tarelift.estimates.presets.registry import PRESETS
from tarelift.estimates.rows import to_rows
from tarelift.estimates.typed_columns import known_headers
from tarelift.io import limits
from tarelift.io.backends import to_arrow
from tarelift.io.cells import CellReader
from tarelift.io.files import open_files, temp_view, unreadable
from tarelift.io.spellings import MACROS
from tarelift.io.warehouses.warehouse_inputs import copy_in, warehouse_input
from tarelift.schema import DEFAULT_METRIC, REMAINDER, ROW, SOURCE
from tarelift.settings import Settings

Given: TypeAlias = str | list[str] | ibis.Table


def as_given(con: ibis.BaseBackend, given: Any, name: str) -> Given:
    """What a library user passed: a path, a list of them, or a data frame, which `con` gets as `name`."""
    paths = given if isinstance(given, list | tuple) else [given]
    if paths and all(isinstance(path, str | PathLike) for path in paths):
        refuse_url_with_secret(name, paths)
        return list(map(fspath, paths))
    if not (frame := to_arrow(given)).num_columns:
        raise InputError(f"The {name} have no columns.")
    limits.refuse_many_rows(len(frame), f"the {name}")
    con.con.register(f"{name}__given", frame)
    return temp_view(con, f"from {name}__given", name)


def open_table(con: ibis.BaseBackend, given: Given, setting: str, settings: Settings) -> ibis.Table:
    """Files, another warehouse's table, or an open one. `setting` is the var to name in an error."""
    if isinstance(given, ibis.Table):
        return given
    if name := warehouse_input(given):
        return copy_in(con, name)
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
    if isinstance(given, ibis.Table) or warehouse_input(given):
        table = open_table(con, given, f"tarelift_{role}", settings)
    else:
        known = known_headers(settings)
        table = open_files(con, given, f"tarelift_{role}", settings.encoding, known, check_pages=True)
    try:
        limits.refuse_many_rows(table.count().to_pyarrow().as_py(), source)
    except duckdb.Error as error:
        raise unreadable(source, error) from None
    if role == "placebos" and settings.placebos is not None and settings.placebos == settings.experiments:
        flag = settings.columns.experiments.get("is_placebo", "is_placebo")
        is_marked = settings.preset and PRESETS[settings.preset].holds_placebos
        if is_marked or (flag and CellReader(table, settings, source).find(flag)):
            # Both settings name one combined table, whose placebos came with the experiments.
            return to_rows(table, "experiments", source, settings).limit(0)
    return to_rows(table, role, source, settings, metric)


def rows_query(
    con: ibis.BaseBackend, inputs: Mapping[str, Given], settings: Settings, metric: str = DEFAULT_METRIC
) -> str:
    """SQL for the rows of every input. Each input's setting says where it came from."""
    parts: list[str] = []
    for role, given in inputs.items():
        source = getattr(settings, role) or "the demo"
        if isinstance(source, list):
            source = ", ".join(source[:3]) + f" and {len(source) - 3:,} more" * (len(source) > 3)
        if role in ("units", "panel"):
            # Most runs have no design, and need none of what it imports.
            from tarelift.estimates.run_design import design_rows

            parts += map(con.compile, design_rows(con, given, role, source, settings))
            continue
        known = None
        if isinstance(given, ibis.Table) and source == role:
            known = _frame_query(given.schema(), role, pickle.dumps(settings), metric)
        parts.append(known or con.compile(read_rows(con, given, role, source, settings, metric)))
    query = " union all ".join(f"({part})" for part in parts)
    # Defining the macros takes longer than reading a small table, and numbers need none.
    if "tarelift_" in query.lower():
        con.con.execute(MACROS)
    return query


@lru_cache
def _frame_query(layout: ibis.Schema, role: str, settings: bytes, metric: str) -> str | None:
    """Building a query costs more than running it on few rows. None if it depends on what the cells hold."""
    try:
        rows = to_rows(ibis.table(layout, role), role, role, pickle.loads(settings), metric)
    except ibis.IbisError:
        return None
    return ibis.to_sql(rows, dialect="duckdb", pretty=False)
