"""The one place that turns Delphes' branches into what the analysis takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from colourtag.analysis.arrays import Ragged, nth, owners, vector_sums
from colourtag.analysis.objects import identity, pileup
from colourtag.analysis.objects.events import DetectorJets, Events, LeptonCandidates, Measured, View
from colourtag.analysis.objects.leptons import ELECTRON, MUON, track_isolation
from colourtag.analysis.settings import Settings
from colourtag.common.errors import UnsuitableError
from colourtag.processors.inputs import advice, coverage
from colourtag.processors.inputs.batches import Batch, Collections
from colourtag.processors.inputs.leaves import ANGLES, ISOLATION, LackError, Needs
from colourtag.processors.inputs.record import B_HADRON, Record

PION_MASS = 0.13957
PHOTON = 22
MEV = 1e-3
LIGHTEST_IN_MEV = 100  # a muon
CROWDED = 200  # tracks an event, on average: more than collisions without pile-up have


@contextmanager
def advising(batch: Batch, needs: Needs) -> Iterator[None]:
    """Turns a LackError into an UnsuitableError that says what to do."""
    try:
        yield
    except LackError as lack:
        raise advice.refusal(lack, batch, needs, lambda changed: _read(batch, changed)[1]) from None


def read(batch: Batch, needs: Needs) -> tuple[Collections, Events]:
    """The leaves that an analysis needs of a batch, and the events that they describe."""
    with advising(batch, needs):
        return _read(batch, needs)


def _read(batch: Batch, needs: Needs) -> tuple[Collections, Events]:
    collections = batch.collections(needs)
    coverage.require_skim_covers(collections, needs, batch.source)
    return collections, _events(batch, collections, needs)


def _events(batch: Batch, collections: Collections, needs: Needs) -> Events:
    settings = needs.settings
    reader = _Reader(in_gev(collections, settings), settings)
    reader.require_usable_record(at_truth="truth" in needs.levels)

    b_partons = b_hadrons = charm_hadrons = None
    if reader.record and settings.labelling.method == "partons":
        b_partons = reader.measured("particles", reader.record.b_partons())
    elif reader.record:
        b_hadrons = reader.measured("particles", reader.record.of_kind(B_HADRON))
        charm_hadrons = reader.charm()

    views = {level: reader.truth() if level == "truth" else reader.reco() for level in needs.levels}
    missing_et = collections.get("missing_et", {})
    named_leaves = {
        f"{collection}.{leaf}": values
        for collection, leaves in needs.named_leaves(batch.catalogue).items()
        for leaf, values in batch.collection(collection, leaves).items()
    }
    return Events(
        source=batch.source,
        weights=collections["event"]["Weight"].values.astype(np.float64),
        alternative_weights=collections.get("weights", {}).get("Weight"),
        ids=reader.event_ids,
        b_partons=b_partons,
        b_hadrons=b_hadrons,
        charm_hadrons=charm_hadrons,
        views=views,
        detector_leptons=reader.detector_leptons(),
        detector_missing_pt=nth(*missing_et["MET"], 0, 0) if "MET" in missing_et else None,
        leaves=named_leaves,
        extras=_Extras(batch, needs),
    )


class _Extras:
    """Reads the objects that only some analyses use."""

    def __init__(self, batch: Batch, needs: Needs) -> None:
        self.batch = batch
        self.needs = needs

    def _collection(self, role: str, leaves: list[str], optional: tuple[str, ...] = ()) -> dict[str, Ragged]:
        try:
            present = self.needs.require(self.batch.catalogue, role, leaves, optional)
        except LackError as lack:
            way_out = lack.renaming or "This file cannot serve this analysis, because the analysis reads it."
            if self.needs.collection_name("skim") in self.batch.catalogue:
                way_out = "This skim does not have it; skim a source that does."
            raise UnsuitableError(f"{self.batch.source}: {lack.cause}. {way_out}") from None
        return self.batch.collection(self.needs.collection_name(role), present)

    def photons(self) -> Measured:
        role = "isolated_photons"
        reader = _Reader({role: self._collection(role, ["PT", *ANGLES], ISOLATION)}, self.needs.settings)
        return reader.isolated(role, self.needs.settings.leptons.max_electron_isolation_var)

    def detector_jets(self, tag: str) -> DetectorJets:
        leaves = self._collection("jets", [tag, *ANGLES])
        return DetectorJets(leaves[tag].offsets, leaves["Eta"].values, leaves["Phi"].values, leaves[tag].values)

    def with_leptons(self) -> Events:
        needs = replace(self.needs, settings=self.needs.settings.changed({"leptons.remove": True}))
        with advising(self.batch, needs):
            return _events(self.batch, self.batch.collections(needs), needs)


def in_gev(collections: Collections, settings: Settings) -> Collections:
    """With the masses that Delphes left in MeV converted. Some of its versions give tracks the right ones."""
    converted = dict(collections)
    for role, leaves in collections.items():
        if "Mass" not in leaves:
            continue
        offsets, mass = leaves["Mass"]
        if role == "particles":
            in_mev = Record(leaves, settings).is_in_mev()
        else:
            heavy_tracks = np.diff(np.searchsorted(np.flatnonzero(mass > LIGHTEST_IN_MEV), offsets))
            in_mev = heavy_tracks > np.diff(offsets) / 4
        if in_mev.any():
            scaled = mass * np.where(in_mev, MEV, 1.0)[owners(offsets)]
            converted[role] = leaves | {"Mass": Ragged(offsets, scaled.astype(mass.dtype))}
    return converted


class _Reader:
    def __init__(self, collections: Collections, settings: Settings) -> None:
        self.collections = collections
        self.settings = settings
        self.record = Record(collections["particles"], settings) if "particles" in collections else None
        self.tracks: Measured | None = None  # of the hard collision, once the reco level has been read

    def require_usable_record(self, at_truth: bool) -> None:
        if self.record is None or "skim" in self.collections:  # a skim's source was checked when it was made
            return
        if at_truth:
            self.record.require_whole()
        if self.settings.labelling.method != "leading" or self.settings.b_tagging.weights:
            self.record.require_labels()

    def measured(self, role: str, rows: np.ndarray | None = None, default_mass: float = 0.0) -> Measured:
        """Some rows of a collection, or all."""
        leaves = self.collections[role]
        offsets, pt = leaves.get("ET") or leaves["PT"]

        def leaf(name: str, default: float = 0.0) -> np.ndarray:
            return leaves[name].values if name in leaves else np.full(len(pt), default, pt.dtype)

        charge = leaves["Charge"].values if "Charge" in leaves else np.zeros(len(pt), np.int8)
        if rows is None:
            rows = np.arange(len(pt))
        return Measured(offsets, rows, pt, leaf("Eta"), leaf("Phi"), leaf("Mass", default_mass), charge)

    def charm(self) -> Measured | None:
        assert self.record
        rows = self.record.charm()
        if rows is not None:
            return self.measured("particles", rows)
        if self.settings.b_tagging.weights:
            raise LackError(
                "its generator record is filtered: it has B hadrons, but neither charm hadrons nor charm quarks, so "
                "b-tagging by weights would take charm subjets for light ones"
            )
        return None

    def event_ids(self, entries: np.ndarray) -> np.ndarray:
        """From the generator's particles that are not pile-up or, without a record, from the detector's."""
        if "skim" in self.collections:
            return self.collections["skim"]["ID"].values[entries]
        role = next(role for role in ("particles", "tracks", "particle_flow", "towers") if role in self.collections)
        leaves = self.collections[role]
        offsets, pt = leaves.get("ET") or leaves["PT"]
        keep = leaves["IsPU"].values == 0 if self.record and "IsPU" in leaves else np.ones(len(pt), bool)
        return identity.event_ids(offsets, pt, leaves["Phi"].values, keep, entries)

    def truth(self) -> View:
        assert self.record
        stable = self.record.stable
        is_invisible = self.record.is_invisible
        visible = self.measured("particles", stable[~is_invisible])
        if not self.settings.leptons.remove:
            return View({"particles": visible}, None, None)
        invisible = visible._replace(rows=stable[is_invisible]).four_vectors()
        missing = vector_sums(invisible.offsets, invisible.p4[:, :2])
        return View({"particles": visible}, _leptons_among(visible, self.record.pid), missing)

    def reco(self) -> View:
        if self.settings.reco.constituents == "towers":
            return View({"towers": self.measured("towers")}, self.detector_leptons(), self._missing())

        role = "tracks" if "tracks" in self.collections else "particle_flow"
        leaves = self.collections[role]
        everything = self.measured(role, default_mass=PION_MASS)  # older Delphes gives tracks no mass
        if role == "tracks":
            tracks = everything
            photons = self.measured("photons")
            neutral_hadrons = self.measured("neutral_hadrons")
        else:
            is_neutral = everything.charge == 0
            is_photon = leaves["PID"].values == PHOTON
            massless = everything._replace(mass=np.zeros_like(everything.pt))
            tracks = everything._replace(rows=np.flatnonzero(~is_neutral))
            photons = massless._replace(rows=np.flatnonzero(is_neutral & is_photon))
            neutral_hadrons = massless._replace(rows=np.flatnonzero(is_neutral & ~is_photon))
        self.tracks = self._of_hard_collision(tracks, leaves)

        leptons = self.detector_leptons()
        if leptons is None and "PID" in leaves:
            leptons = _leptons_among(self.tracks, leaves["PID"].values)
        constituents = {"tracks": self.tracks, "photons": photons, "neutral_hadrons": neutral_hadrons}
        return View(constituents, leptons, self._missing())

    def _of_hard_collision(self, tracks: Measured, leaves: dict[str, Ragged]) -> Measured:
        flags = [leaves[flag].values != 0 for flag in self.settings.reco.pileup_flags if flag in leaves]
        if flags:
            is_pileup = np.any(flags, axis=0)
        elif "DZ" in leaves:
            is_pileup = pileup.from_other_vertices(tracks.offsets, leaves["DZ"].values, tracks.pt, tracks.charge != 0)
        else:
            self._require_no_pileup(tracks)
            return tracks
        return tracks._replace(rows=tracks.rows[~is_pileup[tracks.rows]])

    def _require_no_pileup(self, tracks: Measured) -> None:
        keeps_pileup_on_purpose = not self.settings.reco.pileup_flags
        events = len(tracks.offsets) - 1
        if keeps_pileup_on_purpose or len(tracks.rows) <= CROWDED * events:
            return
        is_full = pileup.fills_the_tracker(tracks.four_vectors())
        if is_full.sum() > max(events / 2, 2):
            raise LackError(
                f"its events have pile-up, with {len(tracks.rows) / events:.0f} tracks each, but the tracks have "
                f"neither {' nor '.join(self.settings.reco.pileup_flags)} nor DZ to tell it by"
            )

    def detector_leptons(self) -> LeptonCandidates | None:
        if "electrons" not in self.collections:
            return None
        electrons = self.isolated("electrons", self.settings.leptons.max_electron_isolation_var)
        muons = self.isolated("muons", self.settings.leptons.max_muon_isolation_var)
        return LeptonCandidates(electrons, muons, isolated=True)

    def isolated(self, role: str, limit: float) -> Measured:
        """Some cards, such as those of CMS Phase II, store every lepton, and leave this cut to the analysis."""
        leaves = self.collections[role]
        leptons = self.measured(role)
        stored = [leaves[name].values for name in ISOLATION if name in leaves]
        if stored:
            # The two differ in how they subtract pile-up, and a card may have cut on either.
            isolation = np.min(stored, axis=0)
        elif self.tracks and "Phi" in leaves:
            isolation = track_isolation(leptons, self.tracks, self.settings.leptons.isolation_radius)
        else:
            return leptons
        return leptons._replace(rows=np.flatnonzero(~(isolation > np.float32(limit))))

    def _missing(self) -> np.ndarray | None:
        leaves = self.collections.get("missing_et", {})
        if not {"MET", "Phi"} <= leaves.keys():
            return None
        size = nth(*leaves["MET"], 0, 0).astype(np.float64)
        phi = nth(*leaves["Phi"], 0, 0).astype(np.float64)
        return np.stack([size * np.cos(phi), size * np.sin(phi)], axis=1)


def _leptons_among(particles: Measured, pid: np.ndarray) -> LeptonCandidates:
    magnitude = np.abs(pid[particles.rows])
    electrons = particles._replace(rows=particles.rows[magnitude == ELECTRON])
    muons = particles._replace(rows=particles.rows[magnitude == MUON])
    return LeptonCandidates(electrons, muons, isolated=False)
