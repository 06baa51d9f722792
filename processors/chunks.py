"""A chunk: the unit of work that a worker does, and that a resumed run keeps."""

import threading
import time
from typing import Any, NamedTuple

from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.models import tables
from colourtag.processors.delphes import DelphesFile, stamp
from colourtag.processors.inputs.samples import is_remote
from colourtag.processors.processor import JetProcessor


class Source(NamedTuple):
    """One state of one input file."""

    path: str
    tree: str
    stamp: str


class Chunk(NamedTuple):
    source: Source
    start: int
    stop: int

    def killed_its_workers(self) -> ColourtagError:
        return ColourtagError(f"{self.source.path}: every worker that read it died; they may lack memory")


class Done(NamedTuple):
    chunk: Chunk  # cut off at the file's end
    uuid: str
    file_entries: int
    counts: dict[str, Any]
    tables: dict[str, bytes]  # by "VARIATION/LEVEL"; those without rows are left out


class Failed(NamedTuple):
    chunk: Chunk
    message: str


class Worker:
    """Does chunks, keeping the last file open: opening a stock file costs as much as a thousand events."""

    def __init__(self, processor: JetProcessor) -> None:
        self.processor = processor
        self._open: dict[int, tuple[Source, DelphesFile]] = {}  # by thread

    def file(self, source: Source) -> DelphesFile:
        thread = threading.get_ident()
        if thread not in self._open or self._open[thread][0] != source:
            self.close()
            file = DelphesFile(source.path, source.tree, self.processor.leaves, self.processor.settings.input)
            self._open[thread] = source, file
        return self._open[thread][1]

    def close(self) -> None:
        if held := self._open.pop(threading.get_ident(), None):
            held[1].close()

    def __call__(self, chunk: Chunk) -> Done | Failed:
        began, path = time.thread_time(), chunk.source.path
        try:
            file = self.file(chunk.source)
            chunk = chunk._replace(stop=min(chunk.stop, file.entries))
            if chunk.start > chunk.stop:
                raise BadFileError(f"{path}: has {file.entries} events, fewer than the samples file's steps ask for")
            counts, jets = self.processor.analyse(file.batches(chunk.start, chunk.stop), path)
            if not is_remote(path) and stamp(path) != chunk.source.stamp:
                raise BadFileError(f"{path}: changed while it was being read")
        except BadFileError as error:
            self.close()
            return Failed(chunk, str(error))
        written = {"/".join(key): tables.serialised(table) for key, table in jets.items() if len(table)}
        return Done(chunk, file.uuid, file.entries, counts | {"cpu_seconds": time.thread_time() - began}, written)
