"""The rows in use, a few whole metrics at a time, so that they are never all in memory."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tarelift.effects.distribution import MIN_EXPERIMENTS
from tarelift.runners.dbt.fingerprints import LAYOUTS, Fingerprint, columns_of

Batch = list[Fingerprint]

# Work is counted in rows. A batch takes about half a second, and a distribution as long as 5,000 rows.
_BATCH_WORK, _METRIC_WORK, _DISTRIBUTION_WORK = 50_000, 100, 5_000


def plan_batches(metrics: Iterable[Fingerprint]) -> list[Batch]:
    """The largest metrics come first, so that no worker is left with one at the end."""
    batches: list[Batch] = []
    room = 0
    for metric in sorted(metrics, key=_work, reverse=True):
        if _work(metric) > room:
            batches.append([])
            room = _BATCH_WORK
        batches[-1].append(metric)
        room -= _work(metric)
    return batches


def _work(metric: Fingerprint) -> int:
    fixed = _DISTRIBUTION_WORK if metric.n_experiments >= MIN_EXPERIMENTS else _METRIC_WORK
    return fixed + metric.n_experiments + metric.n_placebos


def read_batches(
    session: DuckDBPyConnection, used: str, batches: Sequence[Batch]
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each batch's experiments and placebos. `used` is a query for the rows in use."""
    experiments, placebos = (_read_role(session, used, batches, role) for role in LAYOUTS)
    return zip(experiments, placebos, strict=True)


def _read_role(
    session: DuckDBPyConnection, used: str, batches: Sequence[Batch], role: str
) -> Iterator[pa.Table]:
    """One sort, which DuckDB can spill. A query for each batch would scan the whole input each time."""
    layout, columns = LAYOUTS[role], columns_of(role)
    plan = [{"metric": own.metric, "batch": number} for number, batch in enumerate(batches) for own in batch]
    # A cursor of its own, because any other query on a connection ends its stream without an error.
    with session.cursor() as con:
        con.register("plan", pa.Table.from_pylist(plan))
        # The hash settles the order of rows that tie on everything that the fit sorts by.
        reader = con.sql(f"""
            select {columns} from ({used}) inner join plan using (metric)
            where input = '{role}' order by batch, hash({columns})
        """).to_arrow_reader(8192)
        rest = layout.empty_table()
        for batch in batches:
            size, parts, n_read = sum(getattr(own, f"n_{role}") for own in batch), [rest], len(rest)
            while n_read < size:
                parts.append(pa.table(reader.read_next_batch()).cast(layout))
                n_read += len(parts[-1])
            table = pa.concat_tables(parts)
            rest = table[size:]
            yield table[:size]
