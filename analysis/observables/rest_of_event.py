"""What a user needs to cut on afterwards: the leptons, the missing momentum and the other jets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from colourtag.analysis.arrays import Ragged, owners, ranks, sums
from colourtag.analysis.kinematics import PHI, PT, delta_r2, polar, pseudorapidity
from colourtag.analysis.objects.hard_jets import hard_jets
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.objects.leptons import Leptons
from colourtag.analysis.observables.declaration import BuiltIn


@once
def leptons_of(jets: Jets) -> Leptons:
    return jets.context.reconstructed.leptons.take(jets.entry)


def missing_pt(jets: Jets) -> np.ndarray:
    return np.hypot(*jets.context.reconstructed.missing[jets.entry].T)


def missing_phi(jets: Jets) -> np.ndarray:
    px, py = jets.context.reconstructed.missing[jets.entry].T
    return np.arctan2(py, px)


def n_other_jets(jets: Jets) -> np.ndarray:
    rule = jets.settings.other_jets

    def could_be_apart(outlines: np.ndarray, jet: np.ndarray) -> np.ndarray:
        return np.sqrt(delta_r2(outlines, jets.polar[jet])) > rule.min_delta_r - 0.75 * rule.radius

    others = hard_jets(jets.context.reconstructed.particles.take(jets.entry), rule.radius, rule.min_pt, could_be_apart)
    is_apart = delta_r2(others.polar, jets.polar[owners(others.offsets)]) > rule.min_delta_r**2
    return sums(others.offsets, is_apart).astype(np.int64)


def jet_rank(jets: Jets) -> np.ndarray:
    """0 for an event's hardest selected jet."""
    starts = np.flatnonzero(np.diff(jets.entry, prepend=-1))
    return ranks(np.append(starts, len(jets)))


def _declared(name: str, function: Callable[[Jets], Any], *histogram: Any, **details: Any) -> BuiltIn:
    return BuiltIn(name, function, *histogram, of_event=True, when=lambda settings: settings.leptons.remove, **details)


def _lepton_list(quantity: str, values: Callable[[Leptons], np.ndarray]) -> BuiltIn:
    return _declared(
        f"lepton_{quantity}", lambda jets: Ragged(leptons_of(jets).particles.offsets, values(leptons_of(jets)))
    )


COLUMNS = [
    _declared("n_leptons", lambda jets: np.diff(leptons_of(jets).particles.offsets), (5, -0.5, 4.5), "Leptons"),
    _lepton_list("pt", lambda leptons: polar(leptons.particles.p4)[:, PT]),
    _lepton_list("eta", lambda leptons: pseudorapidity(leptons.particles.p4)),
    _lepton_list("phi", lambda leptons: polar(leptons.particles.p4)[:, PHI]),
    _lepton_list("charge", lambda leptons: leptons.particles.charge),
    _lepton_list("flavour", lambda leptons: leptons.flavour),
    _declared("missing_pt", missing_pt, (100, 0, 1000), "Missing pT [GeV]", latex="Missing $p_T$ [GeV]"),
    _declared("missing_phi", missing_phi),
    _declared("n_other_jets", n_other_jets, (10, -0.5, 9.5), "Other jets"),
    BuiltIn("jet_rank", jet_rank, of_event=True, when=lambda settings: settings.jet.choice == "all"),
]
