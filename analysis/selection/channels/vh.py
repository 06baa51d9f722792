"""Z→νν, W→ℓν and Z→ℓℓ, after the outline of arXiv:2008.02508."""

import numpy as np

from colourtag.analysis.arrays import nth
from colourtag.analysis.kinematics import MASS, offset, polar
from colourtag.analysis.objects.leptons import ELECTRON, Leptons
from colourtag.analysis.selection.channels import Channel
from colourtag.analysis.settings import Channels


def _lepton(leptons: Leptons, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Its four-vector and flavour, or zeros."""
    offsets = leptons.particles.offsets
    return nth(offsets, leptons.particles.p4, position, 0), nth(offsets, leptons.flavour, position, 0)


def _triggers(leptons: Leptons, count: int, settings: Channels) -> np.ndarray:
    hardest, _ = _lepton(leptons, 0)
    is_hard = np.hypot(hardest[:, 0], hardest[:, 1]) > settings.leading_lepton_min_pt
    return (np.diff(leptons.particles.offsets) == count) & is_hard


def _transverse(momentum: np.ndarray) -> np.ndarray:
    return np.column_stack([momentum, np.zeros(len(momentum)), np.hypot(*momentum.T)])


def _neutrinos(leptons: Leptons, missing: np.ndarray, settings: Channels) -> tuple[np.ndarray, np.ndarray]:
    return np.diff(leptons.particles.offsets) == 0, _transverse(missing)


def _lepton_and_neutrino(leptons: Leptons, missing: np.ndarray, settings: Channels) -> tuple[np.ndarray, np.ndarray]:
    lepton, flavour = _lepton(leptons, 0)
    could_be_fake = (flavour == ELECTRON) & (np.hypot(*missing.T) <= settings.electron_min_missing_pt)
    return _triggers(leptons, 1, settings) & ~could_be_fake, _transverse(lepton[:, :2] + missing)


def _lepton_pair(leptons: Leptons, missing: np.ndarray, settings: Channels) -> tuple[np.ndarray, np.ndarray]:
    (first, first_flavour), (second, second_flavour) = _lepton(leptons, 0), _lepton(leptons, 1)
    mass, (low, high) = polar(first + second)[:, MASS], settings.pair_mass_range
    is_z = (first_flavour == second_flavour) & (low < mass) & (mass < high)
    return _triggers(leptons, 2, settings) & is_z, first + second


def _back_to_back(bosons: np.ndarray, jets: np.ndarray, settings: Channels) -> np.ndarray:
    return np.abs(offset(bosons, jets)[1]) > np.radians(settings.min_delta_phi_degrees)


def _anywhere(bosons: np.ndarray, jets: np.ndarray, settings: Channels) -> np.ndarray:
    return np.ones(len(jets), bool)


def _near_in_rapidity(bosons: np.ndarray, jets: np.ndarray, settings: Channels) -> np.ndarray:
    return np.abs(offset(bosons, jets)[0]) < settings.max_delta_y


DECLARED = [
    Channel("0_leptons", "0 leptons", _neutrinos, _back_to_back, has_top_background=True),
    Channel("1_lepton", "1 lepton", _lepton_and_neutrino, _anywhere, has_top_background=True),
    Channel("2_leptons", "2 leptons", _lepton_pair, _near_in_rapidity, has_top_background=False),
]
