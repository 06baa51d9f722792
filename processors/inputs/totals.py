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


def totals(collections: Collections, alternatives_are_used: bool, source: str) -> dict[str, Any]:
    found, (offsets, alternatives) = shares(collections), alternative_shares(collections)
    finite, position = np.isfinite(alternatives), ranks(offsets)
    if alternatives_are_used and not finite.all():
        raise BadFileError(f"{source}: an alternative event weight is not finite")
    if alternatives_are_used and len(set(np.diff(offsets).tolist())) > 1:
        raise BadFileError(f"{source}: its events have different numbers of alternative weights")
    return {name: values.sum().item() for name, values in found.items()} | {
        "sum_alternative_weights": _numbered(np.bincount(position[finite], alternatives[finite])),
        "events_with_alternative_weight": _numbered(np.bincount(position, found["events"][owners(offsets)])),
    }


def _numbered(values: np.ndarray) -> dict[str, float]:
    return {str(index): value for index, value in enumerate(values.tolist())}
