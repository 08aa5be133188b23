"""Bring the stored fits up to date: fit the metrics that changed, and drop those that are gone."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tarelift.pipeline.linking import link_metrics
from tarelift.pipeline.metric_sets import drawn_on
from tarelift.runners.batching import MetricSet, Size, plan_batches
from tarelift.runners.dbt.batch_rows import read_batches
from tarelift.runners.dbt.fingerprints import LAYOUTS, Fingerprint, take_fingerprints
from tarelift.runners.dbt.folder import PublishFolder
from tarelift.runners.dbt.session import has_flag, read_public_tables, read_run, stops_cleanly
from tarelift.runners.dbt.store import Store, fingerprint_table
from tarelift.runners.workers import count_workers, fit_jobs, tables_of
from tarelift.settings import Settings

_log = logging.getLogger("tarelift")
_SECONDS_BETWEEN_REPORTS = 5


@stops_cleanly()
def fit_rows(
    session: DuckDBPyConnection,
    this: Any,
    invocation: DuckDBPyRelation,
    staged_settings: DuckDBPyRelation,
    rows: DuckDBPyRelation,
) -> DuckDBPyRelation:
    """`this` is dbt's name for the model. Returns each metric's fingerprint, and whether it was refitted."""
    settings = read_run(staged_settings).settings
    with session.cursor() as con:
        store = Store(con, (this.database, this.schema, this.identifier))
        if has_flag("EMPTY"):
            fingerprints, refitted = store.fingerprints(), set[str]()
        else:
            if settings.publish_dir:
                # Publishing comes last, by when it is too late to leave the public tables as they were.
                PublishFolder(settings.publish_dir).prepare(read_public_tables(invocation))
            fingerprints, refitted = update_fits(store, rows.sql_query(), settings, has_flag("FULL_REFRESH"))
    table = fingerprint_table(fingerprints.values())
    is_refitted = pa.array([metric in refitted for metric in fingerprints], pa.bool_())
    return session.from_arrow(table.append_column("is_refitted", is_refitted))


def update_fits(
    store: Store, rows: str, settings: Settings, is_full_refresh: bool = False
) -> tuple[dict[str, Fingerprint], set[str]]:
    """`rows` is a query for the matched rows. Returns the fingerprints, and the metrics that were fitted."""
    con, used = store.con, f"select * from ({rows}) where outcome = 'used'"
    if settings.named_metrics:
        named = con.sql(
            f"select distinct metric from ({rows}) where input = 'experiments' and metric notnull"
        )
        settings.check_metrics([metric for (metric,) in named.fetchall()])
    stored = {} if is_full_refresh else store.fingerprints()
    experiments, placebos = (f"{used} and input = '{role}'" for role in LAYOUTS)
    links = link_metrics(con, experiments, placebos, settings)
    current = take_fingerprints(con, used, settings, links)
    stale = {metric for metric, fingerprint in current.items() if stored.get(metric) != fingerprint}
    _log.info(f"Tarelift is fitting {len(stale)} of {len(current)} metrics")
    needs = {name: drawn_on(name, links, settings, bool(current[name].launches_hash)) for name in stale}
    batches = plan_batches({name: Size(x.n_experiments, x.n_placebos) for name, x in current.items()}, needs)
    with store.keeping(list(current.keys() - stale)):
        if batches:
            jobs = (
                (*tables, settings, batch.links(links), batch.fitted)
                for batch, tables in zip(batches, read_batches(con, used, batches), strict=True)
            )
            with closing(fit_jobs(tables_of, jobs, count_workers(settings, batches))) as results:
                for batch, tables in zip(_with_progress(batches), results, strict=True):
                    store.add({**tables, "fingerprints": fingerprint_table(current[x] for x in batch.fitted)})
    return current, stale


def _with_progress(batches: list[MetricSet]) -> Iterator[MetricSet]:
    n_done, n_metrics, last_report = 0, sum(len(batch.fitted) for batch in batches), time.monotonic()
    for batch in batches:
        if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            _log.info(f"Tarelift has fitted {n_done} of {n_metrics} metrics")
            last_report = time.monotonic()
        yield batch
        n_done += len(batch.fitted)
