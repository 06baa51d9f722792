"""The jet after soft drop (arXiv:1402.2657), read off its Cambridge/Aachen tree."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Ragged, nth, offsets_from, ranks, rows_where
from colourtag.analysis.clustering import Tree
from colourtag.analysis.kinematics import MASS
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.observables.declaration import ABOVE, UNDEFINED, BuiltIn
from colourtag.analysis.observables.lund import Splittings, lund_tree
from colourtag.analysis.settings import SoftDrop

SOFT_DROP = ("soft_drop.",)


class Groomed(NamedTuple):
    mass: np.ndarray
    z: np.ndarray
    delta: np.ndarray
    members: Ragged  # rows of the constituents; none where a single one is left


def soft_drop(tree: Tree, coordinates: Splittings, jets: np.ndarray, radius: float, rule: SoftDrop) -> Groomed:
    """At the first primary splitting that passes. Without one, the mass is that of the one constituent left."""
    z, delta = np.exp(coordinates.ln_z), np.exp(coordinates.ln_delta)
    mass = jets[:, MASS].copy()
    offsets, primary = rows_where(tree.offsets, tree.primary)
    splits = np.diff(offsets) > 0
    last_primary = primary[offsets[1:][splits] - 1]
    mass[splits] = tree.harder[last_primary, MASS]

    offsets, passing = rows_where(tree.offsets, tree.primary & (z > rule.z_cut * (delta / radius) ** rule.beta))

    def at_stop(values: np.ndarray, default: float) -> np.ndarray:
        return nth(offsets, values[passing], 0, default)

    mass = np.where(np.diff(offsets) > 0, at_stop(tree.joint[:, MASS], 0), mass)
    sizes = at_stop(tree.n_leaves, 0)
    kept = offsets_from(sizes)
    members = tree.leaves[np.repeat(at_stop(tree.first_leaf, 0), sizes) + ranks(kept)]
    return Groomed(mass, at_stop(z, UNDEFINED), at_stop(delta, UNDEFINED), Ragged(kept, members))


@once
def groomed(jets: Jets) -> Groomed:
    return soft_drop(*lund_tree(jets), jets.polar, jets.settings.jet.radius, jets.settings.soft_drop)


def _of_splitting(
    name: str, function: Callable[[Jets], np.ndarray], bins: tuple[int, float, float], label: str, latex: str
) -> BuiltIn:
    return BuiltIn(name, function, bins, label, latex=latex, placeholder=UNDEFINED, defined_by=SOFT_DROP)


COLUMNS = [
    BuiltIn(
        "jet_softdrop_mass", lambda jets: groomed(jets).mass, (80, 0, 400), "Soft-drop mass [GeV]", defined_by=SOFT_DROP
    ),
    _of_splitting("zg", lambda jets: groomed(jets).z, (50, 0, 0.5 * ABOVE), "Soft-drop z", "$z_g$"),
    _of_splitting("rg", lambda jets: groomed(jets).delta, (60, 0, 1.5), "Soft-drop angle", "$R_g$"),
]
