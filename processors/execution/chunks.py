"""A chunk: the unit of work that a worker does, and that a resumed run keeps."""

import threading
import time
from typing import Any, NamedTuple

from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import BadFileError
from colourtag.models import tables
from colourtag.processors.inputs.access import Stamp, stamp
from colourtag.processors.inputs.energies import collision_energy_tev
from colourtag.processors.inputs.root_files import DelphesFile, FileRange
from colourtag.processors.inputs.samples import is_remote
from colourtag.processors.processor import JetProcessor


class Source(NamedTuple):
    """One state of one input file."""

    path: str
    tree: str
    stamp: Stamp


class Chunk(NamedTuple):
    source: Source
    start: int
    stop: int


class Done(NamedTuple):
    chunk: Chunk  # cut off at the file's end
    uuid: str
    file_entries: int
    output: dict[str, Any]  # the processor's, without the tables
    tables: dict[str, bytes]  # by "VARIATION/LEVEL"


class Failed(NamedTuple):
    chunk: Chunk
    message: str


class Worker:
    """Does chunks, keeping the last file open: opening a stock file costs as much as a thousand events."""

    def __init__(self, processor: JetProcessor) -> None:
        self.processor = processor
        self._open: dict[int, tuple[Source, DelphesFile]] = {}  # by thread

    def __reduce__(self) -> tuple[type["Worker"], tuple[JetProcessor]]:
        """A copy that is sent to another process opens its own files."""
        return Worker, (self.processor,)

    def file(self, source: Source) -> DelphesFile:
        thread = threading.get_ident()
        if thread not in self._open or self._open[thread][0] != source:
            self.close()
            self._open[thread] = source, DelphesFile(source.path, source.tree)
        return self._open[thread][1]

    def close(self) -> None:
        if held := self._open.pop(threading.get_ident(), None):
            held[1].close()

    def __call__(self, chunk: Chunk) -> Done | Failed:
        began, path = time.thread_time(), chunk.source.path
        try:
            file = self.file(chunk.source)
            chunk = chunk._replace(stop=min(chunk.stop, file.entries))
            energy_tev = collision_energy_tev(file.batch(0, min(file.entries, 1)), self.processor.needs)
            events = FileRange(file, {"filename": path, "entrystart": chunk.start, "entrystop": chunk.stop})
            (output,) = self.processor.process(events).values()
            if not is_remote(path) and stamp(path) != chunk.source.stamp:
                raise BadFileError(f"{path}: changed while it was being read")
        except BadFileError as error:
            self.close()
            return Failed(chunk, str(error))
        jets = {
            f"{variation}/{level}": tables.serialised(table)
            for variation, found in {NOMINAL: output, **output.get("variations", {})}.items()
            for level, (table,) in found.pop("jets", {}).items()
        }
        extras = {"cpu_seconds": time.thread_time() - began, "energies_tev": [energy_tev]}
        return Done(chunk, file.uuid, file.entries, output | extras, jets)
