"""The two ways in: a user's input as a table, and as rows of estimates."""

from typing import TypeAlias

import ibis

from tarelift.inputs.files import open_files
from tarelift.inputs.rows import to_rows
from tarelift.settings import Settings
from tarelift.settings.reading import Columns

Given: TypeAlias = str | list[str] | ibis.Table


def open_table(con: ibis.BaseBackend, given: Given, setting: str, settings: Settings) -> ibis.Table:
    """Files, or a table that is already open. `setting` is the var to name in an error."""
    return given if isinstance(given, ibis.Table) else open_files(con, str(given), setting)


def read_rows(con: ibis.BaseBackend, given: Given, role: str, source: str, settings: Settings) -> ibis.Table:
    """Rows in the layout `ROW_TYPES`. `role` is `experiments` or `placebos`; `source` names a table."""
    return to_rows(open_table(con, given, f"tarelift_{role}", settings), role, source, settings)


def built_rows(table: ibis.Table, role: str, source: str, settings: Settings) -> ibis.Table:
    """`read_rows` for a table that Tarelift built under its own column names."""
    return to_rows(table, role, source, settings.model_copy(update={"columns": Columns()}))
