"""Reading Delphes files at close to the cost of decompressing them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import uproot

from colourtag.analysis.arrays import Ragged
from colourtag.common import internals
from colourtag.common.errors import BadFileError, blaming
from colourtag.processors.inputs.access import PARALLEL_REQUESTS, RetryingSource, remote_options
from colourtag.processors.inputs.leaves import Collections, Leaf, Needs, grouped
from colourtag.processors.inputs.samples import is_remote

# Of uncompressed leaves. This bounds a worker's memory whatever the events hold; each batch costs 5 ms a level.
BATCH_BYTES = 96 * 2**20
BATCH_EVENTS, SKIM_BATCH_EVENTS = 2500, 1000  # most of a skim's events are clustered and measured
DAMAGED_OFFSETS = "a basket's entry offsets are damaged"


def _require_whole(path: Path) -> None:
    """A ROOT file starts with its format's version, an offset, and its own length."""
    with path.open("rb") as file:
        header, size = file.read(20), path.stat().st_size
    if len(header) < 20 or not header.startswith(b"root"):
        raise ValueError("it does not start like one" if size else "it has no bytes")
    is_large = int.from_bytes(header[4:8]) >= 1_000_000
    if size < (length := int.from_bytes(header[12 : 20 if is_large else 16])):
        raise ValueError(f"it is truncated, to {size} of {length} bytes")


class LeafReader:
    """One leaf, from its baskets. `TBranch.array` takes as long again as decompression, in copies and fresh memory."""

    def __init__(self, branch: uproot.TBranch, fetch: Callable[..., Iterable[Any]]) -> None:
        self.branch, self.fetch = branch, fetch
        self.stored = np.dtype(getattr(branch.interpretation, "content", branch.interpretation).from_dtype)
        self.first_entries = [int(entry) for entry in branch.entry_offsets]
        self.baskets: dict[int, Any] = {}
        self.per_entry = branch.member("fTotBytes") / self.stored.itemsize / max(branch.num_entries, 1)
        self.buffer = np.empty(0, self.stored.newbyteorder("="))

    def read(self, start: int, stop: int) -> Ragged:
        """The values stay valid until the next call."""
        first, width = self.first_entries, self.stored.itemsize
        wanted = range(bisect_right(first, start) - 1, bisect_left(first, stop)) if stop > start else []
        byte_ends, size = [np.zeros(1, np.int64)], 0
        if (expected := self.per_entry * (stop - start)) > len(self.buffer):
            self.buffer = np.empty(int(1.5 * expected), self.buffer.dtype)  # memory that is never written costs nothing
        fetched = self.fetch(lambda number: self.baskets.get(number) or self.branch.basket(number), wanted)
        for number, basket in zip(wanted, fetched, strict=True):
            edges = np.arange(0, len(basket.data) + 1, width) if basket.byte_offsets is None else basket.byte_offsets
            if len(edges) - 1 != first[number + 1] - first[number] or edges[0] != 0:
                raise ValueError(DAMAGED_OFFSETS)
            edges = edges[max(start - first[number], 0) : stop - first[number] + 1]
            low, high = int(edges[0]), int(edges[-1])
            if not 0 <= low <= high <= len(basket.data):
                raise ValueError(DAMAGED_OFFSETS)
            end = size + (high - low) // width
            if end > len(self.buffer):
                self.buffer = np.concatenate([self.buffer[:size], np.empty(2 * end - size, self.buffer.dtype)])
            self.buffer[size:end] = basket.data[low:high].view(self.stored)
            byte_ends.append(edges[1:] + np.int64(size * width - low))
            size = end
        if wanted:
            self.baskets = {wanted[-1]: basket}  # the next batch usually starts inside it
        offsets = np.concatenate(byte_ends) // width
        if np.any(offsets[1:] < offsets[:-1]):
            raise ValueError(DAMAGED_OFFSETS)
        return Ragged(offsets, self.buffer[:size])


class DelphesFile:
    def __init__(self, path: str, tree: str | None, needs: Needs) -> None:
        self.path, name = path, tree or needs.settings.input.tree
        self._threads = ThreadPoolExecutor(PARALLEL_REQUESTS)  # starts none until it is used
        with blaming(path, "not a readable ROOT file"), internals.fast_zlib():
            if is_remote(path):
                self._file = uproot.open({path: None}, handler=RetryingSource, **remote_options(path))
            else:
                _require_whole(Path(path))
                # Not memory-mapped, where a file that shrinks would kill the process.
                self._file = uproot.open(Path(path), handler=uproot.MultithreadedFileSource, use_threads=False)
            try:
                self._open_tree(name, needs)
            except BaseException:
                self.close()
                raise

    def _open_tree(self, name: str, needs: Needs) -> None:
        if name not in self._file:
            trees = self._file.keys(filter_classname="TTree", cycle=False)
            hint = (
                f"it has '{trees[0]}': set `tree` under [input]" if trees else "the job that wrote it may have crashed"
            )
            raise BadFileError(f"{self.path}: no tree '{name}'; {hint}")
        tree = self._file[name]
        self.uuid, self.entries = str(self._file.file.uuid), int(tree.num_entries)
        # Older cards write a second branch under one name. The generator's record is the one that has a Status.
        collections = sorted(tree.branches, key=lambda top: any(b.name.endswith(".Status") for b in top.branches))
        by_name = {top.name: {b.name: b for b in top.branches} for top in collections}
        top_level = {top.name: top for top in tree.branches}
        branches = needs.locate(lambda top, leaf: (by_name.get(top) or top_level).get(f"{top}.{leaf}"), self.path)
        fetch = self._threads.map if is_remote(self.path) else map
        self._readers = {leaf: LeafReader(branch, fetch) for leaf, branch in branches.items()}
        per_event = sum(branch.member("fTotBytes") for branch in branches.values()) / max(self.entries, 1)
        most = SKIM_BATCH_EVENTS if Leaf("skim", "ID") in branches else BATCH_EVENTS
        self._batch = int(np.clip(BATCH_BYTES // max(per_event, 1), 1, most))

    def read(self, start: int, stop: int) -> Collections:
        """The arrays stay valid until the next call."""
        arrays = {}
        for leaf, reader in self._readers.items():
            with (
                blaming(self.path, f"cannot read {reader.branch.name} in entries {start} to {stop}"),
                internals.fast_zlib(),
            ):
                arrays[leaf] = reader.read(start, stop)
        return grouped(arrays, self.path)

    def batches(self, start: int, stop: int) -> Iterator[tuple[int, Collections]]:
        """The first entry and the events of each batch. An empty range gives one empty batch."""
        edges = np.linspace(start, stop, max(-(-(stop - start) // self._batch), 1) + 1).astype(int).tolist()
        for first, last in pairwise(edges):
            yield first, self.read(first, last)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._file.close()


class FileRange(NamedTuple):
    """Events that are still in their file. To the processor they are what Coffea's NanoEvents are.

    NanoEvents would open the file again for each chunk, and hold all of the chunk in memory.
    """

    file: DelphesFile
    metadata: dict[str, Any]

    def batches(self) -> Iterator[tuple[int, Collections]]:
        return self.file.batches(self.metadata["entrystart"], self.metadata["entrystop"])
