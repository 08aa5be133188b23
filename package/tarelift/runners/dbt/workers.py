"""Fit sets of metrics on several cores.

Threads would queue for the interpreter's lock, and `multiprocessing` would import dbt again in each worker.
"""

import logging
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, wait
from logging.handlers import QueueHandler
from typing import Any

import pyarrow as pa

from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.metric_sets import Links
from tarelift.settings import Settings

Job = tuple[pa.Table, pa.Table, Settings, dict[str, Links], list[str]]
Tables = dict[str, pa.Table]

_log = logging.getLogger("tarelift")
# An idle worker ends, so none outlives a killed run for long.
_IDLE_SECONDS = 5


def fit_jobs(jobs: Iterable[Job], n_workers: int) -> Generator[Tables, None, None]:
    """The tables of each call of `fit_metrics`, in order. Jobs are drawn only a little ahead of need."""
    if n_workers <= 1:
        yield from map(_fit, jobs)
        return
    from loky import BrokenProcessPool, ProcessPoolExecutor
    from loky.backend import get_context

    def finished(future: Future) -> Tables:
        while not wait([future], timeout=1).done or not records.empty():
            while not records.empty():
                _log.handle(records.get())
        return future.result()

    records, pending = get_context().SimpleQueue(), deque[Future]()
    # The safe path keeps a user's own `random.py` from being imported.
    pool = ProcessPoolExecutor(
        n_workers,
        timeout=_IDLE_SECONDS,
        initializer=_forward_log,
        initargs=[records],
        env={"PYTHONSAFEPATH": "1"},
    )
    try:
        for job in jobs:
            pending.append(pool.submit(_fit, job))
            if len(pending) > n_workers:
                yield finished(pending.popleft())
        yield from map(finished, pending)
    except BrokenProcessPool as error:
        raise RuntimeError("A worker died. Out of memory? Lower `tarelift_workers`.") from error
    finally:
        pool.shutdown(kill_workers=True)


def _fit(job: Job) -> Tables:
    return fit_metrics(*job).tables


def _forward_log(records: Any) -> None:
    records.put_nowait = records.put
    _log.setLevel(logging.INFO)
    _log.addHandler(QueueHandler(records))
