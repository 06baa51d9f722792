"""Doing chunks in processes on this machine, since FastJet holds the GIL.

A Dask cluster would take seconds to start. The standard process pool does not outlive the loss of a worker.
"""

import gc
import multiprocessing
import pickle
import signal
import sys
import traceback
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
import psutil

from colourtag.processors.chunks import Chunk, Done, Failed, Worker
from colourtag.processors.processor import JetProcessor

ATTEMPTS = 3  # at one chunk, by workers that die


def can_fork() -> bool:
    """A fork has the libraries loaded already, but hangs on any lock that another thread held."""
    return sys.platform == "linux" and psutil.Process().num_threads() == 1


def _serve(pipe: Connection, clients_ends: Iterable[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the client too, which ends its workers
    for end in clients_ends:  # or this process would not notice the client's death
        end.close()
    with suppress(ConnectionError, KeyboardInterrupt):
        gc.freeze()  # or opening each file would set off a collection over all the libraries' objects
        try:
            worker = Worker(pickle.loads(pipe.recv_bytes()))
            while True:
                pipe.send(worker(pipe.recv()))
        except Exception as error:
            error.add_note(traceback.format_exc())
            pipe.send(error)  # fails in turn if the client is gone


class LocalWorkers:
    """Each has a pipe of its own, so its death loses only the chunk in hand, which its replacement is given."""

    def __init__(self, count: int, processor: JetProcessor) -> None:
        self._pickled_processor = cloudpickle.dumps(processor)
        self._processes: dict[Connection, Any] = {}
        self._busy: dict[Any, Chunk] = {}
        self._waiting: deque[Chunk] = deque()
        self._deaths: Counter[Chunk] = Counter()
        self._unused = [self._start(can_fork()) for _ in range(count)]
        self._idle: list[Connection] = []

    def _start(self, fork: bool) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        process: Any
        if fork:
            inherited = [ours, *self._processes]
            process = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, inherited))
        else:
            from loky.backend.process import LokyProcess  # unlike spawn, it does not run the user's script again

            process = LokyProcess(target=_serve, args=(theirs, []), env={"OPENBLAS_NUM_THREADS": "1"})
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _stop(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        with suppress(psutil.NoSuchProcess):
            psutil.Process(process.pid).kill()
        process.join()
        pipe.close()

    @property
    def running(self) -> int:
        return len(self._busy) + len(self._waiting)

    def has_room(self) -> bool:
        """One chunk waits, so that a worker goes on while its last result is being stored."""
        return not self._waiting

    def submit(self, chunk: Chunk) -> None:
        self._waiting.append(chunk)
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and (self._idle or self._unused):
            is_new = not self._idle
            pipe = (self._idle or self._unused).pop()
            self._busy[pipe] = self._waiting.popleft()
            with suppress(ConnectionError):  # `next_result` finds the dead
                if is_new:
                    pipe.send_bytes(self._pickled_processor)
                pipe.send(self._busy[pipe])

    def next_result(self) -> Done | Failed:
        while True:
            pipe: Any = wait(list(self._busy))[0]
            chunk = self._busy.pop(pipe)
            try:
                result = pipe.recv()
                break
            except (EOFError, OSError):
                self._replace(pipe, chunk)
        if isinstance(result, Exception):
            raise result
        self._idle.append(pipe)
        self._hand_out()
        return result

    def _replace(self, pipe: Connection, chunk: Chunk) -> None:
        self._stop(pipe)
        self._deaths[chunk] += 1
        if self._deaths[chunk] == ATTEMPTS:
            raise chunk.killed_its_workers()
        self._unused.append(self._start(fork=False))  # a fork would now share the folder's lock
        self.submit(chunk)

    def close(self) -> None:
        for pipe in list(self._processes):
            self._stop(pipe)
