"""The ratio of energy correlation functions D2 = e3 / e2³ (arXiv:1409.6298)."""

import numpy as np

from colourtag.analysis.arrays import kernel, owners, sums
from colourtag.analysis.objects.jets import Jets, hardest_first
from colourtag.analysis.observables.declaration import UNDEFINED, BuiltIn


def _correlators_quadratic(
    offsets: np.ndarray, z: np.ndarray, y: np.ndarray, phi: np.ndarray
) -> tuple[np.ndarray, ...]:
    """At β = 2, in O(N).

    With u = (1, r², y, φ), ΔR²_ij = u_i·M·u_j for a constant 4×4 matrix M, so e3 = tr((M G)³) / 6 with G = Σ z u uᵀ.
    """
    jet = owners(offsets)
    # About the centroid, the terms that cancel are no larger than the result.
    y, phi = y - sums(offsets, z * y)[jet], phi - sums(offsets, z * phi)[jet]
    moments = _moments(offsets, z, np.stack([np.ones_like(z), y * y + phi * phi, y, phi], axis=1))
    product = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -2, 0], [0, 0, 0, -2]]) @ moments
    return moments[:, 0, 1], np.einsum("nij,njk,nki->n", product, product, product) / 6


@kernel
def _moments(offsets: np.ndarray, z: np.ndarray, u: np.ndarray) -> np.ndarray:
    moments = np.zeros((len(offsets) - 1, 4, 4))
    for jet in range(len(offsets) - 1):
        for i in range(offsets[jet], offsets[jet + 1]):
            for row in range(4):
                for column in range(4):
                    moments[jet, row, column] += z[i] * u[i, row] * u[i, column]
    return moments


def _correlators(offsets: np.ndarray, z: np.ndarray, y: np.ndarray, phi: np.ndarray, beta: float) -> np.ndarray:
    """At any β, in O(N³): e2 = Σ A_ij √(z_i z_j) / 2 and e3 = tr(A³) / 6, with A_ij = √(z_i z_j) ΔR_ij^β."""
    correlators = np.zeros((2, len(offsets) - 1))
    for jet, rows in enumerate(map(slice, offsets[:-1], offsets[1:])):
        root = np.sqrt(np.outer(z[rows], z[rows]))
        matrix = root * np.hypot(y[rows, None] - y[rows], phi[rows, None] - phi[rows]) ** beta
        correlators[:, jet] = (matrix * root).sum() / 2, (matrix @ matrix * matrix).sum() / 6
    return correlators


def d2(offsets: np.ndarray, pt: np.ndarray, dy: np.ndarray, dphi: np.ndarray, beta: float) -> np.ndarray:
    """Of each jet, from its constituents' pT and their offsets from its axis."""
    z = pt / sums(offsets, pt)[owners(offsets)]
    e2, e3 = _correlators_quadratic(offsets, z, dy, dphi) if beta == 2 else _correlators(offsets, z, dy, dphi, beta)
    return np.divide(np.maximum(e3, 0), e2**3, out=np.full(len(e2), UNDEFINED), where=e2**3 > 0)


def _of_jets(jets: Jets) -> np.ndarray:
    found = hardest_first(jets)
    return d2(found.offsets, found.pt, found.dy, found.dphi, jets.settings.d2.beta)


COLUMNS = [BuiltIn("d2", _of_jets, (50, 0, 5), "D2", latex="$D_2$", placeholder=UNDEFINED, defined_by=("d2.",))]
