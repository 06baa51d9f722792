"""What the analysis takes: some events, whatever file or array they came from."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, kernel
from colourtag.analysis.settings import Level

# Kinematics beyond these can only be damage, and their squares would overflow. NaN fails the same comparisons.
LARGEST_PT, LARGEST_ETA = 1e9, 100.0


class Measured(NamedTuple):
    """Some rows of a collection, as they are stored. Four-vectors are made only for the events that need them."""

    offsets: np.ndarray
    rows: np.ndarray
    pt: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    mass: np.ndarray
    charge: np.ndarray

    def four_vectors(
        self,
        wanted: np.ndarray | None = None,
        dropped: Counter[str] | None = None,
        *,
        min_pt: float = 0.0,
        min_energy: float = 0.0,
        scale: float = 1.0,
    ) -> Particles:
        """The rows that pass the thresholds. Events that are not `wanted` get empty lists.

        Unusable rows of all events are counted in `dropped`.
        """
        wanted = np.ones(len(self.offsets) - 1, bool) if wanted is None else wanted
        stored = self.offsets, self.rows, self.pt, self.eta, self.phi, self.mass
        counts, p4, kept, non_finite, zero_pt = _convert(*stored, wanted, min_pt, min_energy, scale)
        if dropped is not None:
            dropped.update(non_finite=non_finite, zero_pt=zero_pt)
        return Particles(np.cumsum(counts), p4, np.sign(self.charge[kept]).astype(np.int8))


class LeptonCandidates(NamedTuple):
    electrons: Measured
    muons: Measured
    isolated: bool  # whether that is known already


class View(NamedTuple):
    """What one level sees of the events."""

    constituents: dict[str, Measured]  # by kind: particles; or tracks, photons and neutral_hadrons; or towers
    leptons: LeptonCandidates | None
    missing: np.ndarray | None  # rows of (px, py)


class DetectorJets(NamedTuple):
    """The detector simulation's own small jets, with one of their tags."""

    offsets: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    tag: np.ndarray


class Extras(Protocol):
    """What only some analyses use, and is read only when one asks for it."""

    def photons(self) -> Measured:
        """The detector's isolated photons."""

    def detector_jets(self, tag: str) -> DetectorJets:
        """With the tag of this name."""

    def with_leptons(self) -> "Events":
        """The same events with their leptons and missing momentum, for settings that leave leptons in the jets."""


class Events(NamedTuple):
    source: str  # for messages
    weights: np.ndarray
    alternative_weights: Ragged | None
    ids: Callable[[np.ndarray], np.ndarray]  # of some entries
    b_partons: Measured | None  # this and the hadrons are None where they are not known, or not needed
    b_hadrons: Measured | None
    charm_hadrons: Measured | None  # or, in events whose record has lost them, the charm quarks
    views: dict[Level, View]
    detector_leptons: LeptonCandidates | None  # this and the next serve cuts at either level
    detector_missing_pt: np.ndarray | None
    leaves: dict[str, Ragged]  # those that the analysis names
    extras: Extras


@kernel
def _convert(
    offsets: np.ndarray,
    rows: np.ndarray,
    pt: np.ndarray,
    eta: np.ndarray,
    phi: np.ndarray,
    mass: np.ndarray,
    wanted: np.ndarray,
    min_pt: float,
    min_energy: float,
    scale: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    counts = np.zeros(len(offsets), np.int64)
    p4, kept = np.empty((len(rows), 4)), np.empty(len(rows), np.int64)
    event = n = non_finite = zero_pt = 0
    for i in rows:
        while i >= offsets[event + 1]:
            event += 1
        if pt[i] == 0:
            zero_pt += 1
        elif not (0 < pt[i] < LARGEST_PT and abs(eta[i]) < LARGEST_ETA and abs(phi[i]) + abs(mass[i]) < LARGEST_PT):
            non_finite += 1
        elif wanted[event] and scale * pt[i] > min_pt:
            t, m, angle = scale * pt[i], scale * mass[i], np.float64(phi[i])
            growth = np.exp(np.float64(eta[i]))
            pz = t * (growth - 1 / growth) / 2  # in half the time of sinh
            energy = np.sqrt(t * t + pz * pz + m * m)
            if energy > min_energy:
                p4[n, 0], p4[n, 1], p4[n, 2], p4[n, 3] = t * np.cos(angle), t * np.sin(angle), pz, energy
                kept[n] = i
                counts[event + 1] += 1
                n += 1
    return counts, p4[:n], kept[:n], non_finite, zero_pt
