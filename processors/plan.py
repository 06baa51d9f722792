"""Which chunks a run consists of, found out as the work goes on so that it need not wait for every file to open."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.processors.branches import MissingBranchError
from colourtag.processors.chunks import Chunk, Done, Failed, Source, Worker
from colourtag.processors.delphes import PARALLEL_REQUESTS, stamp
from colourtag.processors.inputs.samples import InputFile, Sample
from colourtag.processors.ledger import Ledger


@dataclass
class FileState:
    sample: Sample
    file: InputFile
    source: Source | None = None
    uuid: str = ""
    entries: int | None = None
    chunks: list[Chunk] = field(default_factory=list)
    error: str | None = None
    copy_of: str | None = None


def _events(chunks: list[Chunk]) -> int:
    return sum(chunk.stop - chunk.start for chunk in chunks)


def _not_done(chunks: list[Chunk], ledger: Ledger) -> list[Chunk]:
    return [chunk for chunk in chunks if ledger.counts(chunk) is None]


def _stamp_or_error(path: str) -> str | BadFileError:
    try:
        return stamp(path)
    except BadFileError as error:
        return error


@contextmanager
def stamps(paths: Sequence[str]) -> Iterator[Iterator[str | BadFileError]]:
    """Fetched ahead in threads, since each remote one is a round trip."""
    threads = ThreadPoolExecutor(PARALLEL_REQUESTS)
    try:
        yield threads.map(_stamp_or_error, paths)
    finally:
        threads.shutdown(cancel_futures=True)


class Plan:
    def __init__(self, samples: Sequence[Sample], worker: Worker, limit_events: int | None) -> None:
        self.samples, self.worker, self.limit_events = samples, worker, limit_events
        self.input = worker.processor.settings.input
        # Each variation adds its own tables to a chunk, which a worker must hold at once.
        self.chunk_size = -(-self.input.chunk_size // len(worker.processor.variations))
        self.files: dict[str, FileState] = {}
        for sample in samples:
            for file in sample.files:
                state = self.files.setdefault(file.path, FileState(sample, file))
                self._refuse_shared(state, sample, file.path)
        self.reused_chunks = self.reused_events = 0

    @staticmethod
    def _refuse_shared(first: FileState, sample: Sample, path: str) -> None:
        if first.sample.name != sample.name:
            copy = "" if path == first.file.path else f" (as {first.file.path})"
            raise ColourtagError(
                f"{path}: is in '{sample.name}' and in '{first.sample.name}'{copy}, so it would count twice"
            )

    def _look_into(self, state: FileState, mark: str) -> None:
        state.source = Source(state.file.path, state.file.tree or self.input.tree, mark)
        file = self.worker.file(state.source)
        state.uuid, state.entries = file.uuid, file.entries

    def check_first_files(self) -> None:
        """Refuse a sample whose first file lacks a branch. Other faults are named when the work meets them."""
        for sample in reversed(self.samples):  # so that the file left open is the first one needed
            state = self.files[sample.files[0].path]
            try:
                self._look_into(state, stamp(state.file.path))
            except MissingBranchError:
                raise
            except BadFileError:
                continue

    def expected_events(self, sample: Sample) -> int:
        """A guess, from the sample's first file."""
        guess = (self.files[sample.files[0].path].entries or self.chunk_size) * len(sample.files)
        return min(guess, self.limit_events or guess)

    def missing_chunks(self, ledger: Ledger) -> Generator[Chunk, None, None]:
        """Of a file of unknown length only the first chunk; `record` then gives the others."""
        budgets = {sample.name: self.limit_events for sample in self.samples}
        counted: set[tuple[str, int | None]] = set()
        with stamps(list(self.files)) as marks:
            for state, mark in zip(self.files.values(), marks, strict=True):
                budget = budgets[state.sample.name]
                if budget == 0:
                    continue
                try:
                    self._identify(state, mark, ledger, must_know=budget is not None or state.file.steps is not None)
                except BadFileError as error:
                    state.error = str(error)
                    continue
                assert state.source
                if state.entries is None:
                    yield Chunk(state.source, 0, self.chunk_size)
                    continue
                chunks = _not_done(self._split(state, budget), ledger)
                if budget is not None and (state.uuid, state.entries) not in counted:
                    counted.add((state.uuid, state.entries))
                    budgets[state.sample.name] = budget - _events(state.chunks)
                self.reused_chunks += len(state.chunks) - len(chunks)
                self.reused_events += _events(state.chunks) - _events(chunks)
                yield from chunks

    def _identify(self, state: FileState, mark: str | BadFileError, ledger: Ledger, must_know: bool) -> None:
        if isinstance(mark, BadFileError):
            raise mark
        source = Source(state.file.path, state.file.tree or self.input.tree, mark)
        if source != state.source:
            state.source = source
            state.uuid, state.entries = ledger.about(source) or ("", None)
        if must_know and state.entries is None:
            self._look_into(state, mark)

    def _split(self, state: FileState, budget: int | None) -> list[Chunk]:
        assert state.source and state.entries is not None
        size, left = self.chunk_size, budget or state.entries
        for first, last in ((0, state.entries),) if state.file.steps is None else state.file.steps:
            last = min(last, first + left)
            left -= last - first
            state.chunks += [Chunk(state.source, start, min(start + size, last)) for start in range(first, last, size)]
        state.chunks = state.chunks or [Chunk(state.source, 0, 0)]
        return state.chunks

    def all_chunks(self) -> list[Chunk]:
        """Opens every file."""
        for state in self.files.values():
            self._look_into(state, stamp(state.file.path))
            self._split(state, None)
        self.mark_copies()
        return [chunk for sample in self.samples for state in self.counted(sample) for chunk in state.chunks]

    def record(self, result: Done | Failed, ledger: Ledger) -> list[Chunk]:
        """Keep a result, and return the chunks that it has revealed."""
        state = self.files[result.chunk.source.path]
        if isinstance(result, Failed):
            state.error = state.error or result.message
            return []
        ledger.add(result)
        if state.chunks:
            return []
        state.uuid, state.entries = result.uuid, result.file_entries
        return _not_done(self._split(state, None), ledger)

    def mark_copies(self) -> None:
        """ROOT gives each file a UUID, which a copy shares. The first good one of them counts."""
        originals: dict[tuple[str, int | None], FileState] = {}
        for state in self.files.values():
            if state.chunks and not state.error:
                first = originals.setdefault((state.uuid, state.entries), state)
                self._refuse_shared(first, state.sample, state.file.path)
                state.copy_of = None if first is state else first.file.path

    def counted(self, sample: Sample) -> list[FileState]:
        states = (self.files[file.path] for file in sample.files)
        return [state for state in states if state.chunks and not state.error and not state.copy_of]
