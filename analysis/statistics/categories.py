"""How a fit divides events: into regions, by cuts on a tagger, and into bins."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Scored
from colourtag.analysis.statistics.samples import Events, Process
from colourtag.common.errors import ColourtagError

# Shapes are smoothed in at least this many bins, so that they hardly depend on the bins of the fit.
FEWEST_FINE_BINS = 45


def identifier(name: str) -> str:
    """A name as RooFit, behind Combine, can take it."""
    word = re.sub(r"\W", "_", name)
    return f"s{word}" if re.match(r"[\d_]", word) else word


class Axis(NamedTuple):
    """A fitted column, with its bins."""

    column: str
    edges: tuple[float, ...]
    is_energy: bool = False  # a mass or a momentum, which the energy scale changes
    is_integer: bool = False

    def divided(self, parts: int) -> "Axis":
        """With each bin divided into equal parts. Integers keep their bins, since finer ones would lie empty."""
        if self.is_integer:
            return self
        lower_edges = [np.linspace(low, high, parts, endpoint=False) for low, high in pairwise(self.edges)]
        return self._replace(edges=(*np.concatenate(lower_edges).tolist(), self.edges[-1]))

    def merged(self, bins: int) -> "Axis":
        """With this many neighbouring bins joined into one."""
        return self._replace(edges=(*self.edges[:-1:bins], self.edges[-1]))


class Region(NamedTuple):
    """An analysis without regions has one, whose name is empty."""

    name: str
    axis: Axis
    is_control: bool = False


class Cuts(NamedTuple):
    """The values of a column that divide each region's events, the tightest first."""

    column: str = ""
    values: tuple[float, ...] = ()
    sign: int = 1  # -1 where the signal lies at low values
    placeholder: float | None = None

    @property
    def names(self) -> list[str]:
        """Of the ranges between the cuts."""
        if not self.values:
            return ["all"]
        if len(self.values) == 1:
            return ["pass", "fail"]
        return [*(f"pass{number}" for number in range(1, len(self.values) + 1)), "fail"]

    def score(self, events: Events) -> np.ndarray:
        """The column, turned so that the signal lies at high values."""
        return metrics.toward_signal(events.columns[self.column], self.sign, self.placeholder)

    def failed(self, events: Events) -> np.ndarray:
        """How many of the cuts each event fails."""
        if not self.values:
            return np.zeros(len(events.weight), int)
        return np.searchsorted(-self.sign * np.array(self.values), -self.score(events), "right")

    def at(self, values: Iterable[float]) -> "Cuts":
        """Cuts on the same column at these values."""
        return self._replace(values=tuple(sorted(set(values), reverse=self.sign > 0)))

    def scored(self, processes: Iterable[Process]) -> Scored:
        """The scores and the weights of all the events of some processes."""
        nominal = [sample.nominal for process in processes for sample in process.samples]
        scores = np.concatenate([self.score(events) for events in nominal])
        return Scored(scores, np.concatenate([events.expected for events in nominal]))

    def keeping(self, efficiencies: Iterable[float], signals: Iterable[Process]) -> "Cuts":
        """Cuts on the same column that keep these shares of the signal."""
        signal = self.scored(signals)
        if signal.weight.sum() <= 0:
            raise ColourtagError("no signal jet was selected")
        return self.at(self.sign * metrics.cut_for(signal, efficiency) for efficiency in efficiencies)

    def efficiencies(self, signals: Iterable[Process]) -> list[float]:
        """The share of the signal that each cut keeps."""
        signal = self.scored(signals)
        return [signal.efficiency(self.sign * value) for value in self.values]


class Slot(NamedTuple):
    """Where a category lies in a spectrum. A category is one region's events in one range between the cuts."""

    name: str
    region: Region
    cut_range: int  # 0 for the tightest
    fine_edges: np.ndarray
    fine_bins: slice


class Layout:
    """The fine bins of all categories, end to end. An array with a value for each of them is called a spectrum.

    Args:
        regions: in the order of the rows of the events' region factors.
        cuts: they divide every region.
    """

    def __init__(self, regions: Sequence[Region], cuts: Cuts) -> None:
        self.regions = regions
        self.cuts = cuts
        self.slots: list[Slot] = []
        self.size = 0
        for region in regions:
            parts = math.ceil(FEWEST_FINE_BINS / (len(region.axis.edges) - 1))
            fine_edges = np.array(region.axis.divided(parts).edges)
            for cut_range, cut_name in enumerate(cuts.names):
                name = identifier(f"{cut_name}_{region.name}") if region.name else cut_name
                fine_bins = slice(self.size, self.size + len(fine_edges) - 1)
                self.slots.append(Slot(name, region, cut_range, fine_edges, fine_bins))
                self.size = fine_bins.stop
        names = [slot.name for slot in self.slots]
        if len(set(names)) < len(names):
            raise ColourtagError(
                f"in a datacard two regions would both give the category '{max(names, key=names.count)}'"
            )
        self._starts = np.array([slot.fine_bins.start for slot in self.slots])

    def totals(self, spectrum: np.ndarray) -> np.ndarray:
        """The sum of a spectrum in each category."""
        return np.add.reduceat(spectrum, self._starts, axis=-1)

    def by_region(self, spectrum: np.ndarray) -> np.ndarray:
        """The same, with a row for each region and a column for each range between the cuts."""
        return self.totals(spectrum).reshape(len(self.regions), -1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The spectrum that has one value throughout each category."""
        return np.repeat(values.ravel(), np.diff([*self._starts, self.size]))

    def alike(self) -> list[list[Slot]]:
        """The categories, in groups that differ only in their region and so might share a shape."""
        groups: dict[tuple[Axis, int], list[Slot]] = {}
        for slot in self.slots:
            groups.setdefault((slot.region.axis, slot.cut_range), []).append(slot)
        return list(groups.values())

    def filling(self, events: Events) -> sparse.coo_array:
        """The matrix that turns the events' weights into a spectrum. Events outside the bins have no entry."""
        factors = events.region_factors.tocoo()
        region_numbers, event_numbers = factors.row, factors.col
        slot_numbers = region_numbers * len(self.cuts.names) + self.cuts.failed(events)[event_numbers]

        bins = np.full(len(event_numbers), -1)
        for number, region in enumerate(self.regions):
            edges = self.slots[number * len(self.cuts.names)].fine_edges
            entries = np.flatnonzero(region_numbers == number)
            values = events.columns[region.axis.column][event_numbers[entries]]
            is_inside = (edges[0] <= values) & (values < edges[-1])
            bins[entries[is_inside]] = np.searchsorted(edges, values[is_inside], "right") - 1

        kept = bins >= 0
        rows = self._starts[slot_numbers[kept]] + bins[kept]
        return sparse.coo_array((factors.data[kept], (rows, event_numbers[kept])), (self.size, len(events.weight)))

    def fill(self, events: Events) -> np.ndarray:
        """The spectrum of the events' weights."""
        return self.filling(events) @ events.weight

    def fill_variance(self, events: Events) -> np.ndarray:
        """The spectrum of their squared weights."""
        return self.filling(events).power(2) @ events.weight**2
