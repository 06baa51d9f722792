"""The one place that turns Delphes' branches into what the analysis takes."""

import numpy as np

from colourtag.analysis.arrays import Ragged, nth, owners, vector_sums
from colourtag.analysis.objects import identity, pileup
from colourtag.analysis.objects.events import Events, LeptonCandidates, Measured, View
from colourtag.analysis.objects.leptons import ELECTRON, MUON
from colourtag.analysis.settings import Settings
from colourtag.processors.inputs import record as generated
from colourtag.processors.inputs.leaves import Collections, Needs
from colourtag.processors.inputs.record import Record

PION_MASS = 0.13957
PHOTON = 22
MEV = 1e-3
LIGHTEST_IN_MEV = 100  # a muon


def events_from(collections: Collections, needs: Needs, source: str) -> Events:
    settings, is_skim = needs.settings, "skim" in collections
    collections = in_gev(collections, settings)
    record = Record(collections["particles"], settings) if "particles" in collections else None
    needs_labels = settings.labelling.method != "leading" or settings.b_tagging.weights
    if record and not is_skim:  # a skim's source was checked when it was made
        if "truth" in needs.levels:
            record.require_whole(source)
        if needs_labels:
            record.require_labels(source)
    reader = _Reader(collections, needs, record)

    by_partons = settings.labelling.method == "partons"
    return Events(
        weights=collections["event"]["Weight"].values.astype(np.float64),
        alternative_weights=collections.get("weights", {}).get("Weight"),
        ids=reader.event_ids,
        b_partons=reader.measured("particles", record.b_partons()) if record and by_partons else None,
        b_hadrons=None if by_partons else reader.hadrons(generated.B_HADRON),
        charm_hadrons=None if by_partons else reader.hadrons(generated.CHARM_HADRON),
        views={level: reader.truth() if level == "truth" else reader.reco() for level in needs.levels},
        detector_leptons=reader.detector_leptons(),
        detector_missing_pt=nth(*collections["missing_et"]["MET"], 0, 0) if "missing_et" in collections else None,
    )


def in_gev(collections: Collections, settings: Settings) -> Collections:
    """With the masses that Delphes left in MeV converted. Some of its versions give tracks the right ones."""
    converted = dict(collections)
    for name, leaves in collections.items():
        if "Mass" not in leaves:
            continue
        offsets, mass = leaves["Mass"]
        if name == "particles":
            in_mev = Record(leaves, settings).is_in_mev()
        else:
            in_mev = np.diff(np.searchsorted(np.flatnonzero(mass > LIGHTEST_IN_MEV), offsets)) > np.diff(offsets) / 4
        if in_mev.any():
            scaled = mass * np.where(in_mev, MEV, 1.0)[owners(offsets)]
            converted[name] = leaves | {"Mass": Ragged(offsets, scaled.astype(mass.dtype))}
    return converted


class _Reader:
    def __init__(self, collections: Collections, needs: Needs, record: Record | None) -> None:
        self.collections, self.settings, self.record = collections, needs.settings, record

    def measured(self, collection: str, rows: np.ndarray | None = None, default_mass: float = 0.0) -> Measured:
        leaves = self.collections[collection]
        offsets, pt = leaves.get("ET") or leaves["PT"]

        def leaf(name: str, default: float = 0.0) -> np.ndarray:
            return leaves[name].values if name in leaves else np.full(len(pt), default, pt.dtype)

        charge = leaves["Charge"].values if "Charge" in leaves else np.zeros(len(pt), np.int8)
        rows = np.arange(len(pt)) if rows is None else rows
        return Measured(offsets, rows, pt, leaf("Eta"), leaf("Phi"), leaf("Mass", default_mass), charge)

    def hadrons(self, kind: int) -> Measured | None:
        return self.measured("particles", self.record.of_kind(kind)) if self.record else None

    def event_ids(self, entries: np.ndarray) -> np.ndarray:
        """From the generator's particles that are not pile-up or, without a record, from the detector's."""
        if "skim" in self.collections:
            return self.collections["skim"]["ID"].values[entries]
        name = next(name for name in ("particles", "tracks", "particle_flow", "towers") if name in self.collections)
        leaves = self.collections[name]
        offsets, pt = leaves.get("ET") or leaves["PT"]
        keep = leaves["IsPU"].values == 0 if self.record and "IsPU" in leaves else np.ones(len(pt), bool)
        return identity.event_ids(offsets, pt, leaves["Phi"].values, keep, entries)

    def truth(self) -> View:
        assert self.record
        stable, is_invisible = self.record.stable, self.record.is_invisible
        visible = self.measured("particles", stable[~is_invisible])
        if not self.settings.leptons.remove:
            return View({"particles": visible}, None, None)
        invisible = visible._replace(rows=stable[is_invisible]).four_vectors()
        missing = vector_sums(invisible.offsets, invisible.p4[:, :2])
        return View({"particles": visible}, _leptons_among(visible, self.record.pid), missing)

    def reco(self) -> View:
        leptons = self.detector_leptons()
        if "towers" in self.collections and self.settings.reco.constituents == "towers":
            return View({"towers": self.measured("towers")}, leptons, self._missing())

        name = "tracks" if "tracks" in self.collections else "particle_flow"
        leaves = self.collections[name]
        everything = self.measured(name, default_mass=PION_MASS)  # older Delphes gives tracks no mass
        is_track = np.ones(len(everything.pt), bool) if name == "tracks" else everything.charge != 0
        is_pileup = is_track & self._is_pileup(leaves, everything)
        tracks = everything._replace(rows=np.flatnonzero(is_track & ~is_pileup))
        if name == "tracks":
            photons, neutral_hadrons = self.measured("photons"), self.measured("neutral_hadrons")
        else:
            massless, is_photon = everything._replace(mass=np.zeros_like(everything.pt)), leaves["PID"].values == PHOTON
            photons = massless._replace(rows=np.flatnonzero(~is_track & is_photon))
            neutral_hadrons = massless._replace(rows=np.flatnonzero(~is_track & ~is_photon))
        if leptons is None and "PID" in leaves:
            leptons = _leptons_among(tracks, leaves["PID"].values)
        parts = {"tracks": tracks, "photons": photons, "neutral_hadrons": neutral_hadrons}
        return View(parts, leptons, self._missing())

    def _is_pileup(self, leaves: dict[str, Ragged], tracks: Measured) -> np.ndarray:
        flags = [leaves[flag].values != 0 for flag in self.settings.reco.pileup_flags if flag in leaves]
        if not flags and "DZ" in leaves:
            return pileup.from_other_vertices(tracks.offsets, leaves["DZ"].values, tracks.pt, tracks.charge != 0)
        return np.any(flags, axis=0) if flags else np.zeros(len(tracks.pt), bool)

    def detector_leptons(self) -> LeptonCandidates | None:
        if "electrons" not in self.collections:
            return None
        return LeptonCandidates(self.measured("electrons"), self.measured("muons"), isolated=True)

    def _missing(self) -> np.ndarray | None:
        leaves = self.collections.get("missing_et", {})
        if not {"MET", "Phi"} <= leaves.keys():
            return None
        size, phi = (nth(*leaves[name], 0, 0).astype(np.float64) for name in ("MET", "Phi"))
        return np.stack([size * np.cos(phi), size * np.sin(phi)], axis=1)


def _leptons_among(particles: Measured, pid: np.ndarray) -> LeptonCandidates:
    magnitude = np.abs(pid[particles.rows])
    electrons, muons = (particles._replace(rows=particles.rows[magnitude == kind]) for kind in (ELECTRON, MUON))
    return LeptonCandidates(electrons, muons, isolated=False)
