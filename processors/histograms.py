"""The histograms of a jet table."""

import functools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import hist
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import kernel, owners
from colourtag.analysis.settings import Lund
from colourtag.models.tables import ragged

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


class Binning:
    """Where the bins of each histogram, with its overflows, lie in one array. The last place holds the total."""

    def __init__(self, columns: tuple[Column, ...], lund: Lund) -> None:
        self.columns, self.lund, regular = columns, lund, hist.axis.Regular
        self.axes = {c.name: [regular(c.bins, c.low, c.high, name=c.name, label=c.label)] for c in columns}
        self.axes[IMAGE] = [
            regular(lund.bins, *lund.ln_inverse_delta_range, name="ln_inverse_delta", label="ln(1/Delta)"),
            regular(lund.bins, *lund.ln_kt_range, name="ln_kt", label="ln(kT/GeV)"),
        ]
        self.shapes = {name: tuple(axis.extent for axis in axes) for name, axes in self.axes.items()}
        self.places, self.size = {}, 1
        for name, shape in self.shapes.items():
            self.places[name] = slice(self.size - 1, self.size - 1 + int(np.prod(shape)))
            self.size += int(np.prod(shape))

    def __reduce__(self) -> tuple[object, ...]:
        return binning, (self.columns, self.lund)

    def fill(self, table: pa.Table, weights: Mapping[str, np.ndarray]) -> dict[str, "Histograms"]:
        """A set of histograms for each way of weighting the jets. Their bins are found once for all."""
        sums, matrix = np.zeros((self.size, len(weights), 2)), np.stack(list(weights.values()), axis=1, dtype=float)
        jets = np.arange(len(table))
        for column in self.columns if len(table) else ():  # older versions of hist take no empty array
            bins = np.asarray(self.axes[column.name][0].index(table[column.name].to_numpy().astype(float)), np.int64)
            _add(sums, self.places[column.name].start + 1 + bins, jets, matrix)
        offsets, pixels = ragged(table, "lund_pixels")
        across, up = np.divmod(pixels.astype(np.int64), self.lund.bins)
        bins = np.ravel_multi_index((1 + across, 1 + up), self.shapes[IMAGE])
        _add(sums, self.places[IMAGE].start + bins, owners(offsets), matrix)
        _add(sums, np.full(len(jets), self.size - 1), jets, matrix)
        return {name: Histograms(self, sums[:, number].copy()) for number, name in enumerate(weights)}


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
