"""The Delphes leaves that the analysis reads, and which of them a given job needs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Ragged
from colourtag.analysis.settings import Level, Settings


class Leaf(NamedTuple):
    collection: str  # a key of the [input] settings
    name: str
    required: bool = True


# For each collection its leaves, which all have the same offsets.
Events = dict[str, dict[str, Ragged]]


def needed_leaves(settings: Settings, levels: Iterable[Level]) -> list[Leaf]:
    leaves = [Leaf("particles", name) for name in ("PID", "Status", "PT", "Eta", "Phi", "Mass")]
    leaves += [Leaf("particles", "IsPU", False), Leaf("event", "Weight")]
    leaves += [Leaf("weights", "Weight", "event_weights" in settings.systematics.variations)]
    if "truth" in levels:
        leaves += [Leaf("particles", "Charge")]
    if "reco" in levels:
        eflow = settings.reco.constituents == "eflow"
        if eflow:
            leaves += [Leaf("tracks", name) for name in ("PT", "Eta", "Phi", "Charge")]
            leaves += [Leaf("tracks", name, False) for name in ("Mass", *settings.reco.pileup_flags)]
        for towers in ("photons", "neutral_hadrons") if eflow else ("towers",):
            leaves += [Leaf(towers, name) for name in ("ET", "Eta", "Phi")]
    if settings.selection.min_missing_et:
        leaves += [Leaf("missing_et", "MET")]
    if settings.selection.lepton_veto:
        leaves += [Leaf("electrons", "PT"), Leaf("muons", "PT")]
    return leaves


def unflagged(collection: dict[str, Ragged], flags: Iterable[str]) -> np.ndarray:
    """The rows with none of the flags set. Files without pile-up may lack the flags."""
    keep = np.ones(len(collection["Phi"].values), bool)
    for flag in flags:
        if flag in collection:
            keep &= collection[flag].values == 0
    return keep
