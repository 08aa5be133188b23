"""Open a file or a glob as an Ibis table."""

from glob import glob
from pathlib import Path

import ibis

from tarelift.errors import InputError


def open_files(con: ibis.BaseBackend, pattern: str, setting: str) -> ibis.Table:
    """Text is read as text: guessing types turns `058875` into a number and 0.4 into 0."""
    paths = [pattern] if Path(pattern).is_file() else sorted(glob(pattern))
    if not paths:
        raise InputError(
            f"No file matches `{pattern}`, which `{setting}` names. Relative paths start at {Path.cwd()}."
        )
    if paths[0].lower().endswith(".parquet"):
        return con.read_parquet(paths, union_by_name=True)
    return con.read_csv(paths, all_varchar=True, header=True, union_by_name=True)
