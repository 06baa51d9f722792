"""The sums over all generated events, which normalise a sample. A skim carries those of the events that it dropped."""

from collections.abc import Callable
from typing import Any

import numpy as np

from colourtag.analysis.arrays import Ragged, owners, ranks
from colourtag.common.errors import BadFileError
from colourtag.processors.inputs.batches import Collections

# By their names in the processor's output: the leaf of a skim, and each event's share from its weight.
SUMS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "events": ("Events", lambda weights: np.ones(len(weights), np.int64)),
    "sum_weights": ("SumWeights", lambda weights: weights),
    "sum_weight_magnitudes": ("SumMagnitudes", np.abs),
    "sum_squared_weights": ("SumSquares", np.square),
}


def shares(collections: Collections) -> dict[str, np.ndarray]:
    """What each stored event stands for."""
    if "skim" in collections:
        return {name: collections["skim"][leaf].values for name, (leaf, _) in SUMS.items()}
    weights = collections["event"]["Weight"].values.astype(np.float64)
    return {name: share(weights) for name, (_, share) in SUMS.items()}


def alternative_shares(collections: Collections) -> Ragged:
    if "skim_weights" in collections:
        return collections["skim_weights"]["Sum"]
    no_lists = Ragged(np.zeros_like(collections["event"]["Weight"].offsets), np.empty(0))
    return collections.get("weights", {}).get("Weight", no_lists)


def totals(collections: Collections, alternatives_are_used: bool, source: str) -> Any:
    """The sums of some events, under the names that they have in the processor's output."""
    of_events = shares(collections)
    offsets, alternatives = alternative_shares(collections)
    finite = np.isfinite(alternatives)
    position = ranks(offsets)
    if alternatives_are_used and not finite.all():
        raise BadFileError(f"{source}: an alternative event weight is not finite")
    if alternatives_are_used and len(set(np.diff(offsets).tolist())) > 1:
        raise BadFileError(f"{source}: its events have different numbers of alternative weights")
    return {name: values.sum().item() for name, values in of_events.items()} | {
        "sum_alternative_weights": _numbered(np.bincount(position[finite], alternatives[finite])),
        "events_with_alternative_weight": _numbered(np.bincount(position, of_events["events"][owners(offsets)])),
    }


def _numbered(values: np.ndarray) -> dict[str, float]:
    return {str(index): value for index, value in enumerate(values.tolist())}


class CarriedSums:
    """Gives each event that a skim keeps the sums of those dropped since the last, also across batches of a `file`."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._left_over: dict[str, np.ndarray] = {}
        self._alternatives_per_event: set[int] = set()

    def for_kept(self, collections: Collections, entries: np.ndarray) -> tuple[dict[str, np.ndarray], Ragged | None]:
        """For the kept `entries` of a batch: the sums by the names of a skim's leaves, and those of other weights."""
        sums = {
            SUMS[name][0]: self._with_the_dropped(name, share, entries) for name, share in shares(collections).items()
        }
        if "weights" not in collections:
            return sums, None

        offsets, values = collections["weights"]["Weight"]
        self._alternatives_per_event |= set(np.diff(offsets).tolist())
        if len(self._alternatives_per_event) > 1:
            raise BadFileError(f"{self.file}: its events have different numbers of alternative weights")
        count = max(self._alternatives_per_event, default=0)
        matrix = values.astype(np.float64).reshape(len(offsets) - 1, count)
        alternative_sums = self._with_the_dropped("alternatives", matrix, entries)
        return sums, Ragged(count * np.arange(len(entries) + 1), alternative_sums.ravel())

    def _with_the_dropped(self, name: str, shares: np.ndarray, entries: np.ndarray) -> np.ndarray:
        if not len(shares):
            return shares
        groups = np.zeros((len(entries) + 1, *shares.shape[1:]), shares.dtype)
        next_kept = np.searchsorted(entries, np.arange(len(shares)))
        np.add.at(groups, next_kept, shares)
        groups[0] += self._left_over.get(name, 0)
        self._left_over[name] = groups[-1]
        return groups[:-1]
