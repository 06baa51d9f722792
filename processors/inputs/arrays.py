"""Leaves from awkward arrays, as Coffea's DelphesSchema or BaseSchema, or uproot, lay them out."""

import itertools
from typing import Any

import awkward as ak
import numpy as np

from colourtag.analysis.arrays import Ragged, offsets_from
from colourtag.common import internals
from colourtag.common.errors import ColourtagError
from colourtag.processors.inputs.leaves import Collections, Leaf, Needs, grouped

# DelphesSchema offers these leaves under several names, and a user may have changed any one of them.
ALIASES = {"PT": ("pt",), "ET": ("PT", "pt"), "Eta": ("eta",), "Phi": ("phi",), "Mass": ("mass",)}


def fields_of(events: Any, needs: Needs, source: str) -> dict[Leaf, list[Any]]:
    """Each needed leaf, under all its names."""

    def find(collection: str, leaf: str) -> list[Any] | None:
        for name in (f"{collection}.{leaf}", f"{collection}/{collection}.{leaf}"):
            if name in known:
                return [events[name]]
        if collection in known and collection not in collections:
            collections[collection] = events[collection]
        present = collections[collection].fields if collection in known else []
        names = [name for name in (leaf, f"{collection}.{leaf}") if name in present]
        names += [name for name in ALIASES.get(leaf, ()) if names and name in present]
        return [collections[collection][name] for name in names] or None

    known, collections = set(events.fields), dict[str, Any]()
    return needs.locate(find, source)


def _ragged(field: ak.Array) -> Ragged:
    field = ak.materialize(field)
    if field.ndim == 1:  # DelphesSchema unwraps the collections that have one row an event
        return Ragged(np.arange(len(field) + 1), ak.to_numpy(field, allow_missing=False))
    if "?" in str(field.type) or "option" in str(field.type):  # masked particles are left out
        field = ak.drop_none(ak.fill_none(field, [], axis=0), axis=1)
    counts = ak.to_numpy(ak.num(field, axis=1), allow_missing=False)
    return Ragged(offsets_from(counts), ak.to_numpy(ak.flatten(field), allow_missing=False))


def _current(names_of_leaf: list[ak.Array], leaf: Leaf, source: str) -> Ragged:
    """A field that has not been read from its file yet cannot have been changed."""
    touched = [field for field in names_of_leaf if field.layout.is_all_materialized] or names_of_leaf[:1]
    versions = [_ragged(field) for field in touched]
    if not all(np.array_equal(a.values, b.values, equal_nan=True) for a, b in itertools.pairwise(versions)):
        names = " and ".join((leaf.name, *ALIASES[leaf.name]))
        raise ColourtagError(f"{source}: the {leaf.collection} have different values in {names}; change them alike")
    return versions[0]


def collections_of(events: ak.Array, needs: Needs, source: str) -> Collections:
    with internals.fast_zlib():
        leaves = {leaf: _current(fields, leaf, source) for leaf, fields in fields_of(events, needs, source).items()}
    return grouped(leaves, source)
