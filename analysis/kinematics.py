"""Coordinates of four-vectors, with FastJet's conventions. Distances use rapidity, never η."""

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, kernel, owners

PT, Y, PHI, MASS = range(4)


@kernel
def polar(p4: np.ndarray) -> np.ndarray:
    """Rows of (px, py, pz, E) as rows of (pT, y, φ, mass)."""
    out = np.empty((len(p4), 4))
    for i in range(len(p4)):
        px, py, pz, energy = p4[i, 0], p4[i, 1], p4[i, 2], p4[i, 3]
        pt2 = px * px + py * py
        mass2 = max((energy + pz) * (energy - pz) - pt2, 0.0)
        out[i, PT] = np.sqrt(pt2)
        # This form of the rapidity keeps its precision near the beam.
        out[i, Y] = np.copysign(0.5 * np.log((energy + abs(pz)) ** 2 / (pt2 + mass2)), pz)
        phi = np.arctan2(py, px)
        out[i, PHI] = np.pi if phi == -np.pi else phi
        out[i, MASS] = np.sqrt(mass2)
    return out


def pseudorapidity(p4: np.ndarray) -> np.ndarray:
    return np.arcsinh(p4[:, 2] / np.hypot(p4[:, 0], p4[:, 1]))


def eta_from_rapidity(pt: np.ndarray, rapidity: np.ndarray, mass: np.ndarray) -> np.ndarray:
    pz = np.hypot(pt, mass) * np.sinh(rapidity)
    return np.arcsinh(pz / pt)


def vector_columns(p4: np.ndarray) -> dict[str, np.ndarray]:
    """Rows of (px, py, pz, E) as the components by which users know four-vectors."""
    points = polar(p4)
    return {"pt": points[:, PT], "eta": pseudorapidity(p4), "phi": points[:, PHI], "mass": points[:, MASS]}


def wrap(angle: np.ndarray) -> np.ndarray:
    """Into (-π, π]."""
    return angle - 2 * np.pi * np.ceil(angle / (2 * np.pi) - 0.5)


def offset(points: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(Δy, Δφ) from each origin to its point, both in polar rows."""
    return points[:, Y] - origins[:, Y], wrap(points[:, PHI] - origins[:, PHI])


def delta_r2(points: np.ndarray, origins: np.ndarray) -> np.ndarray:
    dy, dphi = offset(points, origins)
    return dy * dy + dphi * dphi


@kernel
def _in_boxes(
    offsets: np.ndarray, p4: np.ndarray, event: np.ndarray, centres: np.ndarray, reaches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    inside, totals = np.zeros(len(p4), np.bool_), np.zeros(len(event))
    for centre, reach in enumerate(reaches):
        cosine = np.cos(reach) if reach < np.pi else -2.0
        low, high = np.tanh(centres[centre, Y] - reach), np.tanh(centres[centre, Y] + reach)
        along_x, along_y = np.cos(centres[centre, PHI]), np.sin(centres[centre, PHI])
        for i in range(offsets[event[centre]], offsets[event[centre] + 1]):
            px, py, pz, energy = p4[i, 0], p4[i, 1], p4[i, 2], p4[i, 3]
            pt = np.sqrt(px * px + py * py)
            found = (px * along_x + py * along_y >= cosine * pt) & (pz >= low * energy) & (pz <= high * energy)
            inside[i] |= found
            totals[centre] += pt * found
    return inside, totals


def in_boxes(particles: Particles, centres: Ragged, reach: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which particles are within `reach`, in both y and φ, of one of their event's centres; and each centre's pT.

    Unlike a cone, a box needs no logarithm or arc tangent for each particle.
    """
    reaches = np.full(len(centres.values), reach)
    return _in_boxes(particles.offsets, particles.p4, owners(centres.offsets), centres.values, reaches)
