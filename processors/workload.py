"""What a run works on: its files, their chunks, and what a chunk gives. Executors and storage share these records."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from colourtag.common.errors import BadFileError
from colourtag.processors.accumulation import Output
from colourtag.processors.inputs.access import PARALLEL_REQUESTS, Stamp, stamp
from colourtag.processors.inputs.samples import InputFile, Sample
from colourtag.processors.processor import JetProcessor


class Source(NamedTuple):
    """One state of one input file."""

    path: str
    tree: str
    stamp: Stamp
    metadata: str  # its sample's name and metadata, as JSON
    is_data: bool


class Chunk(NamedTuple):
    """The unit of work that a worker does, and that a resumed run keeps."""

    source: Source
    start: int
    stop: int


class Done(NamedTuple):
    chunk: Chunk  # cut off at the file's end
    uuid: str
    file_entries: int
    output: Output  # the processor's, without the tables
    tables: dict[str, bytes]  # by "VARIATION/LEVEL"
    read_metadata: bool  # if so, the result holds only for this sample's metadata


class Failed(NamedTuple):
    chunk: Chunk
    message: str
    is_unsuitable: bool  # the file is whole, but lacks something that the analysis needs


@dataclass
class FileState:
    """What is known of an input file so far."""

    sample: Sample
    file: InputFile
    source: Source | None = None
    entries: int | None = None
    chunks: list[Chunk] = field(default_factory=list)
    error: str | None = None
    copy_of: str | None = None


class Workload:
    """The files of some `samples`, for a `processor`. Of each sample at most `limit_events` are read."""

    def __init__(self, samples: Sequence[Sample], processor: JetProcessor, limit_events: int | None = None) -> None:
        self.samples = samples
        self.processor = processor
        self.limit_events = limit_events
        # Each variation adds its own tables to a chunk, which a worker must hold at once.
        self.chunk_size = -(-processor.settings.input.chunk_size // len(processor.shifts))
        self.files = [FileState(sample, file) for sample in samples for file in sample.files]
        self._metadata = {sample.name: sample.metadata_as_json() for sample in samples}

    def identified(self, state: FileState) -> FileState:
        """The same state, with its `source` or its `error`."""
        if state.source or state.error:
            return state
        tree = state.file.tree or self.processor.settings.input.tree
        try:
            metadata = self._metadata[state.sample.name]
            is_data = state.sample.metadata.role == "data"
            state.source = Source(state.file.path, tree, stamp(state.file.path), metadata, is_data)
        except BadFileError as error:
            state.error = str(error)
        return state

    def contents(self) -> set[str]:
        """The stamps of all files, whatever their paths."""
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as threads:
            return {state.source.stamp.content for state in threads.map(self.identified, self.files) if state.source}

    def counted(self, sample: str) -> list[FileState]:
        """The files of a sample whose events count."""
        return [state for state in self.files if state.sample.name == sample and state.chunks]

    def chunks_of(self, sample: str) -> list[Chunk]:
        return [chunk for state in self.counted(sample) for chunk in state.chunks]
