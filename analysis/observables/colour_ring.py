"""The colour ring (arXiv:2006.10480)."""

import numpy as np

from colourtag.analysis.arrays import nth, rows_where
from colourtag.analysis.kinematics import delta_r2
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.observables.declaration import UNDEFINED, BuiltIn


def colour_ring(jets: Jets) -> np.ndarray:
    """Of the hardest unlabelled subjet, where there is one."""
    subjets, a, b = jets.subjets.clustered, jets.subjet("a"), jets.subjet("b")
    offsets, unlabelled = rows_where(subjets.offsets, ~jets.subjets.is_b)
    k = nth(offsets, subjets.polar[unlabelled], 0, 0.0)
    return np.where(np.diff(offsets) > 0, (delta_r2(k, a) + delta_r2(k, b)) / delta_r2(a, b), UNDEFINED)


COLUMNS = [
    BuiltIn("colour_ring", colour_ring, (50, 0, 10), "Colour ring", placeholder=UNDEFINED, defined_by=("subjets.",))
]
