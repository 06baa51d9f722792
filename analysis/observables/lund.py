"""What a jet's Cambridge/Aachen tree gives: Lund coordinates (arXiv:1807.04758), the image and the groomed mass."""

from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Ragged, owners, rows_where
from colourtag.analysis.clustering import Tree
from colourtag.analysis.kinematics import MASS, PT, offset
from colourtag.analysis.settings import Lund, SoftDrop

# Constituents at one position split at Δ = 0 with no mass. Logarithms stop here, far outside the image.
SMALLEST = 1e-6


class Splittings(NamedTuple):
    ln_z: np.ndarray
    ln_delta: np.ndarray
    psi: np.ndarray
    ln_m: np.ndarray
    ln_kt: np.ndarray


def splittings(tree: Tree) -> Splittings:
    dy, dphi = offset(tree.softer, tree.harder)
    delta, soft = np.maximum(np.sqrt(dy * dy + dphi * dphi), SMALLEST), tree.softer[:, PT]
    resolved = delta > SMALLEST  # below it, the direction is rounding noise
    return Splittings(
        ln_z=np.log(soft / (soft + tree.harder[:, PT])),
        ln_delta=np.log(delta),
        psi=np.where(resolved, np.arctan2(np.where(dphi < 0, -dy, dy), np.abs(dphi)), 0.0),
        ln_m=np.log(np.maximum(tree.joint[:, MASS], np.sqrt(SMALLEST))),
        ln_kt=np.log(soft * delta),
    )


def pixels(tree: Tree, coordinates: Splittings, axes: Lund) -> Ragged:
    """For each jet, the sorted numbers of the pixels that its primary splittings fall in."""

    def bin_of(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
        return np.floor((values[tree.primary] - limits[0]) / ((limits[1] - limits[0]) / axes.bins)).astype(np.int64)

    column, row = (
        bin_of(-coordinates.ln_delta, axes.ln_inverse_delta_range),
        bin_of(coordinates.ln_kt, axes.ln_kt_range),
    )
    inside = (column >= 0) & (column < axes.bins) & (row >= 0) & (row < axes.bins)
    jet, size = owners(tree.offsets)[tree.primary], axes.bins**2
    lit = np.unique((jet * size + column * axes.bins + row)[inside])
    return Ragged(np.searchsorted(lit, np.arange(len(tree.offsets)) * size), (lit % size).astype(np.int16))


def soft_drop_mass(tree: Tree, coordinates: Splittings, jets: np.ndarray, radius: float, rule: SoftDrop) -> np.ndarray:
    """The mass at the first primary splitting that passes, or else of the one constituent that is left."""
    passes = np.exp(coordinates.ln_z) > rule.z_cut * (np.exp(coordinates.ln_delta) / radius) ** rule.beta
    mass = jets[:, MASS].copy()
    offsets, rows = rows_where(tree.offsets, tree.primary)
    splits = np.diff(offsets) > 0
    mass[splits] = tree.harder[rows[offsets[1:][splits] - 1], MASS]
    offsets, rows = rows_where(tree.offsets, tree.primary & passes)
    stops = np.diff(offsets) > 0
    mass[stops] = tree.joint[rows[offsets[:-1][stops]], MASS]
    return mass
