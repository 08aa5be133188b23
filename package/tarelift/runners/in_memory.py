"""Fit the library's estimate tables: in this process, or on several cores where that pays."""

from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Ints
from tarelift.pipeline.fit import Fit, fit_metrics
from tarelift.pipeline.metric_sets import drawn_on, link_tables
from tarelift.runners.batching import Size, plan_batches
from tarelift.runners.workers import count_workers, fit_jobs
from tarelift.settings import Settings
from tarelift.tables.layouts import SCHEMAS


def fit_tables(experiments: pa.Table, placebos: pa.Table, settings: Settings) -> Fit:
    """As `fit_metrics` would for all the metrics at once."""
    links, tables = link_tables(experiments, placebos, settings), (experiments, placebos)
    names = pa.chunked_array(experiments["metric"].chunks + placebos["metric"].chunks).unique().sort()
    rows = dict(
        zip(names.to_pylist(), zip(*(_rows_by_metric(x, names) for x in tables), strict=True), strict=True)
    )
    batches = plan_batches(
        {name: Size(*map(len, own)) for name, own in rows.items()},
        {name: drawn_on(name, links, settings, follows_primary=True) for name in rows},
    )
    if (n_workers := count_workers(settings, batches)) <= 1:
        return fit_metrics(*tables, settings, links)
    jobs = (
        (
            experiments.take(np.concatenate([rows[name][0] for name in batch.read])),
            placebos.take(np.concatenate([rows[name][1] for name in batch.read])),
            settings,
            batch.links(links),
            batch.fitted,
        )
        for batch in batches
    )
    with closing(fit_jobs(fit_metrics, jobs, n_workers)) as results:
        fits = list(results)
    return Fit(
        {name: _by_metric(pa.concat_tables(fit.tables[name] for fit in fits), names) for name in SCHEMAS},
        dict(sorted(pair for fit in fits for pair in fit.distributions.items())),
        {name: kin for fit in fits for name, kin in fit.kin.items()},
        {key: trace for fit in fits for key, trace in fit.traces.items()},
    )


def _rows_by_metric(table: pa.Table, names: pa.Array) -> list[Ints]:
    code = pc.index_in(table["metric"], names).to_numpy()
    return np.split(code.argsort(kind="stable"), np.bincount(code, minlength=len(names)).cumsum()[:-1])


def _by_metric(table: pa.Table, names: pa.Array) -> pa.Table:
    return table.take(np.concatenate(_rows_by_metric(table, names)))
