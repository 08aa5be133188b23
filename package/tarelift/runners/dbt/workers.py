"""Fit batches of metrics on several cores.

The workers are plain subprocesses. Threads would queue for the interpreter's lock, and a `multiprocessing`
pool would import dbt again in each worker and outlive a killed run. These end when their input closes.
"""

import logging
import os
import pickle
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from typing import IO, Any

import pyarrow as pa

from tarelift.settings import Settings
from tarelift.tables.fit import fit_metrics

Job = tuple[pa.Table, pa.Table, Settings, pa.Table | None]
Tables = dict[str, pa.Table]

_log = logging.getLogger("tarelift")


def fit_jobs(jobs: Iterable[Job], n_workers: int) -> Generator[Tables, None, None]:
    """The tables of each call of `fit_metrics`, in order. Jobs are drawn only a little ahead of need."""
    if n_workers <= 1:
        yield from (fit_metrics(*job).tables for job in jobs)
        return
    workers = [_Worker() for _ in range(n_workers)]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def fit(job: Job) -> Tables:
        worker = idle.get()
        try:
            return worker.fit(job)
        finally:
            idle.put(worker)

    pending: deque[Future] = deque()
    with ThreadPoolExecutor(n_workers) as threads:
        try:
            for job in jobs:
                # dbt's logger reads its context variables.
                pending.append(threads.submit(copy_context().run, fit, job))
                if len(pending) > n_workers:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        finally:
            for worker in workers:
                worker.process.kill()
                worker.process.wait()


class _Worker:
    def __init__(self) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def fit(self, job: Job) -> Tables:
        """The worker sends each line that it logs, then the tables or an error."""
        try:
            _send(job, self.process.stdin)
            while isinstance(answer := pickle.load(self.process.stdout), tuple):
                _log.log(*answer)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise RuntimeError(
                f"A worker ended with code {self.process.wait()}. Out of memory? Lower `tarelift_workers`."
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _send(message: object, stream: IO[bytes]) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a sampler prints must not land among the answers.

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            _send((record.levelno, record.getMessage()), answers)

    _log.setLevel(logging.INFO)
    _log.addHandler(Forward())
    _log.propagate = False
    while True:
        job = pickle.load(sys.stdin.buffer)
        try:
            answer: Tables | Exception = fit_metrics(*job).tables
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = error
        _send(answer, answers)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        _serve()
