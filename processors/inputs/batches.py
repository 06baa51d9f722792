"""Some consecutive events, from a file or an array, whose leaves are read when they are first asked for."""

from collections.abc import Callable, Iterable

import numpy as np

from colourtag.analysis.arrays import Ragged
from colourtag.common.errors import BadFileError
from colourtag.processors.inputs.leaves import Catalogue, Needs

# For each role the leaves of its collection, which all have the same offsets.
Collections = dict[str, dict[str, Ragged]]


class Batch:
    """Events whose leaves are each read at most once.

    Args:
        source: The file's name, for messages.
        catalogue: The collections and leaves that exist.
        read: From the names of a collection and a leaf, its values for these events.
        first_entry: The position of the first event in its file.
    """

    def __init__(
        self, source: str, catalogue: Catalogue, read: Callable[[str, str], Ragged], first_entry: int = 0
    ) -> None:
        self.source = source
        self.catalogue = catalogue
        self.first_entry = first_entry
        self._read = read
        self._leaves: dict[tuple[str, str], Ragged] = {}

    def collection(self, name: str, leaves: Iterable[str]) -> dict[str, Ragged]:
        """Some leaves of the collection that has this name in the file."""
        collection: dict[str, Ragged] = {}
        for leaf in leaves:
            if (name, leaf) not in self._leaves:
                self._leaves[name, leaf] = self._read(name, leaf)
            collection[leaf] = self._leaves[name, leaf]

            # The kernels trust that a collection's leaves line up.
            first_leaf = next(iter(collection.values()))
            if not np.array_equal(collection[leaf].offsets, first_leaf.offsets):
                raise BadFileError(f"{self.source}: {name} has another number of {leaf} than of other leaves")
        return collection

    def collections(self, needs: Needs) -> Collections:
        """All that an analysis needs, by role."""
        collections = {
            role: self.collection(needs.collection_name(role), leaves)
            for role, leaves in needs.locate(self.catalogue).items()
        }
        offsets, weights = collections["event"]["Weight"]
        if np.any(np.diff(offsets) != 1) or not np.isfinite(weights).all():
            raise BadFileError(f"{self.source}: an event's weight is missing or not finite")
        return collections
