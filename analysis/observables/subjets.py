"""The subjets' kinematics and flavours."""

import numpy as np

from colourtag.analysis.arrays import Ragged
from colourtag.analysis.kinematics import MASS, PT, offset, polar
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.observables.declaration import BuiltIn

SUBJETS = ("subjets.",)


def mbb(jets: Jets) -> np.ndarray:
    p4 = jets.subjets.clustered.p4
    return polar(p4[jets.subjet_row("a")] + p4[jets.subjet_row("b")])[:, MASS]


def n_subjets(jets: Jets) -> np.ndarray:
    return np.diff(jets.subjets.clustered.offsets)


def subjet_pt(jets: Jets) -> Ragged:
    return Ragged(jets.subjets.clustered.offsets, jets.subjets.clustered.polar[:, PT].astype(np.float32))


def subjet_flavour(jets: Jets) -> Ragged:
    return Ragged(jets.subjets.clustered.offsets, jets.subjets.flavour)


def _of_subjet(name: str) -> list[BuiltIn]:
    functions = {
        "pt": lambda jets: jets.subjet(name)[:, PT],
        "dy": lambda jets: offset(jets.subjet(name), jets.polar)[0],
        "dphi": lambda jets: offset(jets.subjet(name), jets.polar)[1],
        "mass": lambda jets: jets.subjet(name)[:, MASS],
    }
    return [
        *(BuiltIn(f"{quantity}_{name}", function, defined_by=SUBJETS) for quantity, function in functions.items()),
        BuiltIn(f"flavour_{name}", lambda jets: jets.subjets.flavour[jets.subjet_row(name)], of_event=True),
    ]


COLUMNS = [
    BuiltIn("mbb", mbb, (80, 0, 400), "Mass of the b-subjets [GeV]", latex="$m_{bb}$ [GeV]", defined_by=SUBJETS),
    BuiltIn("n_subjets", n_subjets, (12, -0.5, 11.5), "Subjets", defined_by=SUBJETS),
    *_of_subjet("a"),
    *_of_subjet("b"),
    BuiltIn("subjet_pt", subjet_pt, defined_by=SUBJETS),
    BuiltIn("subjet_flavour", subjet_flavour, of_event=True),
]
