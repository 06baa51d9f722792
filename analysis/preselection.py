"""Cheap conditions that every selected event meets, so that most events need not be clustered whole."""

from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, kernel, owners, rows_of, rows_where
from colourtag.analysis.kinematics import PHI, Y, delta_r2, offset, polar
from colourtag.analysis.labelling import in_boxes, label_reach, subjets_at_partons
from colourtag.analysis.settings import Settings

ROUNDING = 1e-9
DIRECTIONS = 8
# An anti-kt jet's axis moves as it grows, which leaves constituents up to 1.5 radii from it.
JET_EXTENT_IN_RADII = 2.0


class Regions(NamedTuple):
    """For each pair of partons or hadrons that could label two subjets of one central jet, where that jet would be."""

    event: np.ndarray
    phi: np.ndarray  # the middle of the range that its axis would lie in
    half_width: np.ndarray
    lowest_y: np.ndarray  # this and the next bound its constituents
    highest_y: np.ndarray


def jet_regions(sources: Particles, settings: Settings) -> Regions:
    reach, jet = label_reach(settings) + ROUNDING, settings.jet
    points, event = polar(sources.p4), owners(sources.offsets)
    offsets, second = rows_of(sources.offsets, event)
    first = owners(offsets)
    one, other = points[first], points[second]
    lowest = np.maximum(np.maximum(one[:, Y], other[:, Y]) - reach, -jet.max_rapidity)
    highest = np.minimum(np.minimum(one[:, Y], other[:, Y]) + reach, jet.max_rapidity)
    half_gap = offset(other, one)[1] / 2
    # With a reach this long, the jet could also lie the other way round the circle.
    half_width = reach - np.abs(half_gap) if reach < np.pi / 2 else np.full(len(first), np.pi)
    extent = JET_EXTENT_IN_RADII * jet.radius
    regions = (event[first], one[:, PHI] + half_gap, half_width, lowest - extent, highest + extent)
    possible = (first < second) & (lowest < highest) & (delta_r2(one, other) < (2 * reach) ** 2)
    return Regions(*(column[possible] for column in regions))


@kernel
def _half_plane_bounds(offsets: np.ndarray, p4: np.ndarray, regions: Regions) -> np.ndarray:
    bounds = np.zeros(len(offsets) - 1)
    for region, event in enumerate(regions.event):
        half_step = regions.half_width[region] / DIRECTIONS
        angles = regions.phi[region] + (2 * np.arange(DIRECTIONS) + 1 - DIRECTIONS) * half_step
        x, y, totals = np.cos(angles), np.sin(angles), np.zeros(DIRECTIONS)
        low, high = np.tanh(regions.lowest_y[region]), np.tanh(regions.highest_y[region])
        for i in range(offsets[event], offsets[event + 1]):
            inside = (p4[i, 2] >= low * p4[i, 3]) & (p4[i, 2] <= high * p4[i, 3])
            px, py = p4[i, 0] * inside, p4[i, 1] * inside
            for step in range(DIRECTIONS):
                totals[step] += max(px * x[step] + py * y[step], 0.0)
        bounds[event] = max(bounds[event], totals.max() / np.cos(half_step))
    return bounds


def could_pass(particles: Particles, sources: Particles, regions: Regions, settings: Settings) -> np.ndarray:
    """Whether a jet in one of an event's regions could reach the pT cut, and two subjets lie at the partons.

    A jet's momentum along any direction is at most the sum over the region's particles that point along it, and one
    of the directions tried is within half a step of the jet's own.
    """
    passes = _half_plane_bounds(particles.offsets, particles.p4, regions) * (1 + ROUNDING) >= settings.jet.min_pt
    if settings.labelling.method == "partons":
        doubtful = passes & ~_two_clear_cores(particles, sources, settings)
        passes[doubtful] = subjets_at_partons(particles.take(doubtful), sources.take(doubtful), settings) >= 2
    return passes


def _two_clear_cores(particles: Particles, partons: Particles, settings: Settings) -> np.ndarray:
    """Partons that lie apart, each amid enough pT, nearly always have two subjets. Checking would only cost time."""
    points, subjets = polar(partons.p4), settings.subjets
    cores = in_boxes(particles, Ragged(partons.offsets, points), subjets.radius / 2)[1]
    offsets, hard = rows_where(partons.offsets, cores > subjets.min_pt)
    clear = np.diff(offsets) >= 2
    first = offsets[:-1][clear]
    clear[clear] = delta_r2(points[hard[first]], points[hard[first + 1]]) > (1.5 * subjets.radius) ** 2
    return clear
