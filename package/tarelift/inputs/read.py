"""The ways in: a user's input as a table, and as rows of estimates."""

from typing import TypeAlias

import duckdb
import ibis

from tarelift.errors import InputError
from tarelift.inputs import limits
from tarelift.inputs.cells import Cells, builtin
from tarelift.inputs.columns import known_headers
from tarelift.inputs.files import open_files, unreadable
from tarelift.inputs.names import REMAINDER, ROW, SOURCE
from tarelift.inputs.rows import to_rows
from tarelift.settings import Settings
from tarelift.settings.reading import ReadingSettings

Given: TypeAlias = str | list[str] | ibis.Table


def open_table(con: ibis.BaseBackend, given: Given, setting: str, settings: Settings) -> ibis.Table:
    """Files, or a table that is already open. `setting` is the var to name in an error."""
    if isinstance(given, ibis.Table):
        return given
    table = open_files(con, _patterns(given), setting, settings.encoding, known=())
    ragged = table.filter(table[REMAINDER].notnull()).select(SOURCE, ROW)
    for source, row in (
        own.values() for own in ragged.order_by(SOURCE, ROW).limit(1).to_pyarrow().to_pylist()
    ):
        raise InputError(f"Data row {row} of {source} does not fit the columns. Give it one cell for each.")
    return table


def read_rows(con: ibis.BaseBackend, given: Given, role: str, source: str, settings: Settings) -> ibis.Table:
    """Rows in the layout `ROW_TYPES`. `role` is `experiments` or `placebos`; `source` names a table.

    The experiments' rows include the placebos that are flagged among them.
    """
    table = given
    if not isinstance(given, ibis.Table):
        table = open_files(
            con, _patterns(given), f"tarelift_{role}", settings.encoding, known_headers(settings)
        )
    cells = Cells(table, settings, source)
    try:
        n_rows = table.count().to_pyarrow().as_py()
        limits.refuse_over(limits.ROWS, n_rows, "rows", source, "Keep each result's last snapshot only.")
        # Damage inside a Parquet file shows only when its pages are read.
        if any(own.lower().endswith((".parquet", ".pq", "*")) for own in _patterns(given)):
            whole_row = ibis.struct({name: table[name] for name in cells.columns})
            builtin("hash", "uint64", whole_row).max().to_pyarrow()
    except duckdb.Error as error:
        raise unreadable(source, error) from None
    rows = to_rows(table, role, source, settings)
    flag = settings.columns.experiments.get("is_placebo", "is_placebo")
    if role == "placebos" and settings.placebos == settings.experiments and flag and cells.find(flag):
        # Both settings name one combined table, whose placebos came with the experiments.
        return rows.limit(0)
    return rows


def built_rows(table: ibis.Table, role: str, source: str, settings: Settings) -> ibis.Table:
    """`read_rows` for a table that Tarelift built under its own names, with any `problem` and `fix`."""
    defaults = dict(ReadingSettings(effect_scale=settings.effect_scale))
    kept = ("problem", "fix") if "problem" in table else ()
    return to_rows(table, role, source, settings.model_copy(update=defaults), kept)


def _patterns(given: Given) -> list[str]:
    return [] if isinstance(given, ibis.Table) else given if isinstance(given, list) else [str(given)]
