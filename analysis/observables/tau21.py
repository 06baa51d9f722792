"""The N-subjettiness ratio τ2/τ1 (arXiv:1011.2268), with β = 1 and exclusive kT axes, of the ungroomed jet."""

import numpy as np

from colourtag.analysis.arrays import owners, rows_of, sums
from colourtag.analysis.clustering import two_kt_axes
from colourtag.analysis.kinematics import offset
from colourtag.analysis.objects.jets import Jets, relative
from colourtag.analysis.observables.declaration import ABOVE, UNDEFINED, BuiltIn


def tau21(jets: Jets) -> np.ndarray:
    several = np.diff(jets.constituents.offsets) > 1
    axes = two_kt_axes(jets.constituents.take(several))
    found = relative(jets).at(*rows_of(jets.constituents.offsets, several))
    jet = owners(found.offsets)

    def distance_to(axis: np.ndarray) -> np.ndarray:
        dy, dphi = offset(axis, jets.polar[several])
        return np.sqrt((found.dy - dy[jet]) ** 2 + (found.dphi - dphi[jet]) ** 2)

    tau1 = sums(found.offsets, found.pt * distance_to(jets.polar[several]))  # the one kT axis is the jet's own
    tau2 = sums(found.offsets, found.pt * np.minimum(distance_to(axes[:, 0]), distance_to(axes[:, 1])))
    ratio = np.full(len(jets), UNDEFINED)
    ratio[several] = np.divide(tau2, tau1, out=np.full(len(tau1), UNDEFINED), where=tau1 > 0)
    return ratio


COLUMNS = [BuiltIn("tau21", tau21, (50, 0, ABOVE), "tau21", latex=r"$\tau_{21}$", placeholder=UNDEFINED)]
