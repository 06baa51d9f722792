"""What an analysis's functions read. That is found once, by calling them on arrays with no events."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from colourtag.analysis import user_functions
from colourtag.analysis.arrays import Column, Ragged
from colourtag.analysis.definition import Observable, Part
from colourtag.analysis.lazy_arrays import JETS, Layout
from colourtag.analysis.observables.b_tagging import RATE_COLUMNS
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.common.errors import ColourtagError

RATE_PATHS = {f"{JETS}.{name}" for name in RATE_COLUMNS}


class Reads(NamedTuple):
    """What one function read, itself and through the observables that it used."""

    paths: frozenset[str]  # and "metadata"
    is_complete: bool  # false if it failed on the empty array, so that it may read more


class Dependencies(NamedTuple):
    """What follows for the order of the work."""

    early_cuts: int = 0  # how many of the first cuts need no jets, and so spare the clustering
    paths: frozenset[str] = frozenset()  # all that any function is known to read
    on_rates: frozenset[tuple[str, str]] = frozenset()  # the kind and name of each part that may read RATE_PATHS


class _Tracer:
    def __init__(self, analysis: ResolvedAnalysis, event_layout: Layout | None, jet_layout: Layout) -> None:
        self.observables: dict[str, Observable] = {item.name: item for item in analysis.event_observables}
        self.observables |= {f"{JETS}.{item.name}": item for item in analysis.observables}
        self.parts_of_jets = (*analysis.observables, *analysis.taggers)
        self.no_events = self._empty(event_layout, "") if event_layout else None
        self.no_jets = self._empty(jet_layout, f"{JETS}.")
        self._paths: set[str] = set()  # that the function in hand has read
        self._reads: dict[tuple[int, str], Reads] = {}

    def _empty(self, layout: Layout, prefix: str) -> ak.Array:
        """An array that notes each path that is read, under the name that the path has in the events."""

        def read(path: str) -> Column:
            self._paths.add(prefix + path)
            is_list = path == JETS or layout.types[path].is_list
            return Ragged(np.zeros(1, np.int64), np.empty(0)) if is_list else np.empty(0)

        def metadata() -> Mapping[str, Any]:
            self._paths.add("metadata")
            return {"dataset": ""}

        return layout.array(0, read, metadata, remember=False)

    def reads(self, part: Part, role: str) -> Reads:
        key = (id(part), role)
        if key not in self._reads:
            self._reads[key] = Reads(frozenset(), is_complete=False)  # for an observable that reads itself
            self._reads[key] = self._trace(part, role)
        return self._reads[key]

    def _trace(self, part: Part, role: str) -> Reads:
        takes_jets = any(part is other for other in self.parts_of_jets)
        paths = self._paths = set()
        is_complete = True
        try:
            with warnings.catch_warnings(action="ignore"):
                result = user_functions.call(part, role, self.no_jets if takes_jets else self.no_events)
                np.asarray(result)  # a field that is returned as it is has not been read yet
        except user_functions.MissingFieldError:
            raise
        except (ColourtagError, TypeError, ValueError):
            is_complete = False

        for path in paths & self.observables.keys():
            through_it = self.reads(self.observables[path], "function")
            paths |= through_it.paths
            is_complete &= through_it.is_complete
        return Reads(frozenset(paths), is_complete and bool(paths))


def _needs_no_jets(reads: Reads) -> bool:
    """What a function reads may depend on the metadata, so one that reads those is given the jets too."""
    collections = {path.partition(".")[0] for path in reads.paths}
    return reads.is_complete and not collections & {JETS, "metadata"}


def dependencies(analysis: ResolvedAnalysis, event_layout: Layout | None, jet_layout: Layout) -> Dependencies:
    """Trace all functions of events and of jets. A misspelt field is refused here, before any event is read."""
    tracer = _Tracer(analysis, event_layout, jet_layout)
    paths: set[str] = set()
    on_rates = set()
    for part in (*analysis.event_parts, *analysis.observables, *analysis.taggers):
        for role in part.functions().keys() - {"score"}:
            reads = tracer.reads(part, role)
            paths |= reads.paths
            if reads.paths & {*RATE_PATHS, "metadata"} or not reads.is_complete:
                on_rates.add((part.kind, part.name))
            if role == "channel" and any(path.partition(".")[0] == JETS for path in reads.paths):
                raise user_functions.fault(part, role, "it cannot read `jets`; do that in the region's own function")

    early_cuts = 0
    for cut in analysis.cuts:
        if not _needs_no_jets(tracer.reads(cut, "function")):
            break
        early_cuts += 1
    return Dependencies(early_cuts, frozenset(paths), frozenset(on_rates))
