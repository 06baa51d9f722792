"""No electron or muon in the detector."""

import numpy as np

from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.selection.cuts import Cut


def _passes(jets: Jets) -> np.ndarray:
    leptons, min_pt = jets.context.events.detector_leptons, jets.settings.selection.lepton_min_pt
    assert leptons is not None
    electrons, muons = (
        np.diff(kind.four_vectors(min_pt=min_pt).offsets) for kind in (leptons.electrons, leptons.muons)
    )
    return (electrons + muons)[jets.entry] == 0


DECLARED = [Cut("lepton_veto", _passes, lambda settings: settings.selection.lepton_veto, "detector_leptons", 2)]
