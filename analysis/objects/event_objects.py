"""The objects of an event beside its large jets. Each kind is made when it is asked for, for the events asked for."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from colourtag.analysis.arrays import Column, Particles, Ragged, owners, ranks, rows_of
from colourtag.analysis.kinematics import PT, polar, vector_columns, wrap
from colourtag.analysis.lazy_arrays import ColumnType
from colourtag.analysis.objects.constituents import Reconstructed, Shift, reconstruct, without_constituents
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.hard_jets import hard_jets
from colourtag.analysis.objects.subjets import Labels, with_flavours
from colourtag.analysis.settings import Level, Settings
from colourtag.common.errors import UnsuitableError

COMPONENTS = ("pt", "eta", "phi", "mass")
DETECTOR_TAGS = ("BTag", "TauTag")
_NUMBERS = ColumnType(is_list=True)
_SMALL_INTEGERS = ColumnType("int8", is_list=True)

OBJECT_TYPES = {
    **{f"small_jets.{name}": _NUMBERS for name in COMPONENTS},
    "small_jets.flavour": _SMALL_INTEGERS,
    **{f"small_jets.{name}": ColumnType("int32", is_list=True) for name in DETECTOR_TAGS},
    **{f"leptons.{name}": _NUMBERS for name in COMPONENTS},
    "leptons.charge": _SMALL_INTEGERS,
    "leptons.flavour": _SMALL_INTEGERS,
    **{f"photons.{name}": _NUMBERS for name in COMPONENTS},
    **{f"missing_et.{name}": ColumnType() for name in COMPONENTS},
}


class EventObjects:
    """Makes the objects of some events at one level, under one kinematic variation.

    Cuts only ever drop events, so each request must be for the events of the one before, or for some of them.

    Args:
        events: All events of a batch.
        labels: What gives their jets a flavour.
        level: "truth" or "reco".
        settings: The analysis's.
        shift: The variation.
        dropped: Counts the particles that are left out as unusable.
    """

    def __init__(
        self,
        events: Events,
        labels: Labels | None,
        level: Level,
        settings: Settings,
        shift: Shift,
        dropped: Counter[str],
    ) -> None:
        self.events = events
        self.labels = labels
        self.level = level
        self.settings = settings
        self.shift = shift
        self.dropped = dropped
        self._reconstructed: Reconstructed | None = None
        self._leptons_and_missing: Reconstructed | None = None
        self._has_leptons = True

    def unused_copy(self) -> "EventObjects":
        """One that has made nothing yet, and whose unusable particles are not counted."""
        return EventObjects(self.events, self.labels, self.level, self.settings, Shift(), Counter())

    def _mask(self, entries: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self.events.weights), bool)
        mask[entries] = True
        return mask

    def reconstructed(self, entries: np.ndarray) -> Reconstructed:
        """A list for each event of the batch, which is filled at least for these `entries`."""
        if self._reconstructed is None:
            wanted = self._mask(entries)
            self._reconstructed = reconstruct(self.events, self.level, self.settings, self.shift, wanted, self.dropped)
        return self._reconstructed

    def leptons_and_missing(self, entries: np.ndarray) -> Reconstructed:
        """As `reconstructed`, but perhaps without the constituents."""
        if self._leptons_and_missing is not None:
            return self._leptons_and_missing
        events, settings = self.events, self.settings
        if not settings.leptons.remove:  # then they have not been read yet
            settings = settings.changed({"leptons.remove": True})
            events = events.extras.with_leptons()
        result = without_constituents(events, self.level, settings, self.shift)
        if result is None and self.settings.leptons.remove:
            result = self.reconstructed(entries)
        if result is None:
            result = reconstruct(events, self.level, settings, self.shift, self._mask(entries), Counter())
        self._leptons_and_missing = result
        self._has_leptons = events.views[self.level].leptons is not None
        return result

    def columns(self, path: str, entries: np.ndarray, column: Callable[[str], Column]) -> dict[str, Column]:
        """One path of OBJECT_TYPES, and those that are made with it. `column` gives others, for the same `entries`."""
        collection, _, name = path.partition(".")
        if name in DETECTOR_TAGS:
            return {path: self._detector_tag(name, entries, column("small_jets.eta"), column("small_jets.phi"))}
        makers = {
            "small_jets": self._small_jets,
            "leptons": self._leptons,
            "photons": self._photons,
            "missing_et": self._missing_et,
        }
        return {f"{collection}.{name}": values for name, values in makers[collection](entries).items()}

    def _small_jets(self, entries: np.ndarray) -> dict[str, Column]:
        rule = self.settings.other_jets
        particles = self.reconstructed(entries).particles.take(entries)
        labels = self.labels and self.labels.take(entries)
        jets = with_flavours(particles, labels, lambda inputs: hard_jets(inputs, rule.radius, rule.min_pt))
        return _as_lists(jets.clustered.offsets, vector_columns(jets.clustered.p4) | {"flavour": jets.flavour})

    def _detector_tag(self, name: str, entries: np.ndarray, eta: Column, phi: Column) -> Ragged:
        """That of the nearest of Delphes' own jets within a jet's radius, or 0."""
        assert isinstance(eta, Ragged) and isinstance(phi, Ragged)
        detector = self.events.extras.detector_jets(name)
        offsets, candidate = rows_of(detector.offsets, entries[owners(eta.offsets)])
        jet = owners(offsets)
        distance = np.hypot(detector.eta[candidate] - eta.values[jet], wrap(detector.phi[candidate] - phi.values[jet]))
        nearest = np.lexsort((distance, jet))[ranks(offsets) == 0]
        matches = nearest[distance[nearest] < self.settings.other_jets.radius]

        tags = np.zeros(len(eta.values), np.int32)
        tags[jet[matches]] = detector.tag[candidate[matches]]
        return Ragged(eta.offsets, tags)

    def _leptons(self, entries: np.ndarray) -> dict[str, Column]:
        leptons = self.leptons_and_missing(entries).leptons.take(entries)
        if not self._has_leptons:
            raise UnsuitableError(
                f"{self.events.source}: the analysis reads `leptons`, but there are neither electrons and muons nor "
                "types of tracks. If their collections have other names, set `electrons` and `muons` under [input]."
            )
        columns = _massless(leptons.particles) | {"charge": leptons.particles.charge, "flavour": leptons.flavour}
        return _as_lists(leptons.particles.offsets, columns)

    def _photons(self, entries: np.ndarray) -> dict[str, Column]:
        photons = self.events.extras.photons().four_vectors(self._mask(entries)).take(entries)
        hardest_first = np.lexsort((-polar(photons.p4)[:, PT], owners(photons.offsets)))
        photons = photons.at(Ragged(photons.offsets, hardest_first))
        return _as_lists(photons.offsets, _massless(photons))

    def _missing_et(self, entries: np.ndarray) -> dict[str, Column]:
        px, py = self.leptons_and_missing(entries).missing[entries].T
        zeros = np.zeros(len(entries))
        return {"pt": np.hypot(px, py), "eta": zeros, "phi": np.arctan2(py, px), "mass": zeros}


def _massless(particles: Particles) -> dict[str, np.ndarray]:
    return vector_columns(particles.p4) | {"mass": np.zeros(len(particles.p4))}


def _as_lists(offsets: np.ndarray, columns: dict[str, np.ndarray]) -> dict[str, Column]:
    return {name: Ragged(offsets, values) for name, values in columns.items()}
