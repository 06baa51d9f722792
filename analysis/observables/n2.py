"""N2 with β = 1 (arXiv:1609.07483), of the groomed jet."""

import numpy as np

from colourtag.analysis.arrays import kernel
from colourtag.analysis.objects.jets import Jets, relative
from colourtag.analysis.observables.declaration import UNDEFINED, BuiltIn
from colourtag.analysis.observables.soft_drop import SOFT_DROP, groomed


@kernel
def _n2(offsets: np.ndarray, pt: np.ndarray, y: np.ndarray, phi: np.ndarray) -> np.ndarray:
    values = np.full(len(offsets) - 1, UNDEFINED)
    for jet in range(len(values)):
        first, size = offsets[jet], offsets[jet + 1] - offsets[jet]
        angles, triples, pairs = np.empty((size, size)), np.zeros(size), 0.0
        for i in range(size):
            for j in range(i):
                angles[i, j] = np.sqrt((y[first + i] - y[first + j]) ** 2 + (phi[first + i] - phi[first + j]) ** 2)
            for j in range(i):
                weight, ij, from_i, from_j = pt[first + i] * pt[first + j], angles[i, j], angles[i], angles[j]
                pairs += weight * ij
                for k in range(j):  # a sum for each k, so that this loop vectorises
                    shorter, longer = min(from_i[k], from_j[k]), max(from_i[k], from_j[k])
                    triples[k] += weight * shorter * min(longer, ij)
        if size > 2 and pairs > 0:
            own = pt[first : first + size]
            values[jet] = (triples * own).sum() * own.sum() / pairs**2
    return values


def n2(jets: Jets) -> np.ndarray:
    left = relative(jets).at(*groomed(jets).members)
    return _n2(left.offsets, left.pt, left.dy, left.dphi)


COLUMNS = [BuiltIn("n2", n2, (50, 0, 0.5), "N2", latex="$N_2$", placeholder=UNDEFINED, defined_by=SOFT_DROP)]
