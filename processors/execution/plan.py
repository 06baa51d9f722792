"""Which chunks a run consists of, found out in rounds, so that work starts before every file has been opened.

Coffea's Runner opens all files first, and cannot give a bad file's share of --limit-events to the next.
"""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor

from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.processors.execution.chunks import Worker
from colourtag.processors.inputs.access import PARALLEL_REQUESTS
from colourtag.processors.inputs.samples import InputFile
from colourtag.processors.workload import Chunk, FileState, Source, Workload

# The number of events in a file, if a finished chunk has told it.
KnownEntries = Callable[[Source], int | None]


class Plan:
    """Divides a `workload` into chunks. The `worker` opens the files whose length it must know."""

    def __init__(self, workload: Workload, worker: Worker) -> None:
        self.workload = workload
        self.worker = worker

    def expected_events(self) -> int:
        """A guess, which takes a file of unknown length to be as long as the one before."""
        workload = self.workload
        totals = dict.fromkeys((sample.name for sample in workload.samples), 0)
        entries = workload.chunk_size
        for state in workload.files:
            if state.entries is not None:
                entries = state.entries
            totals[state.sample.name] += entries
        return sum(min(total, workload.limit_events or total) for total in totals.values())

    def chunks(self, known_entries: KnownEntries | None = None) -> Generator[Chunk, None, None]:
        """One round: all the chunks that are known so far.

        With `known_entries`, a file of unknown length is not opened, and only its first chunk is given.
        """
        workload = self.workload
        budgets = dict.fromkeys((sample.name for sample in workload.samples), workload.limit_events)
        originals: dict[tuple[str, str], FileState] = {}
        threads = ThreadPoolExecutor(PARALLEL_REQUESTS)  # each remote stamp is a round trip
        try:
            for state in threads.map(workload.identified, workload.files):
                state.chunks = []
                state.copy_of = None
                budget = budgets[state.sample.name]
                if not state.source or state.error or budget == 0 or _is_copy(state, state.source, originals):
                    continue
                self._split(state, state.source, budget, known_entries)
                if budget:
                    budgets[state.sample.name] = budget - sum(chunk.stop - chunk.start for chunk in state.chunks)
                yield from state.chunks
        finally:
            threads.shutdown(cancel_futures=True)

    def _split(self, state: FileState, source: Source, budget: int | None, known_entries: KnownEntries | None) -> None:
        if state.entries is None and known_entries:
            state.entries = known_entries(source)
        takes_whole_file = not budget and state.file.steps is None
        if state.entries is None and known_entries and takes_whole_file:
            state.chunks = [Chunk(source, 0, self.workload.chunk_size)]
            return
        try:
            if state.entries is None:
                state.entries = self.worker.file(source).entries
            ranges = self._ranges(state.file, state.entries, budget or state.entries)
            state.chunks = [Chunk(source, start, stop) for start, stop in ranges or [(0, 0)]]
        except BadFileError as error:
            state.error = str(error)

    def _ranges(self, file: InputFile, entries: int, budget: int) -> list[tuple[int, int]]:
        size = self.workload.chunk_size
        steps = [(0, entries)] if file.steps is None else file.steps
        ranges = []
        for first, last in steps:
            if first > entries:
                raise BadFileError(f"{file.path}: has {entries} events, fewer than the samples file's steps ask for")
            last = min(last, entries, first + budget)
            budget -= last - first
            ranges += [(start, min(start + size, last)) for start in range(first, last, size)]
        return ranges


def _is_copy(state: FileState, source: Source, originals: dict[tuple[str, str], FileState]) -> bool:
    first = originals.setdefault((source.stamp.content, source.tree), state)
    if first.sample.name != state.sample.name:
        alias = "" if first.file.path == source.path else f" (as {first.file.path})"
        samples = f"'{state.sample.name}' and in '{first.sample.name}'"
        raise ColourtagError(f"{source.path}: is in {samples}{alias}, so it would count twice")
    state.copy_of = None if first is state else first.file.path
    return first is not state
