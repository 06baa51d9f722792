"""The `events` that users' functions get. A field is computed when it is first read, for the events that are left."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from colourtag.analysis import lazy_arrays, user_functions
from colourtag.analysis.arrays import Column, Ragged, take
from colourtag.analysis.definition import Observable
from colourtag.analysis.lazy_arrays import JETS, ColumnType, Layout, Types
from colourtag.analysis.objects.event_objects import OBJECT_TYPES, EventObjects
from colourtag.analysis.objects.events import Events
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.selection.jet_columns import CONSTITUENT_TYPES, JetColumns

IDENTITY_TYPES = {"weight": ColumnType(), "event_id": ColumnType("int64")}


def event_types(analysis: ResolvedAnalysis, events: Events, jet_types: Types) -> dict[str, ColumnType]:
    """The type of every path that the events of an analysis have."""
    types = {f"{JETS}.{name}": of for name, of in jet_types.items() if name not in CONSTITUENT_TYPES}
    types |= OBJECT_TYPES | IDENTITY_TYPES
    types |= {name: lazy_arrays.type_of(leaf) for name, leaf in events.leaves.items()}
    types |= {item.name: ColumnType(np.dtype(item.dtype).name) for item in analysis.event_observables}
    return types


class _Known(NamedTuple):
    entries: np.ndarray  # the events that were left when it was computed
    column: Column


class EventFields:
    """The events of a batch that are left, and those of their fields that have been computed so far.

    Args:
        objects: Makes the leptons, the small jets and so on.
        analysis: Gives the event observables.
        layout: The fields that users' functions see. It may be None for an analysis with no function of events.
        metadata: Gives the sample's.
    """

    def __init__(
        self,
        objects: EventObjects,
        analysis: ResolvedAnalysis,
        layout: Layout | None,
        metadata: Callable[[], Mapping[str, Any]],
    ) -> None:
        self.objects = objects
        self.layout = layout
        self.metadata = metadata
        self.observables = {observable.name: observable for observable in analysis.event_observables}
        self.entries = np.arange(len(objects.events.weights))  # positions in the batch
        self.jets: JetColumns | None = None  # once they have been found
        self._known: dict[str, _Known] = {}
        self._in_progress: list[Observable] = []

    def __len__(self) -> int:
        return len(self.entries)

    def _narrowed(self, entries: np.ndarray, jets: JetColumns | None) -> "EventFields":
        narrowed = copy.copy(self)
        vars(narrowed).pop("array", None)
        narrowed.entries = entries
        narrowed.jets = jets
        return narrowed

    def where(self, keep: np.ndarray) -> "EventFields":
        """The events for which `keep` is true."""
        if keep.all():
            return self
        jets = None if self.jets is None else self.jets.where(keep[self.event_of_jet()])
        return self._narrowed(self.entries[keep], jets)

    def with_jets(self, jets: JetColumns) -> "EventFields":
        """The events that have one of these jets."""
        return self._narrowed(np.unique(jets.jets.entry), jets)

    def event_of_jet(self) -> np.ndarray:
        """For each jet, its event's position among those that are left."""
        assert self.jets is not None
        return np.searchsorted(self.entries, self.jets.jets.entry)

    @cached_property
    def array(self) -> ak.Array:
        """The events as users' functions get them."""
        assert self.layout
        return self.layout.array(len(self), self.column, self.metadata)

    def column(self, path: str) -> Column:
        """The values of one field, such as "leptons.pt"."""
        collection, _, name = path.partition(".")
        if collection == JETS:
            return self._of_jets(name)
        if path not in self._known:
            for computed_path, column in self._computed(path).items():
                self._known[computed_path] = _Known(self.entries, column)
        entries, column = self._known[path]
        if len(entries) == len(self):
            return column
        return take(column, np.searchsorted(entries, self.entries))

    def _of_jets(self, name: str) -> Column:
        if self.jets is None:
            raise RuntimeError(
                "it reads `jets` only at times. Read them at its start, so that they are found before it"
            )
        if name:
            return self.jets.column(name)
        offsets = np.searchsorted(self.event_of_jet(), np.arange(len(self) + 1))
        return Ragged(offsets, np.arange(len(self.jets)))

    def _computed(self, path: str) -> Mapping[str, Column]:
        events = self.objects.events
        if path in self.observables:
            return {path: self._own(self.observables[path])}
        if path in events.leaves:
            return {path: events.leaves[path].take(self.entries)}
        if path == "weight":
            return {path: events.weights[self.entries]}
        if path == "event_id":
            return {path: events.ids(self.entries)}
        return self.objects.columns(path, self.entries, self.column)

    def _own(self, observable: Observable) -> np.ndarray:
        if not len(self):
            return np.empty(0, observable.dtype)
        with user_functions.in_progress(observable, self._in_progress):
            return user_functions.numbers(observable, "function", self.array).astype(observable.dtype)
