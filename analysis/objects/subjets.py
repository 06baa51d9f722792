"""Subjets, their flavours, and which two of them are a and b."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, joined, owners, ranks, rows_of, rows_where, sums
from colourtag.analysis.clustering import Clustered, anti_kt
from colourtag.analysis.kinematics import delta_r2, in_boxes, polar
from colourtag.analysis.objects.events import Events
from colourtag.analysis.settings import Settings

BOTTOM, CHARM, LIGHT, UNKNOWN = 5, 4, 0, -1
GHOST_SCALE = 1e-30  # too soft to change any sum of momenta, even in the last bit
# Particles this many subjet radii beyond the cone that subjets must lie in are left out of their clustering.
MARGIN_IN_RADII = 3.5
# An anti-kt jet's axis moves as it grows, which leaves constituents up to 1.5 radii from it.
EXTENT_IN_RADII = 2.0


class Labels(NamedTuple):
    """What gives subjets their flavour: b partons, or B and charm hadrons."""

    bottom: Particles
    charm: Particles | None

    def take(self, events: np.ndarray) -> "Labels":
        return Labels(self.bottom.take(events), self.charm and self.charm.take(events))


class Subjets(NamedTuple):
    """A list for each large jet."""

    clustered: Clustered
    particles: Particles  # that the members point into
    flavour: np.ndarray
    is_b: np.ndarray  # a and b are the two hardest of these

    def at(self, rows: Ragged) -> "Subjets":
        return Subjets(self.clustered.at(rows), self.particles, self.flavour[rows.values], self.is_b[rows.values])

    def take(self, jets: np.ndarray) -> "Subjets":
        return self.at(rows_of(self.clustered.offsets, jets))

    def where(self, keep: np.ndarray) -> "Subjets":
        return self.at(rows_where(self.clustered.offsets, keep))

    def has_two(self) -> np.ndarray:
        return sums(self.clustered.offsets, self.is_b) >= 2


def labels_of(events: Events, settings: Settings, dropped: Counter[str]) -> Labels | None:
    """None for events with no generator record."""
    rule = settings.labelling
    bottom, charm = (events.b_partons, None) if rule.method == "partons" else (events.b_hadrons, events.charm_hadrons)
    if bottom is None:
        return None
    return Labels(
        bottom.four_vectors(None, dropped, min_pt=rule.min_pt), charm and charm.four_vectors(min_pt=rule.min_pt)
    )


def label_distance(settings: Settings) -> float:
    """How far from a subjet a parton or hadron can be and still label it."""
    by_parton = settings.labelling.method == "partons"
    return settings.labelling.max_delta_r if by_parton else EXTENT_IN_RADII * settings.subjets.radius


def surroundings(particles: Particles, centres: Ragged, cone: float, settings: Settings) -> Particles:
    """The particles that can matter to the subjets within `cone` of an event's centres."""
    return particles.where(in_boxes(particles, centres, cone + MARGIN_IN_RADII * settings.subjets.radius)[0])


def subjet_sized_jets(particles: Particles, hadrons: Labels | None, settings: Settings, few: bool = False) -> Subjets:
    """All jets of the subjets' radius. `few` says that each event has few particles."""
    rule = settings.subjets
    return with_flavours(particles, hadrons, lambda inputs: anti_kt(inputs, rule.radius, rule.min_pt, few))


def with_flavours(particles: Particles, hadrons: Labels | None, cluster: Callable[[Particles], Clustered]) -> Subjets:
    """The jets that `cluster` finds. Hadrons join as ghosts, too soft to change a jet, and give the flavour."""
    if hadrons is None:
        clustered = cluster(particles)
        n_jets = len(clustered.p4)
        return Subjets(clustered, particles, np.full(n_jets, UNKNOWN, np.int8), np.zeros(n_jets, bool))

    # Ghosts carry their flavour in place of a charge, which is at most 1 for anything real.
    ghosts = [
        Particles(kind.offsets, kind.p4 * GHOST_SCALE, np.full_like(kind.charge, flavour))
        for kind, flavour in ((hadrons.bottom, BOTTOM), (hadrons.charm, CHARM))
        if kind is not None
    ]
    with_ghosts = joined(particles, *ghosts)
    clustered = cluster(with_ghosts)
    offsets, rows = clustered.members
    marks = with_ghosts.charge[rows]
    has_bottom, has_charm = (sums(offsets, marks == flavour) > 0 for flavour in (BOTTOM, CHARM))
    neither = UNKNOWN if hadrons.charm is None else LIGHT
    flavour = np.select([has_bottom, has_charm], [BOTTOM, CHARM], neither).astype(np.int8)
    real = rows_where(offsets, marks < CHARM)
    members = Ragged(real.offsets, rows[real.values])
    return Subjets(clustered._replace(members=members), with_ghosts, flavour, has_bottom)


def labelled_subjets(particles: Particles, labels: Labels | None, axes: np.ndarray, settings: Settings) -> Subjets:
    """The subjets around each axis. `particles` and `labels` have a list for each."""
    cone, method = settings.subjets.max_delta_r, settings.labelling.method
    around = surroundings(particles, Ragged(np.arange(len(axes) + 1), axes), cone, settings)
    subjets = subjet_sized_jets(around, None if method == "partons" else labels, settings)
    clustered = subjets.clustered
    subjets = subjets.where(delta_r2(clustered.polar, axes[owners(clustered.offsets)]) < cone**2)
    if method == "leading":
        return subjets._replace(is_b=ranks(subjets.clustered.offsets) < 2)
    if method == "partons" and labels:
        is_b = nearest_to(labels.bottom, subjets.clustered, settings.labelling.max_delta_r)
        return subjets._replace(is_b=is_b, flavour=np.where(is_b, BOTTOM, UNKNOWN).astype(np.int8))
    return subjets


def distances(partons: Particles, subjets: Clustered) -> tuple[Ragged, np.ndarray]:
    """For each parton the rows of its event's subjets, and ΔR² to each."""
    candidates = rows_of(subjets.offsets, owners(partons.offsets))
    return candidates, delta_r2(subjets.polar[candidates.values], polar(partons.p4)[owners(candidates.offsets)])


def nearest_to(partons: Particles, subjets: Clustered, max_delta_r: float) -> np.ndarray:
    """Each parton labels its nearest subjet, if that is near enough."""
    (offsets, candidate), distance = distances(partons, subjets)
    nearest_first = np.lexsort((distance, owners(offsets)))
    nearest = nearest_first[ranks(offsets) == 0]
    near_enough = nearest[distance[nearest] < max_delta_r**2]
    is_b = np.zeros(len(subjets.p4), bool)
    is_b[candidate[near_enough]] = True
    return is_b
