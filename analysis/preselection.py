"""Cheap conditions that every selected event meets, so that most events need not be clustered whole."""

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, kernel, owners, rows_of, rows_where
from colourtag.analysis.kinematics import PHI, Y, delta_r2, offset, polar
from colourtag.analysis.labelling import in_boxes, label_reach, subjets_at_partons
from colourtag.analysis.settings import Settings

ROUNDING = 1e-9
DIRECTIONS = 8


def label_pairs(sources: Particles, settings: Settings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of partons or hadrons that could label two subjets of one central jet.

    For each pair: its event, and the middle and half-width of the range in φ that such a jet would lie in.
    """
    reach = label_reach(settings) + ROUNDING
    points, event = polar(sources.p4), owners(sources.offsets)
    offsets, second = rows_of(sources.offsets, event)
    first = owners(offsets)
    central = np.abs(points[:, Y]) < settings.jet.max_rapidity + reach
    close = delta_r2(points[first], points[second]) < (2 * reach) ** 2
    pairs = (first < second) & central[first] & central[second] & close
    first, second = first[pairs], second[pairs]
    half_gap = offset(points[second], points[first])[1] / 2
    # With a reach this long, the jet could also lie the other way round the circle.
    half_width = reach - np.abs(half_gap) if reach < np.pi / 2 else np.full(len(first), np.pi)
    return event[first], points[first, PHI] + half_gap, half_width


@kernel
def _half_plane_bounds(
    offsets: np.ndarray, p4: np.ndarray, event: np.ndarray, middle: np.ndarray, half_width: np.ndarray
) -> np.ndarray:
    bounds = np.zeros(len(offsets) - 1)
    for pair in range(len(event)):
        half_step = half_width[pair] / DIRECTIONS
        for step in range(DIRECTIONS):
            angle = middle[pair] + (2 * step + 1 - DIRECTIONS) * half_step
            x, y, total = np.cos(angle), np.sin(angle), 0.0
            for i in range(offsets[event[pair]], offsets[event[pair] + 1]):
                total += max(p4[i, 0] * x + p4[i, 1] * y, 0.0)
            bounds[event[pair]] = max(bounds[event[pair]], total / np.cos(half_step))
    return bounds


def could_pass(
    particles: Particles, sources: Particles, pairs: tuple[np.ndarray, ...], settings: Settings
) -> np.ndarray:
    """Whether a jet near one of an event's pairs could reach the pT cut, and two subjets lie at the partons.

    A jet's momentum along any direction is at most the sum over all particles that point along it, and one of the
    directions tried is within half a step of the jet's own.
    """
    passes = _half_plane_bounds(particles.offsets, particles.p4, *pairs) * (1 + ROUNDING) >= settings.jet.min_pt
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
