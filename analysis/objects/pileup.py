"""Taking the neutral particles of other collisions out of an event. Their tracks are gone before this.

SoftKiller's threshold (arXiv:1407.0408) measures the pile-up, and is zero without any. Beyond the tracker, and for
towers, it is applied as it is. Within the tracker a neutral is weighted instead, by the odds that it comes from the
hard collision: they grow with its pT, and with the hard collision's tracks around it.
"""

import numpy as np

from colourtag.analysis.arrays import Particles, kernel, owners, sums
from colourtag.analysis.kinematics import PHI, PT, Y, polar

TRACKER_REACH, CALORIMETER_REACH = 2.5, 4.9  # in rapidity
CELL = 0.4  # of SoftKiller's grid
CONE, CORE = 0.4, 0.03  # tracks count out to the first distance, and equally within the second
# The odds are (pT / threshold)^STEEPNESS × (ALONE + closeness to tracks / (threshold × CROWDED)).
STEEPNESS, ALONE, CROWDED = 1.5, 0.02, 700.0
LEAST_WEIGHT = 0.4
SAME_VERTEX_MM = 1.5  # wide enough for most tracks from the decay of a B hadron
HARD_TRACK_PT, FEWEST_PILEUP_TRACKS = 10.0, 40


def _grid(inner: float, outer: float) -> tuple[int, int]:
    """The cells in rapidity and in φ."""
    return int(2 * (outer - inner) / CELL + 0.5), int(2 * np.pi / CELL + 0.5)


@kernel
def _cell_maxima(
    offsets: np.ndarray, points: np.ndarray, inner: float, outer: float, rows: int, columns: int
) -> np.ndarray:
    """The largest pT in each cell of each event, where inner ≤ |y| < outer."""
    maxima = np.zeros((len(offsets) - 1, rows * columns))
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            if inner <= abs(points[i, Y]) < outer:
                along = points[i, Y] - np.copysign(inner, points[i, Y])  # the two sides, pushed together
                row = int((along / (outer - inner) + 1) / 2 * rows)
                column = int(points[i, PHI] % (2 * np.pi) / (2 * np.pi) * columns) % columns
                place = min(row, rows - 1) * columns + column
                maxima[event, place] = max(maxima[event, place], points[i, PT])
    return maxima


def soft_killer_threshold(offsets: np.ndarray, points: np.ndarray, inner: float, outer: float) -> np.ndarray:
    """For each event, the pT cut that leaves half of the cells empty."""
    maxima = _cell_maxima(offsets, points, inner, outer, *_grid(inner, outer))
    middle = maxima.shape[1] // 2
    return np.partition(maxima, middle, axis=1)[:, middle]


@kernel
def _closeness(offsets: np.ndarray, points: np.ndarray, is_track: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For the wanted particles, Σ pT / ΔR² over the tracks in a cone."""
    found = np.zeros(len(points))
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        tracks = points[start:stop][is_track[start:stop]].T.copy()
        for i in range(start, stop):
            for j in range(tracks.shape[1] if wanted[i] else 0):
                dphi = np.pi - abs(abs(tracks[PHI, j] - points[i, PHI]) - np.pi)
                distance = (tracks[Y, j] - points[i, Y]) ** 2 + dphi**2
                if distance < CONE**2:
                    found[i] += tracks[PT, j] / (distance + CORE**2)
    return found


@kernel
def _central_neutrals(offsets: np.ndarray, p4: np.ndarray, charge: np.ndarray) -> np.ndarray:
    counts, edge = np.zeros(len(offsets) - 1), np.tanh(TRACKER_REACH)
    for event in range(len(counts)):
        for i in range(offsets[event], offsets[event + 1]):
            counts[event] += (charge[i] == 0) & (abs(p4[i, 2]) < edge * p4[i, 3])
    return counts


def subtracted(particles: Particles, has_tracks: bool, min_energy: float) -> Particles:
    """A neutral that is weighted down to `min_energy` is dropped, as one measured at that would be."""
    # With fewer neutrals than half of the cells, the threshold is zero. That spares most events without pile-up.
    is_crowded = _central_neutrals(*particles) >= np.prod(_grid(0.0, TRACKER_REACH)) / 2
    if not is_crowded.any():
        return particles
    weights = np.ones(len(particles.p4))
    weights[is_crowded[owners(particles.offsets)]] = _weights(particles.take(is_crowded), has_tracks)
    if np.all(weights == 1):
        return particles
    weighted = particles._replace(p4=particles.p4 * weights[:, None])
    return weighted.where((weights == 1) | (weighted.p4[:, 3] > min_energy))


def _weights(particles: Particles, has_tracks: bool) -> np.ndarray:
    """For each particle, the factor on its momentum."""
    points = polar(particles.p4)
    is_neutral = particles.charge == 0
    event = owners(particles.offsets)

    # SoftKiller looks only at neutral particles, so the charged ones get no pT.
    neutrals = points.copy()
    neutrals[~is_neutral, PT] = 0
    central_threshold = soft_killer_threshold(particles.offsets, neutrals, 0.0, TRACKER_REACH)[event]
    forward_threshold = soft_killer_threshold(particles.offsets, neutrals, TRACKER_REACH, CALORIMETER_REACH)[event]

    is_central = np.abs(points[:, Y]) < TRACKER_REACH
    is_affected = is_neutral & (central_threshold > 0)
    passes_soft_killer = points[:, PT] > np.where(is_central, central_threshold, forward_threshold)
    weights = np.where(is_affected, passes_soft_killer, 1.0)

    is_weighed = is_affected & is_central & has_tracks
    closeness = _closeness(particles.offsets, points, ~is_neutral, is_weighed)[is_weighed]
    threshold = central_threshold[is_weighed]
    odds = (points[is_weighed, PT] / threshold) ** STEEPNESS * (ALONE + closeness / (threshold * CROWDED))
    share = odds / (1 + odds)
    weights[is_weighed] = share * (share > LEAST_WEIGHT)
    return weights


def fills_the_tracker(tracks: Particles) -> np.ndarray:
    """For each event, whether over half of SoftKiller's cells hold a track. One collision seldom fills a third."""
    return soft_killer_threshold(tracks.offsets, polar(tracks.p4), 0.0, TRACKER_REACH) > 0


def from_other_vertices(offsets: np.ndarray, z: np.ndarray, pt: np.ndarray, is_track: np.ndarray) -> np.ndarray:
    """For tracks that carry no flag. Only events in which most tracks start away from the hard vertex lose any."""
    if not len(z):
        return np.zeros(0, bool)
    event = owners(offsets)
    hard_vertex_z = _hard_vertex(offsets, z, pt, is_track)[event]
    is_apart = is_track & (np.abs(z - hard_vertex_z) > SAME_VERTEX_MM) & (pt < HARD_TRACK_PT)
    n_apart = sums(offsets, is_apart)
    has_pileup = (n_apart > sums(offsets, is_track) / 2) & (n_apart > FEWEST_PILEUP_TRACKS)
    return is_apart & has_pileup[event]


def _hard_vertex(offsets: np.ndarray, z: np.ndarray, pt: np.ndarray, is_track: np.ndarray) -> np.ndarray:
    """For each event, the median z of its tracks, with the hard ones counting most."""
    weight = is_track * np.nan_to_num(pt.astype(float)).clip(0, HARD_TRACK_PT) ** 4
    order = np.lexsort((z, owners(offsets)))
    totals = sums(offsets, weight)
    halfway = np.cumsum(totals) - totals / 2
    middle = np.searchsorted(np.cumsum(weight[order]), halfway).clip(max=len(z) - 1)
    return z[order][middle]
