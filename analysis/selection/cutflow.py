"""Which events are left after each step."""

from typing import TypedDict

import numpy as np
from coffea.analysis_tools import PackedSelection


class Tally(TypedDict):
    raw: int
    weighted: float
    sum_squared_weights: float


def tally(weights: np.ndarray) -> Tally:
    """The count of some events, from their weights."""
    return {"raw": len(weights), "weighted": float(weights.sum()), "sum_squared_weights": float(np.sum(weights**2))}


class Cutflow:
    """The steps of a selection, on a batch of `n_events`."""

    def __init__(self, n_events: int) -> None:
        self.n_events = n_events
        self.steps = PackedSelection("uint64")

    def keep(self, name: str, entries: np.ndarray) -> None:
        """Record a step by the entries that it leaves. An event is left as long as one of its jets is."""
        is_left = np.zeros(self.n_events, bool)
        is_left[entries] = True
        self.steps.add(name, is_left)

    def tallies(self, weights: np.ndarray, among: np.ndarray | bool = True) -> dict[str, Tally]:
        """For each step, the events that it leaves of those for which `among` is true."""
        return {name: tally(weights[self.steps.all(name) & among]) for name in self.steps.names}
