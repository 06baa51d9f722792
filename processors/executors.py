"""The loop that hands out chunks, and the executor that does them in this process."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

from colourtag.processors.chunks import Chunk, Done, Failed, Worker


class Executor(Protocol):
    @property
    def running(self) -> int: ...
    def has_room(self) -> bool: ...
    def submit(self, chunk: Chunk) -> None: ...
    def next_result(self) -> Done | Failed: ...


class InProcess:
    def __init__(self, worker: Worker) -> None:
        self.worker, self.running = worker, 0

    def has_room(self) -> bool:
        return not self.running

    def submit(self, chunk: Chunk) -> None:
        self.chunk, self.running = chunk, 1

    def next_result(self) -> Done | Failed:
        self.running = 0
        return self.worker(self.chunk)


def work_through(chunks: Iterator[Chunk], executor: Executor, record: Callable[[Done | Failed], list[Chunk]]) -> None:
    """Do the chunks, and those that `record` returns for each result."""
    revealed: deque[Chunk] = deque()
    while True:
        while executor.has_room() and (chunk := revealed.popleft() if revealed else next(chunks, None)):
            executor.submit(chunk)
        if not executor.running:
            return
        revealed.extend(record(executor.next_result()))
