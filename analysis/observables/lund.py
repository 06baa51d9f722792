"""What a jet's Cambridge/Aachen tree gives: Lund coordinates (arXiv:1807.04758) and the image."""

from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Ragged, owners
from colourtag.analysis.clustering import Tree, cambridge_aachen_tree
from colourtag.analysis.kinematics import MASS, PT, offset
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.observables.declaration import BuiltIn
from colourtag.analysis.settings import Lund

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


@once
def lund_tree(jets: Jets) -> tuple[Tree, Splittings]:
    tree = cambridge_aachen_tree(jets.constituents)
    return tree, splittings(tree)


def _list_of(quantity: str) -> BuiltIn:
    def values(jets: Jets) -> Ragged:
        tree, coordinates = lund_tree(jets)
        return Ragged(tree.offsets, getattr(coordinates, quantity).astype(np.float32))

    return BuiltIn(f"splitting_{quantity}", values)


def parents(jets: Jets) -> Ragged:
    tree, _ = lund_tree(jets)
    return Ragged(tree.offsets, tree.parent.astype(np.int32))


COLUMNS = [
    BuiltIn("lund_pixels", lambda jets: pixels(*lund_tree(jets), jets.settings.lund), defined_by=("lund.",)),
    *map(_list_of, Splittings._fields),
    BuiltIn("splitting_parent", parents),
]
