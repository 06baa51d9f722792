"""Which chunks a run consists of, found out in rounds, so that work starts before every file has been opened.

Coffea's Runner opens all files first, and cannot give a bad file's share of --limit-events to the next.
"""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from colourtag.analysis.systematics import shifts
from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.processors.execution.chunks import Chunk, Source, Worker
from colourtag.processors.inputs.access import PARALLEL_REQUESTS, stamp
from colourtag.processors.inputs.energies import collision_energy_tev, require_one_energy
from colourtag.processors.inputs.leaves import UnsuitableError
from colourtag.processors.inputs.samples import InputFile, Sample
from colourtag.processors.storage.ledger import Ledger

TRIAL_EVENTS = 30


@dataclass
class FileState:
    sample: str
    file: InputFile
    source: Source | None = None
    entries: int | None = None
    chunks: list[Chunk] = field(default_factory=list)
    error: str | None = None
    copy_of: str | None = None


class Plan:
    def __init__(self, samples: Sequence[Sample], worker: Worker, limit_events: int | None = None) -> None:
        self.samples, self.worker, self.limit_events = samples, worker, limit_events
        self.settings = worker.processor.settings
        # Each variation adds its own tables to a chunk, which a worker must hold at once.
        self.chunk_size = -(-self.settings.input.chunk_size // len(shifts(self.settings.systematics)))
        self.files = [FileState(sample.name, file) for sample in samples for file in sample.files]

    def _identified(self, state: FileState) -> FileState:
        try:
            if not (state.source or state.error):
                path, tree, _ = state.file
                state.source = Source(path, tree or self.settings.input.tree, stamp(path))
        except BadFileError as error:
            state.error = str(error)
        return state

    def try_first_files(self) -> None:
        """Name every sample whose first file does not suit the settings. Other faults wait for the work."""
        first_files = {state.sample: state for state in reversed(self.files)}  # the one left open is needed first
        faults: list[str] = []
        energies_tev = {f"sample '{sample.name}'": sample.metadata.generator.energy_tev for sample in self.samples}
        for state in map(self._identified, first_files.values()):
            try:
                if state.source:
                    file = self.worker.file(state.source)
                    state.entries = file.entries
                    first_event = file.batch(0, min(1, file.entries))
                    energies_tev[file.path] = collision_energy_tev(first_event, self.worker.processor.needs)
                    self.worker.processor.read(file.batch(0, min(TRIAL_EVENTS, file.entries)))
            except UnsuitableError as error:
                faults.insert(0, str(error))
            except BadFileError:
                continue
        if faults:
            raise UnsuitableError("\n".join(faults))
        require_one_energy(energies_tev)

    def expected_events(self) -> int:
        """A guess, which takes a file of unknown length to be as long as the one before."""
        totals, entries = dict.fromkeys((sample.name for sample in self.samples), 0), self.chunk_size
        for state in self.files:
            entries = entries if state.entries is None else state.entries
            totals[state.sample] += entries
        return sum(min(total, self.limit_events or total) for total in totals.values())

    def chunks(self, ledger: Ledger | None) -> Generator[Chunk, None, None]:
        """One round: all that is known so far. Of a file of unknown length that is only the first chunk."""
        budgets = dict.fromkeys((sample.name for sample in self.samples), self.limit_events)
        originals: dict[tuple[str, str], FileState] = {}
        threads = ThreadPoolExecutor(PARALLEL_REQUESTS)  # each remote stamp is a round trip
        try:
            for state in threads.map(self._identified, self.files):
                state.chunks, state.copy_of, budget = [], None, budgets[state.sample]
                if state.source and not state.error and budget != 0 and not _is_copy(state, state.source, originals):
                    self._split(state, state.source, budget, ledger)
                    if budget:
                        budgets[state.sample] = budget - sum(chunk.stop - chunk.start for chunk in state.chunks)
                    yield from state.chunks
        finally:
            threads.shutdown(cancel_futures=True)

    def _split(self, state: FileState, source: Source, budget: int | None, ledger: Ledger | None) -> None:
        if state.entries is None and ledger:
            state.entries = ledger.entries_of(source)
        if state.entries is None and ledger and not budget and state.file.steps is None:
            state.chunks = [Chunk(source, 0, self.chunk_size)]
            return
        try:
            state.entries = self.worker.file(source).entries if state.entries is None else state.entries
            ranges = self._ranges(state.file, state.entries, budget or state.entries)
            state.chunks = [Chunk(source, start, stop) for start, stop in ranges or [(0, 0)]]
        except BadFileError as error:
            state.error = str(error)

    def _ranges(self, file: InputFile, entries: int, budget: int) -> list[tuple[int, int]]:
        ranges = []
        for first, last in [(0, entries)] if file.steps is None else file.steps:
            if first > entries:
                raise BadFileError(f"{file.path}: has {entries} events, fewer than the samples file's steps ask for")
            last = min(last, entries, first + budget)
            budget -= last - first
            ranges += [(start, min(start + self.chunk_size, last)) for start in range(first, last, self.chunk_size)]
        return ranges

    def contents(self) -> set[str]:
        """The stamps of all files, whatever their paths."""
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as threads:
            return {state.source.stamp.content for state in threads.map(self._identified, self.files) if state.source}

    def counted(self, sample: str) -> list[FileState]:
        return [state for state in self.files if state.sample == sample and state.chunks]


def _is_copy(state: FileState, source: Source, originals: dict[tuple[str, str], FileState]) -> bool:
    first = originals.setdefault((source.stamp.content, source.tree), state)
    if first.sample != state.sample:
        alias = "" if first.file.path == source.path else f" (as {first.file.path})"
        raise ColourtagError(
            f"{source.path}: is in '{state.sample}' and in '{first.sample}'{alias}, so it would count twice"
        )
    state.copy_of = None if first is state else first.file.path
    return first is not state
