"""Isolated electrons and muons, which are no part of any jet."""

from typing import NamedTuple

import numpy as np

from colourtag.analysis import settings
from colourtag.analysis.arrays import Particles, Ragged, joined, owners, ranks, rows_of, rows_where, sums, vector_sums
from colourtag.analysis.kinematics import PT, delta_r2, polar, pseudorapidity, wrap
from colourtag.analysis.objects.events import LeptonCandidates, Measured

ELECTRON, MUON = 11, 13
SAME_TRACK = 0.01  # in ΔR
OWN_RADIATION = 0.1  # photons and towers this near a lepton belong to it


class Leptons(NamedTuple):
    """For each event a list, hardest first."""

    particles: Particles
    flavour: np.ndarray

    def at(self, rows: Ragged) -> "Leptons":
        return Leptons(self.particles.at(rows), self.flavour[rows.values])

    def where(self, keep: np.ndarray) -> "Leptons":
        return self.at(rows_where(self.particles.offsets, keep))

    def take(self, events: np.ndarray) -> "Leptons":
        return self.at(rows_of(self.particles.offsets, events))

    def within_acceptance(self, rule: settings.Leptons) -> "Leptons":
        p4 = self.particles.p4
        return self.where((polar(p4)[:, PT] > rule.min_pt) & (np.abs(pseudorapidity(p4)) < rule.max_eta))


def largest_vector_pt(leptons: Leptons, missing: np.ndarray) -> np.ndarray:
    """For each event the pT of its leptons' sum, with or without the missing momentum, whichever is larger."""
    of_leptons = vector_sums(leptons.particles.offsets, leptons.particles.p4[:, :2])
    return np.maximum(np.hypot(*of_leptons.T), np.hypot(*(of_leptons + missing).T))


def _neighbours(centres: Particles, particles: Particles) -> tuple[Ragged, np.ndarray, np.ndarray]:
    """For each centre the rows of its event's particles; and of each of those its pT, and ΔR² to the centre."""
    rows = rows_of(particles.offsets, owners(centres.offsets))
    points = polar(particles.p4.take(rows.values, axis=0))
    return rows, points[:, PT], delta_r2(points, polar(centres.p4)[owners(rows.offsets)])


def isolated_leptons(
    candidates: LeptonCandidates | None, particles: Particles, wanted: np.ndarray, rule: settings.Leptons
) -> Leptons:
    if candidates is None:
        return Leptons(particles.at(Ragged(np.zeros_like(particles.offsets), np.empty(0, int))), np.empty(0, np.int8))
    min_pt = 0.0 if candidates.isolated else rule.min_pt
    electrons = candidates.electrons.four_vectors(wanted, min_pt=min_pt)
    muons = candidates.muons.four_vectors(wanted, min_pt=min_pt)
    both = joined(electrons, muons)
    event = owners(both.offsets)
    is_electron = ranks(both.offsets) < np.diff(electrons.offsets)[event]
    leptons = Leptons(both, np.where(is_electron, ELECTRON, MUON).astype(np.int8))

    hardest_first = np.lexsort((-polar(both.p4)[:, PT], event))
    leptons = leptons.at(Ragged(both.offsets, hardest_first))
    if candidates.isolated:
        return leptons
    return leptons.where(_is_isolated(leptons.particles, particles, rule))


def _is_isolated(leptons: Particles, particles: Particles, rule: settings.Leptons) -> np.ndarray:
    """Other leptons do not count, since those of a boosted Z lie close; nor do a lepton's own photons."""
    hadronic = particles.where(~_belong_to(leptons, particles, neutrals_too=True))
    rows, pt, distance = _neighbours(leptons, hadronic)
    around = sums(rows.offsets, pt * (distance < rule.isolation_radius**2))
    return around < rule.max_isolation * polar(leptons.p4)[:, PT]


def track_isolation(leptons: Measured, tracks: Measured, radius: float) -> np.ndarray:
    """For each lepton, the pT of the tracks within `radius` of it, over its own.

    The lepton's own track does not count, nor does the hardest other one, which may be the second lepton of a Z
    boson. So this is never more than what Delphes measures, in its wider cone and with the neutral particles.
    """
    event_of_lepton = owners(leptons.offsets)
    offsets, places = rows_of(np.searchsorted(tracks.rows, tracks.offsets), event_of_lepton)
    track, lepton = tracks.rows[places], owners(offsets)
    distance = np.hypot(tracks.eta[track] - leptons.eta[lepton], wrap(tracks.phi[track] - leptons.phi[lepton]))
    pt_in_cone = np.where((SAME_TRACK < distance) & (distance < radius), tracks.pt[track], 0.0)

    hardest = np.zeros(len(leptons.pt))
    np.maximum.at(hardest, lepton, pt_in_cone)
    around = sums(offsets, pt_in_cone) - hardest
    return np.divide(around, leptons.pt, out=np.zeros_like(around), where=leptons.pt > 0)


def _belong_to(leptons: Particles, particles: Particles, neutrals_too: bool) -> np.ndarray:
    rows, _, distance = _neighbours(leptons, particles)
    is_neutral = particles.charge[rows.values] == 0
    own = np.where(is_neutral, neutrals_too & (distance < OWN_RADIATION**2), distance < SAME_TRACK**2)
    belongs = np.zeros(len(particles.p4), bool)
    belongs[rows.values[own]] = True
    return belongs


def without_leptons(particles: Particles, leptons: Leptons, in_towers: bool) -> Particles:
    if not len(leptons.flavour):
        return particles
    return particles.where(~_belong_to(leptons.particles, particles, neutrals_too=in_towers))
