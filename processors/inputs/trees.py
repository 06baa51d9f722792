"""The two ways in which ROOT stores events, TTree and RNTuple, behind one interface."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

from colourtag.analysis.arrays import Ragged
from colourtag.processors.inputs.arrays import as_ragged, split_name

DAMAGED_OFFSETS = "a basket's entry offsets are damaged"
TREE_CLASSES = ("TTree", "ROOT::RNTuple")
Map = Callable[..., Iterable[Any]]  # `map`, or one that works in threads


class BasketReader:
    """One leaf of a TTree, from its baskets, which are the compressed blocks that ROOT writes.

    `TBranch.array` takes as long again as decompression, in copies and fresh memory.
    """

    def __init__(self, branch: uproot.TBranch, fetch: Map) -> None:
        self.branch = branch
        self.fetch = fetch
        interpretation = getattr(branch.interpretation, "content", branch.interpretation)
        self.stored_type = np.dtype(interpretation.from_dtype).base
        self.first_entries = [int(entry) for entry in branch.entry_offsets]
        self.bytes_per_event = branch.member("fTotBytes") / max(branch.num_entries, 1)
        self.last_basket: dict[int, Any] = {}
        self.buffer = np.empty(0, self.stored_type.newbyteorder("="))

    def read(self, start: int, stop: int) -> Ragged:
        """The entries from `start` to `stop`. The values stay valid until the next call."""
        first = self.first_entries
        width = self.stored_type.itemsize
        expected_values = self.bytes_per_event / width * (stop - start)
        if expected_values > len(self.buffer):
            # Memory that is never written costs nothing.
            self.buffer = np.empty(int(1.5 * expected_values), self.buffer.dtype)

        numbers = range(bisect_right(first, start) - 1, bisect_left(first, stop)) if stop > start else []
        baskets = self.fetch(lambda number: self.last_basket.get(number) or self.branch.basket(number), numbers)
        byte_ends = [np.zeros(1, np.int64)]
        size = 0
        for number, basket in zip(numbers, baskets, strict=True):
            edges = self._entry_edges(basket, number)[max(start - first[number], 0) : stop - first[number] + 1]
            low, high = int(edges[0]), int(edges[-1])
            if not 0 <= low <= high <= len(basket.data):
                raise ValueError(DAMAGED_OFFSETS)
            end = size + (high - low) // width
            if end > len(self.buffer):
                self.buffer = np.concatenate([self.buffer[:size], np.empty(2 * end - size, self.buffer.dtype)])
            self.buffer[size:end] = basket.data[low:high].view(self.stored_type)
            byte_ends.append(edges[1:] + np.int64(size * width - low))
            size = end
        if numbers:
            self.last_basket = {numbers[-1]: basket}  # the next batch usually starts inside it

        offsets = np.concatenate(byte_ends) // width
        if np.any(offsets[1:] < offsets[:-1]):
            raise ValueError(DAMAGED_OFFSETS)
        return Ragged(offsets, self.buffer[:size])

    def _entry_edges(self, basket: Any, number: int) -> np.ndarray:
        """The byte at which each entry of a basket starts, and the end of the last."""
        edges = basket.byte_offsets
        if edges is None:
            edges = np.arange(0, len(basket.data) + 1, self.stored_type.itemsize)
        entries = self.first_entries[number + 1] - self.first_entries[number]
        if len(edges) - 1 != entries or edges[0] != 0:
            raise ValueError(DAMAGED_OFFSETS)
        return edges


class ClusterReader:
    """One leaf of an RNTuple. uproot decompresses whole clusters of entries, so the last one read is kept."""

    bytes_per_event = 2000.0  # a generous guess, since an RNTuple does not say

    def __init__(self, ntuple: Any, key: str) -> None:
        self.ntuple = ntuple
        self.key = key
        self.edges = [*(cluster.num_first_entry for cluster in ntuple.cluster_summaries), ntuple.num_entries]
        self.held = (0, 0, self._entries(0, 0))

    def _entries(self, start: int, stop: int) -> Ragged:
        field = self.ntuple.arrays(filter_name=[self.key], entry_start=start, entry_stop=stop)
        while ak.fields(field):  # a nested field comes inside its collection
            field = field[ak.fields(field)[0]]
        return as_ragged(field)

    def read(self, start: int, stop: int) -> Ragged:
        """The entries from `start` to `stop`."""
        first, last, _ = self.held
        if start < first or stop > last:
            last = self.edges[bisect_left(self.edges, stop)]
            self.held = (start, last, self._entries(start, last))
        first, _, entries = self.held
        return entries.take(np.arange(start - first, stop - first))


class Element(NamedTuple):
    """One place of a leaf that has several numbers for each object, as `Jet.Tau[5]` has."""

    branch: uproot.TBranch
    position: int
    size: int


class ElementReader:
    def __init__(self, element: Element, fetch: Map) -> None:
        self.element = element
        self.whole = BasketReader(element.branch, fetch)
        self.bytes_per_event = self.whole.bytes_per_event

    def read(self, start: int, stop: int) -> Ragged:
        offsets, values = self.whole.read(start, stop)
        return Ragged(offsets // self.element.size, values[self.element.position :: self.element.size].copy())


Reader = BasketReader | ClusterReader | ElementReader


def _leaves_of(branch: uproot.TBranch) -> dict[str, Any]:
    """By name. `Tau[5]` gives the five leaves `Tau_0` to `Tau_4`."""
    leaf = split_name(branch.name)[1]
    name, has_size, size = leaf.removesuffix("]").partition("[")
    if not (has_size and size.isdigit()):
        return {leaf: branch}
    return {f"{name}_{position}": Element(branch, position, int(size)) for position in range(int(size))}


def leaf_catalogue(tree: Any) -> dict[str, dict[str, Any]]:
    """For each collection and leaf of a TTree or an RNTuple, what `reader_of` needs to find it."""
    catalogue: dict[str, dict[str, Any]] = {}
    if not isinstance(tree, uproot.TTree):
        for key in tree.keys():  # noqa: SIM118 (iterating gives the fields, not their names)
            collection, leaf = split_name(key)
            catalogue.setdefault(collection, {})[leaf] = key
        return catalogue

    for top in tree.branches:
        if not top.branches:
            catalogue.setdefault(split_name(top.name)[0], {}).update(_leaves_of(top))
        # Older cards write a second branch under one name. The generator's record is the one that has a Status.
        elif "Status" not in catalogue.get(top.name, ()):
            catalogue[top.name] = {name: leaf for branch in top.branches for name, leaf in _leaves_of(branch).items()}
    return catalogue


def reader_of(tree: Any, entry: Any, fetch: Map) -> Reader:
    """`entry` is from the tree's `leaf_catalogue`. `fetch` maps a function over the numbers of some baskets."""
    if isinstance(entry, Element):
        return ElementReader(entry, fetch)
    return BasketReader(entry, fetch) if isinstance(tree, uproot.TTree) else ClusterReader(tree, entry)
