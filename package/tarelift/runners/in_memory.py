"""Fit the library's estimate tables: in this process, or on several cores where that pays."""

from collections.abc import Iterable
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.pipeline.fit import Fit, fit_metrics
from tarelift.pipeline.linking import link_tables
from tarelift.pipeline.metric_sets import drawn_on
from tarelift.runners.batching import Size, plan_batches
from tarelift.runners.workers import count_workers, fit_jobs
from tarelift.settings import Settings
from tarelift.tables.conversion import is_filled
from tarelift.tables.layouts import SCHEMAS


def fit_tables(experiments: pa.Table, placebos: pa.Table, settings: Settings) -> Fit:
    """As `fit_metrics` would for all the metrics at once."""
    links = link_tables(experiments, placebos, settings)
    names = pa.chunked_array(experiments["metric"].chunks + placebos["metric"].chunks).unique().sort()
    by_metric = _ByMetric(experiments, names), _ByMetric(placebos, names)
    sizes = {name: Size(*(len(x.rows[name]) for x in by_metric)) for name in names.to_pylist()}
    needs = {name: drawn_on(name, links, settings, follows_primary=True) for name in sizes}
    batches = plan_batches(sizes, needs)
    if (n_workers := count_workers(settings, batches)) <= 1:
        return fit_metrics(experiments, placebos, settings, links)
    jobs = (
        (
            by_metric[0].take(batch.read),
            by_metric[1].take(batch.read),
            settings,
            batch.links(links),
            batch.fitted,
        )
        for batch in batches
    )
    with closing(fit_jobs(fit_metrics, jobs, n_workers)) as results:
        fits = list(results)
    return Fit(
        {name: _in_order([fit.tables[name] for fit in fits], names) for name in SCHEMAS},
        dict(sorted(pair for fit in fits for pair in fit.distributions.items())),
        {name: kin for fit in fits for name, kin in fit.kin.items()},
        {key: trace for fit in fits for key, trace in fit.traces.items()},
    )


class _ByMetric:
    def __init__(self, table: pa.Table, names: pa.Array) -> None:
        code = pc.index_in(table["metric"], names).to_numpy()
        ends = np.bincount(code, minlength=len(names)).cumsum()[:-1]
        self.rows = dict(zip(names.to_pylist(), np.split(code.argsort(kind="stable"), ends), strict=True))
        self._table = table.select([x for x in table.column_names if is_filled(table, x) or x == "metric"])

    def take(self, metrics: Iterable[str]) -> pa.Table:
        """Their rows, less blank columns."""
        return self._table.take(np.concatenate([self.rows[name] for name in metrics]))


def _in_order(parts: list[pa.Table], names: pa.Array) -> pa.Table:
    table = pa.concat_tables(parts)
    return table.take(pc.index_in(table["metric"], names).to_numpy().argsort(kind="stable"))
