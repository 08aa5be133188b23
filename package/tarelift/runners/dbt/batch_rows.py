"""The rows in use, a batch at a time, so that they are never all in memory."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tarelift.runners.batching import MetricSet
from tarelift.runners.dbt.fingerprints import LAYOUTS, columns_of
from tarelift.sql import identifier


def read_batches(
    session: DuckDBPyConnection, used: str, batches: Sequence[MetricSet]
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each batch's experiments and placebos, less blank columns. `used` is a query for the rows in use."""
    experiments, placebos = (_read_role(session, used, batches, role) for role in LAYOUTS)
    return zip(experiments, placebos, strict=True)


def _read_role(
    session: DuckDBPyConnection, used: str, batches: Sequence[MetricSet], role: str
) -> Iterator[pa.Table]:
    """One sort, which DuckDB can spill. A query for each batch would scan the whole input each time."""
    plan = [{"metric": name, "batch": number} for number, batch in enumerate(batches) for name in batch.read]
    # A cursor of its own, because any other query on a connection ends its stream without an error.
    with session.cursor() as con:
        con.register("plan", pa.Table.from_pylist(plan))
        rows = f"from ({used}) inner join plan using (metric) where input = '{role}'"
        (counts,) = con.sql(f"select count(columns(*)) from (select {columns_of(role)} {rows})").fetchall()
        layout = pa.schema(
            field for field, n in zip(LAYOUTS[role], counts, strict=True) if n or field.name == "metric"
        )
        columns = ", ".join(map(identifier, layout.names))
        # The hash settles the order of rows that tie on everything that the fit sorts by.
        query = f"select {columns} {rows} order by batch, hash({columns_of(role)})"
        reader = con.sql(query).to_arrow_reader(8192)
        rest = layout.empty_table()
        for batch in batches:
            size = sum(getattr(size, role) for size in batch.read.values())
            parts, n_read = [rest], len(rest)
            while n_read < size:
                parts.append(pa.table(reader.read_next_batch()).cast(layout))
                n_read += len(parts[-1])
            table = pa.concat_tables(parts)
            rest = table[size:]
            yield table[:size]
