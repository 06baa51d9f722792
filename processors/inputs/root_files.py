"""Reading Delphes files at close to the cost of decompressing them."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import uproot

from colourtag.analysis.arrays import Ragged
from colourtag.common import internals
from colourtag.common.errors import BadFileError, UnsuitableError, blaming
from colourtag.processors.inputs import trees
from colourtag.processors.inputs.access import PARALLEL_REQUESTS, RetryingSource, remote_options
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.leaves import LackError, Needs, is_from_delphes, not_from_delphes
from colourtag.processors.inputs.samples import ChunkMetadata, is_remote

# Of uncompressed leaves. This bounds a worker's memory whatever the events hold; each batch costs 5 ms a level.
BATCH_BYTES = 96 * 2**20
BATCH_EVENTS = 2500
SKIM_BATCH_EVENTS = 1000  # most of a skim's events are clustered and measured


def _require_whole(path: Path) -> None:
    """A ROOT file starts with its format's version, an offset, and its own length."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(20)
    if len(header) < 20 or not header.startswith(b"root"):
        raise ValueError("it does not start like one" if size else "it has no bytes")
    is_large = int.from_bytes(header[4:8]) >= 1_000_000
    length = int.from_bytes(header[12 : 20 if is_large else 16])
    if size < length:
        raise ValueError(f"it is truncated, to {size} of {length} bytes")


class DelphesFile:
    """An open file of Delphes events.

    Args:
        path: A path or a URL.
        tree: The name of the TTree or RNTuple in it.
    """

    def __init__(self, path: str, tree: str) -> None:
        self.path = path
        self._threads = ThreadPoolExecutor(PARALLEL_REQUESTS)  # starts none until it is used
        self._readers: dict[tuple[str, str], trees.Reader] = {}
        with blaming(path, "not a readable ROOT file"), internals.fast_zlib():
            if is_remote(path):
                self._file = uproot.open({path: None}, handler=RetryingSource, **remote_options(path))
            else:
                _require_whole(Path(path))
                # Not memory-mapped, where a file that shrinks would kill the process.
                self._file = uproot.open(Path(path), handler=uproot.MultithreadedFileSource, use_threads=False)
            try:
                if tree not in self._file:
                    raise self._lacks_tree(tree)
                self._tree = self._file[tree]
                self.catalogue = trees.leaf_catalogue(self._tree)
                self.uuid = str(self._file.file.uuid)
                self.entries = int(self._tree.num_entries)
            except BaseException:
                self.close()
                raise

    def _lacks_tree(self, tree: str) -> BadFileError:
        others = self._file.keys(filter_classname=trees.TREE_CLASSES, cycle=False)
        if not others:
            return BadFileError(f"{self.path}: no tree '{tree}'; the job that wrote it may have crashed")
        for other in others:
            if is_from_delphes(trees.leaf_catalogue(self._file[other])):
                return BadFileError(f"{self.path}: no tree '{tree}'; it has '{other}': set `tree` under [input]")
        return not_from_delphes(self.path)

    def _reader(self, collection: str, leaf: str) -> trees.Reader:
        if (collection, leaf) not in self._readers:
            fetch = self._threads.map if is_remote(self.path) else map
            try:
                self._readers[collection, leaf] = trees.reader_of(self._tree, self.catalogue[collection][leaf], fetch)
            except (AttributeError, TypeError):
                cause = "holds ROOT objects or references, and only leaves of numbers can be read"
                raise UnsuitableError(f"{self.path}: {collection}.{leaf} {cause}") from None
        return self._readers[collection, leaf]

    def batch(self, start: int, stop: int) -> Batch:
        """The events from `start` to `stop`. Their arrays stay valid until another batch is read."""

        def read(collection: str, leaf: str) -> Ragged:
            reader = self._reader(collection, leaf)
            doing = f"cannot read {collection}.{leaf} in entries {start} to {stop}"
            with blaming(self.path, doing), internals.fast_zlib():
                return reader.read(start, stop)

        return Batch(self.path, self.catalogue, read, start)

    def batches(self, start: int, stop: int, needs: Needs) -> Iterator[Batch]:
        """The events from `start` to `stop`, in batches that fit in memory. An empty range gives one empty batch."""
        count = max(math.ceil((stop - start) / self._batch_size(needs)), 1)
        edges = np.linspace(start, stop, count + 1).astype(int).tolist()
        for first, last in pairwise(edges):
            yield self.batch(first, last)

    def _batch_size(self, needs: Needs) -> int:
        bytes_per_event = 1.0
        with suppress(LackError):  # that is reported, with advice, when the batch is read
            for collection, leaves in needs.all_leaves(self.catalogue, with_optional=False).items():
                bytes_per_event += sum(self._reader(collection, leaf).bytes_per_event for leaf in leaves)
        most = SKIM_BATCH_EVENTS if needs.collection_name("skim") in self.catalogue else BATCH_EVENTS
        return int(np.clip(BATCH_BYTES // bytes_per_event, 1, most))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._file.close()


class FileRange(NamedTuple):
    """Events that are still in their file. To the processor they are what Coffea's NanoEvents are.

    NanoEvents would open the file again for each chunk, and hold all of the chunk in memory.
    """

    file: DelphesFile
    metadata: ChunkMetadata

    def batches(self, needs: Needs) -> Iterator[Batch]:
        return self.file.batches(self.metadata.entrystart, self.metadata.entrystop, needs)
