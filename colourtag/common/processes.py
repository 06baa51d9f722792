"""Processes for long jobs that are no chunks of a run, such as training a fold."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from colourtag.common import internals


def _start(parent: int, log: Path | None) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    internals.allow_growing_workers()
    if log:
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)


@contextmanager
def own_processes(
    count: int, environment: Mapping[str, str] | None = None, log: Path | None = None
) -> Iterator[Executor]:
    """They do not run the user's script again, and end with this one, even if it is killed.

    A single one with no environment of its own is only a thread. `log` takes their standard error.
    """
    if count <= 1 and not environment:
        threads = ThreadPoolExecutor(1)
        try:
            yield threads
        finally:
            threads.shutdown(cancel_futures=True)
        return
    import loky

    variables = {"OPENBLAS_NUM_THREADS": "1", **(environment or {})}
    processes = loky.ProcessPoolExecutor(count, env=variables, initializer=_start, initargs=(os.getpid(), log))
    try:
        yield processes
    finally:
        processes.shutdown(kill_workers=True)
