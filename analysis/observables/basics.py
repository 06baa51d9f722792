"""The large jet's kinematics and constituents."""

import numpy as np

from colourtag.analysis.arrays import Ragged, sums
from colourtag.analysis.kinematics import MASS, PHI, PT, Y
from colourtag.analysis.objects.jets import Jets, hardest_first
from colourtag.analysis.observables.declaration import ABOVE, BuiltIn


def n_constituents(jets: Jets) -> np.ndarray:
    return np.diff(jets.constituents.offsets)


def charged_share(jets: Jets) -> np.ndarray:
    return sums(jets.constituents.offsets, jets.constituents.charge != 0) / n_constituents(jets)


def charged_pt_share(jets: Jets) -> np.ndarray:
    constituents = hardest_first(jets)
    charged_pt = sums(constituents.offsets, constituents.pt * (constituents.charge != 0))
    return charged_pt / sums(constituents.offsets, constituents.pt)


def _list_of(quantity: str, kind: type = np.float32) -> BuiltIn:
    """Networks take single precision, and these lists are most of a table's size."""

    def values(jets: Jets) -> Ragged:
        return Ragged(jets.constituents.offsets, getattr(hardest_first(jets), quantity).astype(kind))

    return BuiltIn(f"constituent_{quantity}", values)


COLUMNS = [
    BuiltIn("jet_pt", lambda jets: jets.polar[:, PT], (100, 0, 2000), "Jet pT [GeV]", latex="Jet $p_T$ [GeV]"),
    BuiltIn("jet_y", lambda jets: jets.polar[:, Y], (50, -2.5, 2.5), "Jet rapidity"),
    BuiltIn("jet_phi", lambda jets: jets.polar[:, PHI], (32, -np.pi, np.pi * ABOVE), "Jet azimuth"),
    BuiltIn("jet_mass", lambda jets: jets.polar[:, MASS], (80, 0, 400), "Jet mass [GeV]"),
    BuiltIn("n_constituents", n_constituents, (100, -0.5, 199.5), "Constituents"),
    BuiltIn("charged_share", charged_share),
    BuiltIn("charged_pt_share", charged_pt_share),
    *map(_list_of, ("pt", "dy", "dphi")),
    _list_of("charge", np.int8),
]
