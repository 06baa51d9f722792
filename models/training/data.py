"""Jets to train on, and batches of their inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import offsets_from, owners, rows_of
from colourtag.analysis.settings import Level
from colourtag.models.inputs import Inputs, JetInputs

Feed = dict[str, np.ndarray]
JETS_AT_ONCE = 5000
BACKGROUND, SIGNAL = 0, 1
VARIANT_FACTOR = 2
HEAVIEST = 5  # times the mean weight; a few heavier jets would be learnt by heart
# For each input with a row per constituent or splitting, the input that says which jet the row belongs to.
JET_OF_ROW = {"constituents": "constituent_jet", "splittings": "splitting_jet", "splitting_neighbours": "splitting_jet"}


class Labelled(NamedTuple):
    """The jets of one level."""

    level: Level
    table: pa.Table
    label: np.ndarray  # BACKGROUND, SIGNAL, or a side class
    weight: np.ndarray  # signed
    simulation: np.ndarray  # 0 for the nominal one

    @property
    def is_signal(self) -> np.ndarray:
        return self.label == SIGNAL

    def where(self, keep: np.ndarray) -> "Labelled":
        return Labelled(self.level, self.table.filter(keep), self.label[keep], self.weight[keep], self.simulation[keep])

    def balanced_weights(self) -> np.ndarray:
        """With a mean of one. Within a simulation each class has the same total, so that it gives no class away.

        A negative weight would make the loss unbounded, so training takes magnitudes. Every figure keeps the signs.
        """
        weight = np.abs(self.weight)
        for simulation in np.unique(self.simulation):
            inside = self.simulation == simulation
            labels = np.unique(self.label[inside])
            # Another simulation is smaller than the nominal one, and counts for more than its size.
            share = np.sqrt(inside.sum() / len(labels)) * (VARIANT_FACTOR if simulation else 1)
            for label in labels:
                rows = inside & (self.label == label)
                tempered = weight[rows].clip(max=HEAVIEST * weight[rows].mean())
                weight[rows] = tempered / tempered.sum() * share
        return weight / weight.mean()


class Examples:
    """The inputs of many jets, computed once, from which any batch can be taken."""

    def __init__(self, parts: Sequence[Labelled], inputs: Inputs, lund_bins: int) -> None:
        feeds = [
            (len(piece), _compact(JetInputs(piece, jets.level, lund_bins).feed(inputs)))
            for jets in parts
            for piece in (jets.table.slice(start, JETS_AT_ONCE) for start in range(0, len(jets.table), JETS_AT_ONCE))
        ]
        self.size = sum(size for size, _ in feeds)
        self.offsets = {
            name: offsets_from(np.concatenate([np.bincount(feed[name], minlength=size) for size, feed in feeds]))
            for name in inputs
            if name in JET_OF_ROW.values()
        }
        self.arrays = {
            name: np.concatenate([f.pop(name) for _, f in feeds]) for name in inputs if name not in self.offsets
        }

    def batch(self, jets: np.ndarray) -> Feed:
        rows = {name: rows_of(offsets, jets) for name, offsets in self.offsets.items()}
        feed = {name: owners(found.offsets).astype(np.int32) for name, found in rows.items()}
        for name, array in self.arrays.items():
            taken = array.take(rows[JET_OF_ROW[name]].values if name in JET_OF_ROW else jets, axis=0)
            feed[name] = taken.astype(np.float32) if taken.dtype == bool else taken
        return feed

    def batches(self, jets: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, Feed]]:
        for batch in np.array_split(jets, -(-len(jets) // size)):
            yield batch, self.batch(batch)


def _compact(feed: Feed) -> Feed:
    """Models are trained in single precision, and an image needs only a byte for each pixel."""
    compact = {}
    for name, array in feed.items():
        if name == "lund_image":
            compact[name] = array.astype(bool)
        elif array.dtype == np.float64:
            compact[name] = array.astype(np.float32)
        else:
            compact[name] = array
    return compact
