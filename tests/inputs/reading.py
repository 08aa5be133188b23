"""Read a file as a dbt run does, without dbt."""

import ibis

from tarelift.estimates.read import read_rows
from tarelift.settings import parse_settings


def read(given, role="experiments", **settings):
    """`given` is a path or a data frame."""
    con = ibis.duckdb.connect()
    table = con.create_table("given", given) if hasattr(given, "columns") else str(given)
    rows = read_rows(con, table, role, "a test", parse_settings(settings))
    return rows.to_pyarrow().sort_by([("source", "ascending"), ("row_id", "ascending")]).to_pandas()


def saved(folder, content, name="results.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def problems(rows):
    return rows.problem.fillna("").tolist()
