"""Fit sets of metrics on several cores.

Threads would queue for the interpreter's lock, and `multiprocessing` would import dbt again in each worker.
"""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Future, wait
from itertools import starmap
from logging.handlers import QueueHandler
from multiprocessing import current_process
from typing import Any, TypeVar

import pyarrow as pa

from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.metric_sets import Links
from tarelift.settings import Settings

Job = tuple[pa.Table, pa.Table, Settings, dict[str, Links], list[str]]
Result = TypeVar("Result")

_log = logging.getLogger("tarelift")
# An idle worker ends, so none outlives a killed run for long.
_IDLE_SECONDS = 5
# A worker takes as long to start as a batch or two take to fit.
_BATCHES_PER_WORKER, _MOST_WORKERS = 2, 4


def count_workers(settings: Settings, batches: Sized) -> int:
    # A process of the user's own pool may start no others.
    if current_process().daemon:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(settings.workers or min(cores, _MOST_WORKERS), len(batches) // _BATCHES_PER_WORKER)


def fit_jobs(
    fit: Callable[..., Result], jobs: Iterable[Job], n_workers: int
) -> Generator[Result, None, None]:
    """`fit` takes the arguments of `fit_metrics`. Jobs are drawn only a little ahead of need, and their
    results come in order."""
    if n_workers <= 1:
        yield from starmap(fit, jobs)
        return
    from loky import BrokenProcessPool, ProcessPoolExecutor
    from loky.backend import get_context

    def finished(future: Future) -> Result:
        while not wait([future], timeout=1).done or not records.empty():
            while not records.empty():
                _log.handle(records.get())
        return future.result()

    records, pending = get_context().SimpleQueue(), deque[Future]()
    # The safe path keeps a user's own `random.py` from being imported. Arrow's own pool would keep the
    # memory that NumPy needs next.
    pool = ProcessPoolExecutor(
        n_workers,
        timeout=_IDLE_SECONDS,
        initializer=_forward_log,
        initargs=[records],
        env={"PYTHONSAFEPATH": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"},
    )
    try:
        for job in jobs:
            pending.append(pool.submit(fit, *job))
            if len(pending) > n_workers:
                yield finished(pending.popleft())
        yield from map(finished, pending)
    except BrokenProcessPool as error:
        raise RuntimeError("A worker died. Out of memory? Lower the setting `workers`.") from error
    finally:
        pool.shutdown(kill_workers=True)


def tables_of(*job: Any) -> dict[str, pa.Table]:
    """For a caller that needs no more of a fit sent back."""
    return fit_metrics(*job).tables


def _forward_log(records: Any) -> None:
    records.put_nowait = records.put
    _log.setLevel(logging.INFO)
    _log.addHandler(QueueHandler(records))
