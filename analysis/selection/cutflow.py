"""Which events are left after each step."""

import numpy as np
from coffea.analysis_tools import PackedSelection


def tally(weights: np.ndarray) -> dict[str, float]:
    return {"raw": len(weights), "weighted": float(weights.sum()), "sum_squared_weights": float(np.sum(weights**2))}


class Cutflow:
    def __init__(self, n_events: int) -> None:
        self.n_events, self.steps = n_events, PackedSelection("uint64")
        self.channel = np.full(n_events, -1)  # of each event, once that is known

    def keep(self, name: str, entries: np.ndarray) -> None:
        """Record a step by the entries that it leaves. An event is left as long as one of its jets is."""
        left = np.zeros(self.n_events, bool)
        left[entries] = True
        self.steps.add(name, left)

    def tallies(self, weights: np.ndarray, channel: int | None = None) -> dict[str, dict[str, float]]:
        """Of all events, or of one channel's from the step that finds it."""
        names = self.steps.names if channel is None else self.steps.names[self.steps.names.index("channel") :]
        among = True if channel is None else self.channel == channel
        return {name: tally(weights[self.steps.all(name) & among]) for name in names}
