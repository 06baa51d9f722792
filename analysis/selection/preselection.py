"""Cheap conditions that every selected event meets, so that most events need not be clustered whole."""

from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, kernel, owners, rows_of, rows_where, sums
from colourtag.analysis.kinematics import PHI, Y, delta_r2, in_boxes, offset, polar
from colourtag.analysis.objects import subjets
from colourtag.analysis.objects.subjets import EXTENT_IN_RADII, Labels
from colourtag.analysis.settings import Settings

ROUNDING = 1e-9
DIRECTIONS = 8


class Places(NamedTuple):
    """For each pair of partons or hadrons that could label two subjets of one central jet, where that jet would be."""

    event: np.ndarray
    phi: np.ndarray  # the middle of the range that its axis would lie in
    half_width: np.ndarray
    lowest_y: np.ndarray  # this and the next bound its constituents
    highest_y: np.ndarray


def possible_places(sources: Particles, settings: Settings) -> Places:
    reach, jet = settings.subjets.max_delta_r + subjets.label_distance(settings) + ROUNDING, settings.jet
    points, event = polar(sources.p4), owners(sources.offsets)
    offsets, second = rows_of(sources.offsets, event)
    first = owners(offsets)
    one, other = points[first], points[second]
    lowest = np.maximum(np.maximum(one[:, Y], other[:, Y]) - reach, -jet.max_rapidity)
    highest = np.minimum(np.minimum(one[:, Y], other[:, Y]) + reach, jet.max_rapidity)
    half_gap = offset(other, one)[1] / 2
    # With a reach this long, the jet could also lie the other way round the circle.
    half_width = reach - np.abs(half_gap) if reach < np.pi / 2 else np.full(len(first), np.pi)
    extent = EXTENT_IN_RADII * jet.radius
    places = (event[first], one[:, PHI] + half_gap, half_width, lowest - extent, highest + extent)
    possible = (first < second) & (lowest < highest) & (delta_r2(one, other) < (2 * reach) ** 2)
    return Places(*(column[possible] for column in places))


@kernel
def _half_plane_bounds(offsets: np.ndarray, p4: np.ndarray, places: Places) -> np.ndarray:
    bounds = np.zeros(len(offsets) - 1)
    for place, event in enumerate(places.event):
        half_step = places.half_width[place] / DIRECTIONS
        angles = places.phi[place] + (2 * np.arange(DIRECTIONS) + 1 - DIRECTIONS) * half_step
        x, y, totals = np.cos(angles), np.sin(angles), np.zeros(DIRECTIONS)
        low, high = np.tanh(places.lowest_y[place]), np.tanh(places.highest_y[place])
        for i in range(offsets[event], offsets[event + 1]):
            inside = (p4[i, 2] >= low * p4[i, 3]) & (p4[i, 2] <= high * p4[i, 3])
            px, py = p4[i, 0] * inside, p4[i, 1] * inside
            for step in range(DIRECTIONS):
                totals[step] += max(px * x[step] + py * y[step], 0.0)
        bounds[event] = max(bounds[event], totals.max() / np.cos(half_step))
    return bounds


def could_reach_pt(particles: Particles, places: Places, settings: Settings) -> np.ndarray:
    """Whether a jet in one of an event's places could reach the pT cut.

    A jet's momentum along any direction is at most the sum over the place's particles that point along it, and one
    of the directions tried is within half a step of the jet's own.
    """
    return _half_plane_bounds(particles.offsets, particles.p4, places) * (1 + ROUNDING) >= settings.jet.min_pt


def could_pass(particles: Particles, sources: Particles, places: Places, settings: Settings) -> np.ndarray:
    """Whether a jet could reach the pT cut, and two subjets lie at the sources."""
    passes = could_reach_pt(particles, places, settings)
    doubtful = passes & ~_two_clear_cores(particles, sources, settings)
    passes[doubtful] = _subjets_at(sources.take(doubtful), particles.take(doubtful), settings) >= 2
    return passes


def _subjets_at(sources: Particles, particles: Particles, settings: Settings) -> np.ndarray:
    """How many subjets of each event could be labelled, wherever the large jet is."""
    cone = subjets.label_distance(settings)
    around = subjets.surroundings(particles, Ragged(sources.offsets, polar(sources.p4)), cone, settings)
    if settings.labelling.method == "hadrons":
        found = subjets.subjet_sized_jets(around, Labels(sources, None), settings, few=True)
        return sums(found.clustered.offsets, found.is_b)
    clustered = subjets.subjet_sized_jets(around, None, settings, few=True).clustered
    candidates, distance = subjets.distances(sources, clustered)
    is_near = np.zeros(len(clustered.p4), bool)
    is_near[candidates.values[distance < cone**2]] = True
    return sums(clustered.offsets, is_near)


def _two_clear_cores(particles: Particles, sources: Particles, settings: Settings) -> np.ndarray:
    """Sources that lie apart, each amid enough pT, nearly always have two subjets. Checking would only cost time."""
    points, rule = polar(sources.p4), settings.subjets
    cores = in_boxes(particles, Ragged(sources.offsets, points), rule.radius / 2)[1]
    offsets, hard = rows_where(sources.offsets, cores > rule.min_pt)
    clear = np.diff(offsets) >= 2
    first = offsets[:-1][clear]
    clear[clear] = delta_r2(points[hard[first]], points[hard[first + 1]]) > (1.5 * rule.radius) ** 2
    return clear
