"""The rows in use, a few whole metrics at a time, so that they are never all in memory."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tarelift.effects.distribution import MIN_EXPERIMENTS
from tarelift.pipeline.metric_sets import by_kinship
from tarelift.runners.dbt.fingerprints import LAYOUTS, Fingerprint, columns_of

# Work is counted in rows. A batch takes about half a second, and a distribution as long as 5,000 rows.
_BATCH_WORK, _METRIC_WORK, _DISTRIBUTION_WORK = 50_000, 100, 5_000
# Each batch fits the metrics that it draws on again, which must stay a small part of its work as far as
# memory allows.
_WORK_PER_SOURCE, _MOST_WORK = 4, 400_000


class MetricSet(NamedTuple):
    """The metrics to fit, and any others that they draw on."""

    fitted: list[Fingerprint]
    drawn_on: list[Fingerprint]


def plan_batches(metrics: dict[str, Fingerprint], needs: dict[str, set[str]]) -> list[MetricSet]:
    """`needs` has the metrics to fit, each with those that it draws on. Metrics that need the same ones go
    together. The largest batches come first, so that no worker is left with one at the end."""
    reads = {name: {name, *others} & metrics.keys() for name, others in needs.items()}
    work = {name: _work(metric) for name, metric in metrics.items()}
    batches: list[tuple[list[str], set[str]]] = []
    room, loaded = 0, set[str]()
    for name in by_kinship(reads):
        if sum(work[other] for other in reads[name] - loaded) > max(room, 0):
            sources, loaded = sum(work[other] for other in reads[name] - {name}), set()
            room = max(_BATCH_WORK, min(_WORK_PER_SOURCE * sources, sources + _MOST_WORK))
            batches.append(([], loaded))
        batches[-1][0].append(name)
        room -= sum(work[other] for other in reads[name] - loaded)
        loaded |= reads[name]
    batches.sort(key=lambda batch: -sum(map(work.__getitem__, batch[1])))
    return [
        MetricSet([metrics[name] for name in fitted], [metrics[name] for name in sorted(read - {*fitted})])
        for fitted, read in batches
    ]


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
