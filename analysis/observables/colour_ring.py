"""The colour ring (arXiv:2006.10480)."""

import numpy as np

from colourtag.analysis.arrays import rows_where
from colourtag.analysis.clustering import Jets
from colourtag.analysis.kinematics import delta_r2

UNDEFINED = -1.0


def colour_ring(subjets: Jets, is_b: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of the hardest unlabelled subjet, where there is one."""
    offsets, unlabelled = rows_where(subjets.offsets, ~is_b)
    found = np.diff(offsets) > 0
    k, a, b = subjets.polar[unlabelled[offsets[:-1][found]]], a[found], b[found]
    ring = np.full(len(found), UNDEFINED)
    ring[found] = (delta_r2(k, a) + delta_r2(k, b)) / delta_r2(a, b)
    return ring
