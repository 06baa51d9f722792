"""Finding the leaves that the analysis needs, in a file or in an awkward array."""

from collections.abc import Callable, Iterable
from typing import Any

import awkward as ak
import numpy as np

from colourtag.analysis.arrays import Ragged, offsets_from
from colourtag.analysis.events import Events, Leaf
from colourtag.analysis.settings import Input
from colourtag.common.errors import BadFileError

EFLOW = ("tracks", "photons", "neutral_hadrons")


class MissingBranchError(BadFileError):
    """The events lack something that these settings need."""


def locate(leaves: Iterable[Leaf], names: Input, find: Callable[[str, str], Any], source: str) -> dict[Leaf, Any]:
    """What `find(collection, leaf)` gives for each leaf that exists."""
    found = {}
    for leaf in leaves:
        collection = getattr(names, leaf.collection)
        if (branch := find(collection, leaf.name)) is not None:
            found[leaf] = branch
        elif leaf.required:
            advice = f"If the collection has another name, set `{leaf.collection}` under [input]."
            if leaf.collection in EFLOW and find(names.towers, "ET") is not None:
                advice += f' To build jets from {names.towers} alone, set `constituents = "towers"` under [reco].'
            elif leaf.collection in EFLOW:
                advice += " Truth level (--level truth) does not need it."
            raise MissingBranchError(f"{source}: no branch {collection}.{leaf.name}. {advice}")
    return found


def grouped(leaves: dict[Leaf, Ragged], source: str) -> Events:
    """The kernels trust that a collection's leaves line up, so that is checked here."""
    events: Events = {}
    for leaf, array in leaves.items():
        collection = events.setdefault(leaf.collection, {})
        if not np.array_equal(array.offsets, next(iter(collection.values()), array).offsets):
            raise BadFileError(
                f"{source}: the {leaf.collection} have another number of {leaf.name} than of other leaves"
            )
        collection[leaf.name] = array
    offsets, weights = events["event"]["Weight"]
    if np.any(np.diff(offsets) != 1) or not np.isfinite(weights).all():
        raise BadFileError(f"{source}: an event's weight is missing or not finite")
    return events


def field_of(events: Any, collection: str, leaf: str) -> Any:
    """A leaf of events as Coffea's DelphesSchema or BaseSchema, or uproot, lay them out. None if there is none."""
    for name in (f"{collection}.{leaf}", f"{collection}/{collection}.{leaf}"):
        if name in events.fields:
            return events[name]
    for name in (leaf, f"{collection}.{leaf}") if collection in events.fields else ():
        if name in events[collection].fields:
            return events[collection][name]
    return None


def from_awkward(events: ak.Array, leaves: Iterable[Leaf], names: Input, source: str) -> Events:
    def ragged(field: ak.Array) -> Ragged:
        field = ak.materialize(field)
        if field.ndim == 1:  # DelphesSchema unwraps the collections that have one row an event
            return Ragged(np.arange(len(field) + 1), ak.to_numpy(field, allow_missing=False))
        counts = ak.to_numpy(ak.num(field, axis=1), allow_missing=False)
        return Ragged(offsets_from(counts), ak.to_numpy(ak.flatten(field), allow_missing=False))

    fields = locate(leaves, names, lambda collection, leaf: field_of(events, collection, leaf), source)
    return grouped({leaf: ragged(field) for leaf, field in fields.items()}, source)
