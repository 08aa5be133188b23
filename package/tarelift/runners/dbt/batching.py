"""The rows in use, a few whole metrics at a time, so that they are never all in memory."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tarelift.effects.distribution import MIN_EXPERIMENTS
from tarelift.runners.dbt.fingerprints import LAYOUTS, Fingerprint, columns_of

# Work is counted in rows. A batch takes about half a second, and a distribution as long as 5,000 rows.
_BATCH_WORK, _METRIC_WORK, _DISTRIBUTION_WORK = 50_000, 100, 5_000
# Each batch reads the metrics that it draws on again, which must stay a small part of its work.
_WORK_PER_SOURCE = 4


class MetricSet(NamedTuple):
    """The metrics to fit, and any others that they draw on."""

    fitted: list[Fingerprint]
    drawn_on: list[Fingerprint]


def plan_batches(metrics: dict[str, Fingerprint], stale: set[str], drawn_on: list[str]) -> list[MetricSet]:
    """The largest metrics come first, so that no worker is left with one at the end."""
    sources = [metrics[name] for name in drawn_on if name in metrics]
    batches: list[list[Fingerprint]] = []
    room = 0
    for metric in sorted((metrics[name] for name in sorted(stale)), key=_work, reverse=True):
        if _work(metric) > room:
            batches.append([])
            room = max(_BATCH_WORK, _WORK_PER_SOURCE * sum(map(_work, sources)))
        batches[-1].append(metric)
        room -= _work(metric)
    return [MetricSet(batch, _drawn_on(batch, sources)) for batch in batches]


def _drawn_on(batch: list[Fingerprint], sources: list[Fingerprint]) -> list[Fingerprint]:
    is_needed = any(metric.launches_hash for metric in batch)
    return [source for source in sources if is_needed and source not in batch]


def _work(metric: Fingerprint) -> int:
    fixed = _DISTRIBUTION_WORK if metric.n_experiments >= MIN_EXPERIMENTS else _METRIC_WORK
    return fixed + metric.n_experiments + metric.n_placebos


def read_batches(
    session: DuckDBPyConnection, used: str, batches: Sequence[MetricSet]
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each batch's experiments and placebos. `used` is a query for the rows in use."""
    experiments, placebos = (_read_role(session, used, batches, role) for role in LAYOUTS)
    return zip(experiments, placebos, strict=True)


def _read_role(
    session: DuckDBPyConnection, used: str, batches: Sequence[MetricSet], role: str
) -> Iterator[pa.Table]:
    """One sort, which DuckDB can spill. A query for each batch would scan the whole input each time."""
    layout, columns = LAYOUTS[role], columns_of(role)
    plan = [
        {"metric": member.metric, "batch": number}
        for number, batch in enumerate(batches)
        for member in chain(*batch)
    ]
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
            size = sum(getattr(member, f"n_{role}") for member in chain(*batch))
            parts, n_read = [rest], len(rest)
            while n_read < size:
                parts.append(pa.table(reader.read_next_batch()).cast(layout))
                n_read += len(parts[-1])
            table = pa.concat_tables(parts)
            rest = table[size:]
            yield table[:size]
