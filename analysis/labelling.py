"""Subjets, and which of them come from a b quark."""

from collections import Counter

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, joined, kernel, owners, rows_of, rows_where, sums
from colourtag.analysis.clustering import Jets, anti_kt
from colourtag.analysis.constituents import four_vectors, magnitude_in
from colourtag.analysis.events import Events, unflagged
from colourtag.analysis.kinematics import PHI, Y, delta_r2, polar
from colourtag.analysis.settings import Labelling, Settings

WEAKLY_DECAYING_B_HADRONS = (511, 521, 531, 541, 5122, 5132, 5232, 5332)
GHOST_SCALE = 1e-30  # too soft to change any sum of momenta, even in the last bit
# Particles this many subjet radii beyond the cone that subjets must lie in are left out of their clustering.
MARGIN_IN_RADII = 3.5


def label_sources(events: Events, labelling: Labelling, dropped: Counter[str]) -> Particles:
    """The b partons, or B hadrons, of each event."""
    record = events["particles"]
    if labelling.method == "partons":
        keep = magnitude_in(record["PID"], [5]) & magnitude_in(record["Status"], labelling.parton_statuses)
    else:
        keep = magnitude_in(record["PID"], WEAKLY_DECAYING_B_HADRONS)
    everything = np.ones(len(record["PID"].offsets) - 1, bool)
    return four_vectors(record, keep & unflagged(record, ["IsPU"]), everything, dropped, min_pt=labelling.min_pt)


def label_reach(settings: Settings) -> float:
    """How far from the jet a parton or hadron can be and still label one of its subjets."""
    # A ghost joins a subjet within one radius of it, and the axis may move afterwards.
    by_parton = settings.labelling.method == "partons"
    return settings.subjets.max_delta_r + (settings.labelling.max_delta_r if by_parton else _margin(settings))


def _margin(settings: Settings) -> float:
    return MARGIN_IN_RADII * settings.subjets.radius


@kernel
def _in_boxes(
    offsets: np.ndarray, p4: np.ndarray, event: np.ndarray, centres: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    inside, totals = np.zeros(len(p4), np.bool_), np.zeros(len(event))
    cosine = np.cos(reach) if reach < np.pi else -2.0
    for centre in range(len(event)):
        low, high = np.tanh(centres[centre, Y] - reach), np.tanh(centres[centre, Y] + reach)
        along_x, along_y = np.cos(centres[centre, PHI]), np.sin(centres[centre, PHI])
        for i in range(offsets[event[centre]], offsets[event[centre] + 1]):
            px, py, pz, energy = p4[i, 0], p4[i, 1], p4[i, 2], p4[i, 3]
            pt = np.sqrt(px * px + py * py)
            found = (px * along_x + py * along_y >= cosine * pt) & (pz >= low * energy) & (pz <= high * energy)
            inside[i] |= found
            totals[centre] += pt * found
    return inside, totals


def in_boxes(particles: Particles, centres: Ragged, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Which particles are within `reach`, in both y and φ, of one of their event's centres; and each centre's pT.

    Unlike a cone, a box needs no logarithm or arc tangent for each particle.
    """
    return _in_boxes(particles.offsets, particles.p4, owners(centres.offsets), centres.values, reach)


def _surroundings(particles: Particles, centres: Ragged, cone: float, settings: Settings) -> Particles:
    """The particles that can matter to the subjets within `cone` of an event's centres."""
    return particles.where(in_boxes(particles, centres, cone + _margin(settings))[0])


def subjets_at_partons(particles: Particles, partons: Particles, settings: Settings) -> np.ndarray:
    """How many subjets of each event are near enough to a parton to be labelled, wherever the large jet is."""
    centres, cone = Ragged(partons.offsets, polar(partons.p4)), settings.labelling.max_delta_r
    around = _surroundings(particles, centres, cone, settings)
    subjets = anti_kt(around, settings.subjets.radius, settings.subjets.min_pt, few=True)
    _, candidate, distance = _distances(subjets, partons)
    return sums(subjets.offsets, np.isin(np.arange(len(subjets.p4)), candidate[distance < cone**2]))


def labelled_subjets(
    particles: Particles, sources: Particles, axes: np.ndarray, settings: Settings
) -> tuple[Jets, Particles, np.ndarray]:
    """The subjets around each axis, the particles that their `members` point into, and which are b-subjets."""
    cone = settings.subjets.max_delta_r
    clustered = real = _surroundings(particles, Ragged(np.arange(len(axes) + 1), axes), cone, settings)
    by_ghosts = settings.labelling.method == "hadrons"
    if by_ghosts:
        clustered = joined(real, sources._replace(p4=sources.p4 * GHOST_SCALE))
    subjets = anti_kt(clustered, settings.subjets.radius, settings.subjets.min_pt)
    subjets = subjets.at(rows_where(subjets.offsets, delta_r2(subjets.polar, axes[owners(subjets.offsets)]) < cone**2))
    if not by_ghosts:
        return subjets, clustered, _nearest(subjets, sources, settings.labelling.max_delta_r)

    event = owners(clustered.offsets)
    is_ghost = np.arange(len(event)) - clustered.offsets[event] >= np.diff(real.offsets)[event]
    offsets, rows = subjets.members
    without_ghosts = rows_where(offsets, ~is_ghost[rows])
    members = without_ghosts._replace(values=rows[without_ghosts.values])
    return subjets._replace(members=members), clustered, sums(offsets, is_ghost[rows]) > 0


def _distances(subjets: Jets, partons: Particles) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each parton a list of its event's subjets: the offsets, the subjets' rows, and ΔR² to each."""
    offsets, candidate = rows_of(subjets.offsets, owners(partons.offsets))
    return offsets, candidate, delta_r2(subjets.polar[candidate], polar(partons.p4)[owners(offsets)])


def _nearest(subjets: Jets, partons: Particles, max_delta_r: float) -> np.ndarray:
    """Each parton labels its nearest subjet, if that is near enough."""
    offsets, candidate, distance = _distances(subjets, partons)
    nearest = np.lexsort((distance, owners(offsets)))[offsets[:-1][np.diff(offsets) > 0]]
    is_b = np.zeros(len(subjets.p4), bool)
    is_b[candidate[nearest[distance[nearest] < max_delta_r**2]]] = True
    return is_b
