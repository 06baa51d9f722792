"""The histograms of a jet table."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import hist
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import kernel, owners
from colourtag.analysis.settings import Lund
from colourtag.models.tables import ragged
from colourtag.processors.table_columns import is_first_of_event

IMAGE, MEAN_IMAGE = "lund_image", "lund_mean"


class Column(NamedTuple):
    """A column that has a histogram. Runs record these, and reports read them back."""

    name: str
    bins: int
    low: float
    high: float
    label: str
    latex: str = ""
    placeholder: float | None = None
    edges: tuple[float, ...] = ()  # if the bins are not even
    per_event: bool = False  # filled once for each event, and not for each jet

    def axis(self) -> hist.axis.Regular | hist.axis.Variable:
        if self.edges:
            return hist.axis.Variable(self.edges, name=self.name, label=self.label)
        return hist.axis.Regular(self.bins, self.low, self.high, name=self.name, label=self.label)


class Binning:
    """Where the bins of each histogram, with its overflows, lie in one array. The last place holds the total."""

    def __init__(self, columns: tuple[Column, ...], lund: Lund) -> None:
        self.columns = columns
        self.lund = lund
        self.axes = {column.name: [column.axis()] for column in columns}
        self.axes[IMAGE] = [
            hist.axis.Regular(lund.bins, *lund.ln_inverse_delta_range, name="ln_inverse_delta", label="ln(1/Delta)"),
            hist.axis.Regular(lund.bins, *lund.ln_kt_range, name="ln_kt", label="ln(kT/GeV)"),
        ]
        self.shapes = {name: tuple(axis.extent for axis in axes) for name, axes in self.axes.items()}
        self.places = {}
        start = 0
        for name, shape in self.shapes.items():
            self.places[name] = slice(start, start + math.prod(shape))
            start += math.prod(shape)
        self.size = start + 1

    def __reduce__(self) -> tuple[object, ...]:
        return binning, (self.columns, self.lund)

    def fill(self, table: pa.Table, weights: Sequence[np.ndarray]) -> list["Histograms"]:
        """A set of histograms for each way of weighting the jets. Their bins are found once for all."""
        sums = np.zeros((self.size, len(weights), 2))
        if len(table):  # older versions of hist take no empty array
            self._add_table(sums, table, np.stack(weights, axis=1, dtype=float))
        return [Histograms(self, sums[:, number].copy()) for number in range(len(weights))]

    def _add_table(self, sums: np.ndarray, table: pa.Table, weights: np.ndarray) -> None:
        all_jets = np.arange(len(table))
        first_jets = all_jets[is_first_of_event(table)]
        underflow = 1
        for column in self.columns:
            jets = first_jets if column.per_event else all_jets
            values = table[column.name].to_numpy()[jets].astype(float)
            bins = np.asarray(self.axes[column.name][0].index(values), np.int64)
            _add(sums, self.places[column.name].start + underflow + bins, jets, weights)

        offsets, pixels = ragged(table, "lund_pixels")
        across, up = np.divmod(pixels.astype(np.int64), self.lund.bins)
        bins = np.ravel_multi_index((underflow + across, underflow + up), self.shapes[IMAGE])
        _add(sums, self.places[IMAGE].start + bins, owners(offsets), weights)
        _add(sums, np.full(len(table), self.size - 1), all_jets, weights)


@functools.cache
def binning(columns: tuple[Column, ...], lund: Lund) -> Binning:
    return Binning(columns, lund)


@kernel
def _add(sums: np.ndarray, places: np.ndarray, jets: np.ndarray, weights: np.ndarray) -> None:
    for entry in range(len(places)):
        for way in range(weights.shape[1]):
            weight = weights[jets[entry], way]
            sums[places[entry], way, 0] += weight
            sums[places[entry], way, 1] += weight * weight


class Histograms(Mapping[str, hist.Hist]):
    """A Coffea accumulator that gives a `hist.Hist` for each column, `lund_image` and `lund_mean`.

    It holds them in one array, since thousands of separate ones take longer to make, send and add than a chunk's
    events take to analyse. The placeholder -1 falls in the underflow.
    """

    def __init__(self, binning: Binning, sums: np.ndarray) -> None:
        self.binning, self.sums = binning, sums  # a row for each bin: the weights, and their squares

    def __add__(self, other: "Histograms") -> "Histograms":
        return Histograms(self.binning, self.sums + other.sums)

    def __mul__(self, factor: float) -> "Histograms":
        return Histograms(self.binning, self.sums * [factor, factor**2])

    def __iter__(self) -> Iterator[str]:
        return iter([*self.binning.axes, MEAN_IMAGE])

    def __len__(self) -> int:
        return len(self.binning.axes) + 1

    def contents(self, name: str) -> np.ndarray:
        """With the overflows, and a last axis of (value, variance)."""
        if name == MEAN_IMAGE:
            total = self.sums[-1, 0] or 1.0
            return self.contents(IMAGE) / [total, total**2]
        return self.sums[self.binning.places[name]].reshape(*self.binning.shapes[name], 2)

    def __getitem__(self, name: str) -> hist.Hist:
        histogram = hist.Hist(*self.binning.axes[IMAGE if name == MEAN_IMAGE else name], storage=hist.storage.Weight())
        histogram[...] = self.contents(name)
        return histogram
