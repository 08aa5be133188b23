"""Read the library's data frames, whatever their shape, as a dbt run reads its inputs."""

import warnings
from collections.abc import Mapping

import ibis
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.errors import InputError
from tarelift.estimates.rows import to_rows
from tarelift.settings import Settings


def read_frames(frames: Mapping[str, pa.Table], settings: Settings, metric: str) -> dict[str, pa.Table]:
    """Each input that has rows, in those of Tarelift's columns that it fills. Raises on an unusable row."""
    con, parts = ibis.duckdb.connect(), []
    for role, frame in frames.items():
        con.con.register(role, frame)
        rows = to_rows(con.table(role), role, "a data frame", settings, metric).drop("row_as_given")
        parts.append(rows.order_by("row_id").to_pyarrow())
        _report_faults(parts[-1], role)
    is_left_out = (pc.field("severity") == "info") | pc.field("is_control")
    rows = pa.concat_tables(parts).filter(~is_left_out | is_left_out.is_null())
    tables = {role: rows.filter(pc.field("input") == role) for role in ("experiments", "placebos")}
    return {
        role: table.select([name for name in table.column_names if table[name].null_count < len(table)])
        for role, table in tables.items()
        if len(table) or role == "experiments"
    }


def _report_faults(rows: pa.Table, role: str) -> None:
    for severity in ("error", "warning"):
        faulty = rows.filter(pc.field("severity") == severity)
        for row in faulty.slice(0, 1).to_pylist():
            others = f", and {len(faulty) - 1:,} more" if len(faulty) > 1 else ""
            where = f"Row {row['row_id'] - 1} of the {role} (counting from 0){others}"
            message = f"{where}: {row['problem']}. {row['fix']}"
            if severity == "error":
                raise InputError(message)
            warnings.warn(message, stacklevel=2)
