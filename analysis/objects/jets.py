"""The large jets that cuts and observables are functions of."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from colourtag.analysis.arrays import Particles, owners, rows_where
from colourtag.analysis.kinematics import PT, offset, polar
from colourtag.analysis.objects.constituents import Reconstructed
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.subjets import Labels, Subjets
from colourtag.analysis.settings import Settings

Result = TypeVar("Result")


class Context(NamedTuple):
    """The events that jets were found in."""

    events: Events
    reconstructed: Reconstructed
    labels: Labels | None


@dataclass(frozen=True)
class Jets:
    polar: np.ndarray
    constituents: Particles
    subjets: Subjets
    settings: Settings
    entry: np.ndarray  # each jet's event
    known_context: Context | None = None
    _results: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.polar)

    @property
    def context(self) -> Context:
        assert self.known_context, "jets that a user brings have no event"
        return self.known_context

    def take(self, keep: np.ndarray) -> "Jets":
        parts = self.polar[keep], self.constituents.take(keep), self.subjets.take(keep)
        return Jets(*parts, self.settings, self.entry[keep], self.known_context)

    def subjet_row(self, name: str) -> np.ndarray:
        """Of a or b, among the subjets."""
        offsets, rows = rows_where(self.subjets.clustered.offsets, self.subjets.is_b)
        return rows[offsets[:-1] + "ab".index(name)]

    def subjet(self, name: str) -> np.ndarray:
        """a or b, as polar rows."""
        return self.subjets.clustered.polar[self.subjet_row(name)]


def once(function: Callable[..., Result]) -> Callable[..., Result]:
    """For a function of jets whose result several observables share."""

    @functools.wraps(function)
    def remembered(jets: Jets, *arguments: Any) -> Result:
        key = (function, *arguments)
        if key not in jets._results:
            jets._results[key] = function(jets, *arguments)
        return jets._results[key]

    return remembered


class Relative(NamedTuple):
    """Each jet's constituents, measured from its axis."""

    offsets: np.ndarray
    pt: np.ndarray
    dy: np.ndarray
    dphi: np.ndarray
    charge: np.ndarray

    def at(self, offsets: np.ndarray, rows: np.ndarray) -> "Relative":
        return Relative(offsets, self.pt[rows], self.dy[rows], self.dphi[rows], self.charge[rows])


@once
def relative(jets: Jets) -> Relative:
    """In the order of `jets.constituents`."""
    offsets, p4, charge = jets.constituents
    points = polar(p4)
    return Relative(offsets, points[:, PT], *offset(points, jets.polar.take(owners(offsets), axis=0)), charge)


@once
def hardest_first(jets: Jets) -> Relative:
    found = relative(jets)
    return found.at(found.offsets, np.lexsort((-found.pt, owners(found.offsets))))
