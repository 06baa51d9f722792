"""Leaves from awkward arrays, as Coffea's DelphesSchema or BaseSchema, or uproot, lay them out."""

import itertools
from collections.abc import Iterator

import awkward as ak
import numpy as np

from colourtag.analysis.arrays import Ragged, offsets_from
from colourtag.common import internals
from colourtag.common.errors import ColourtagError
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.leaves import Catalogue

# DelphesSchema offers these leaves under several names, and a user may have changed any one of them.
ALIASES = {"PT": ("pt",), "ET": ("PT", "pt"), "Eta": ("eta",), "Phi": ("phi",), "Mass": ("mass",)}

FieldPath = tuple[str, ...]


def split_name(branch: str) -> tuple[str, str]:
    """The collection and the leaf, from "Particle.PT" or "Particle/Particle.PT"."""
    collection, _, leaf = branch.rpartition("/")[2].partition(".")
    return collection, leaf


def _field_paths(form: ak.forms.Form) -> Iterator[FieldPath]:
    """From the array's type alone, since Dask may have left the values of some fields unread."""
    for field in form.fields:
        record = form
        while not record.is_record:
            record = record.content
        inner_fields = record.content(field).fields
        yield from [(field, inner) for inner in inner_fields] or [(field,)]


def field_catalogue(events: ak.Array) -> dict[str, dict[str, FieldPath]]:
    """For each collection and leaf, the fields that lead to it."""
    catalogue: dict[str, dict[str, FieldPath]] = {}
    for path in _field_paths(events.layout.form):
        # With how="zip", uproot gathers leaves of several collections under a name such as "jagged0".
        collection, leaf = split_name(path[-1]) if "." in path[-1] else (path[0], path[-1])
        catalogue.setdefault(collection, {})[leaf] = path
    return catalogue


def fields_of_leaf(events: ak.Array, paths: dict[str, FieldPath], leaf: str) -> list[ak.Array]:
    """A leaf under each of its names. `paths` is its collection's entry in the `field_catalogue`."""
    names = [leaf, *ALIASES.get(leaf, ())]
    return [events[paths[name]] for name in names if name in paths]


def as_ragged(field: ak.Array) -> Ragged:
    """A list for each event. Particles that are masked, or are padding, are left out."""
    field = ak.materialize(field)
    if field.ndim == 1:  # DelphesSchema unwraps the collections that have one row an event
        return Ragged(np.arange(len(field) + 1), ak.to_numpy(field, allow_missing=False))
    if "?" in str(field.type) or "option" in str(field.type):
        lists = ak.from_regular(field)
        field = ak.drop_none(ak.fill_none(lists, [], axis=0), axis=1)
    counts = ak.to_numpy(ak.num(field, axis=1), allow_missing=False)
    return Ragged(offsets_from(counts), ak.to_numpy(ak.flatten(field), allow_missing=False))


def batch_of(events: ak.Array, source: str, first_entry: int = 0) -> Batch:
    """The events of an array. `source` names them in messages."""
    catalogue = field_catalogue(events)

    def read(collection: str, leaf: str) -> Ragged:
        fields = fields_of_leaf(events, catalogue[collection], leaf)
        # A field that has not been read from its file yet cannot have been changed.
        in_memory = [field for field in fields if field.layout.is_all_materialized]
        with internals.fast_zlib():
            versions = [as_ragged(field) for field in in_memory or fields[:1]]
        for one, other in itertools.pairwise(versions):
            if not np.array_equal(one.values, other.values, equal_nan=True):
                names = " and ".join((leaf, *ALIASES[leaf]))
                raise ColourtagError(f"{source}: {collection} has different values in {names}; change them alike")
        return versions[0]

    return Batch(source, catalogue, read, first_entry)


def only_leaves(events: ak.Array, leaves: Catalogue) -> ak.Array:
    """The events that are not masked, with only some leaves, as fields such as "Particle.PT"."""
    catalogue = field_catalogue(events)
    fields = {
        f"{collection}.{name}": events[catalogue[collection][name]]
        for collection, names in leaves.items()
        for leaf in names
        for name in (leaf, *ALIASES.get(leaf, ()))
        if name in catalogue[collection]
    }
    if events.layout.is_option:
        is_present = ~ak.is_none(events)
        fields = {name: field[is_present] for name, field in fields.items()}
    return ak.zip(fields, depth_limit=1, behavior={})
