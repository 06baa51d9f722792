"""Jet pull (arXiv:1001.5027) and its projections."""

import numpy as np

from colourtag.analysis.arrays import Particles, owners, sums
from colourtag.analysis.kinematics import PT, offset, polar

UNDEFINED = -1.0


def pull(members: Particles, subjet: np.ndarray, partner: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(t_par, t_perp, theta) of each subjet, against the direction to its partner."""
    points, own = polar(members.p4), subjet[owners(members.offsets)]
    dy, dphi = offset(points, own)
    weight = points[:, PT] / own[:, PT] * np.hypot(dy, dphi)
    t_y, t_phi = sums(members.offsets, weight * dy), sums(members.offsets, weight * dphi)
    n_y, n_phi = offset(partner, subjet)
    length = np.hypot(n_y, n_phi)
    several = np.diff(members.offsets) > 1
    parallel = np.where(several, (t_y * n_y + t_phi * n_phi) / length, 0.0)
    perpendicular = np.where(several, (t_phi * n_y - t_y * n_phi) / length, 0.0)
    return parallel, perpendicular, np.where(several, np.arctan2(np.abs(perpendicular), parallel), UNDEFINED)
