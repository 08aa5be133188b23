"""The data frames that library users hold."""

from typing import Any

import pyarrow as pa

from tarelift.errors import InputError


def is_on_spark(table: Any) -> bool:
    """Whether this is a Spark data frame, or an Ibis table on the PySpark backend."""
    library = type(table).__module__.partition(".")[0]
    return library == "pyspark" or (library == "ibis" and table.get_backend().name == "pyspark")


def to_arrow(frame: Any) -> pa.Table:
    """A pandas, Polars, Arrow or Ibis table."""
    if hasattr(frame, "to_pyarrow"):
        return frame.to_pyarrow()
    if hasattr(frame, "select_dtypes"):
        # A spreadsheet's notes or ids come to pandas as numbers mixed with text, which Arrow refuses.
        objects = [name for name, kind in frame.dtypes.items() if str(kind) in ("object", "geometry")]
        mixed = [name for name in objects if any(map(_is_text, set(map(type, frame[name]))))]
        # DuckDB has no half-precision floats.
        kinds = dict.fromkeys(frame.select_dtypes("float16"), "float64") | dict.fromkeys(mixed, "string")
        frame = frame.astype(kinds) if kinds else frame
    try:
        return pa.table(frame)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a path, or a pandas, Polars, Arrow or Ibis table: {error}") from None


def _is_text(kind: type) -> bool:
    """Arrow refuses Shapely's shapes too, and they print as text."""
    return kind is str or hasattr(kind, "__geo_interface__")
