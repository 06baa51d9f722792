"""A lower cut on the detector's missing momentum."""

import numpy as np

from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.selection.cuts import Cut


def _passes(jets: Jets) -> np.ndarray:
    missing = jets.context.events.detector_missing_pt
    assert missing is not None
    return missing[jets.entry] > jets.settings.selection.min_missing_et


DECLARED = [
    Cut("missing_et", _passes, lambda settings: settings.selection.min_missing_et > 0, "detector_missing_pt", 1)
]
