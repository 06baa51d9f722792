"""Doing a chunk, in this process or on a worker."""

import json
import threading
import time

from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import BadFileError, UnsuitableError
from colourtag.models import tables
from colourtag.processors.inputs.access import stamp
from colourtag.processors.inputs.energies import collision_energy_tev
from colourtag.processors.inputs.root_files import DelphesFile, FileRange
from colourtag.processors.inputs.samples import ChunkMetadata, is_remote
from colourtag.processors.processor import JetProcessor
from colourtag.processors.workload import Chunk, Done, Failed, Source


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
        try:
            return self._done(chunk)
        except BadFileError as error:
            self.close()
            return Failed(chunk, str(error), isinstance(error, UnsuitableError))

    def _done(self, chunk: Chunk) -> Done:
        began = time.thread_time()
        source = chunk.source
        file = self.file(source)
        chunk = chunk._replace(stop=min(chunk.stop, file.entries))
        energy_tev = collision_energy_tev(file.batch(0, min(file.entries, 1)), self.processor.needs)

        place = {"filename": source.path, "entrystart": chunk.start, "entrystop": chunk.stop}
        metadata = ChunkMetadata(json.loads(source.metadata) | place)
        (output,) = self.processor.process(FileRange(file, metadata)).values()
        if not is_remote(source.path) and stamp(source.path) != source.stamp:
            raise BadFileError(f"{source.path}: changed while it was being read")

        jets = {}
        for variation, of_variation in {NOMINAL: output, **output.get("variations", {})}.items():
            for level, (table,) in of_variation.pop("jets", {}).items():
                jets[f"{variation}/{level}"] = tables.serialised(table)
        output["energies_tev"] = [energy_tev]
        output["cpu_seconds"] = time.thread_time() - began
        return Done(chunk, file.uuid, file.entries, output, jets, metadata.was_read)
