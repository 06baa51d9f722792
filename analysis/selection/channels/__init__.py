"""The ways in which a vector boson shows itself. Each file declares some."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import sums
from colourtag.analysis.declarations import declared_in
from colourtag.analysis.kinematics import PT, polar
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.objects.leptons import Leptons
from colourtag.analysis.settings import Channels


class Channel(NamedTuple):
    name: str
    label: str
    # From leptons and missing momentum: whether each event is of this channel, and its boson as (px, py, pz, E).
    boson: Callable[[Leptons, np.ndarray, Channels], tuple[np.ndarray, np.ndarray]]
    # From polar rows of the bosons and of the jets: whether each jet passes.
    topology: Callable[[np.ndarray, np.ndarray, Channels], np.ndarray]
    has_top_background: bool  # then it has a control region, and two purities


class Bosons(NamedTuple):
    channel: np.ndarray  # the position in the settings' list; -1 for none
    polar: np.ndarray


def channels() -> dict[str, Channel]:
    return declared_in(__name__)


def bosons(leptons: Leptons, missing: np.ndarray, settings: Channels) -> Bosons:
    """An event is in the first channel that takes it."""
    found = Bosons(np.full(len(missing), -1, np.int8), np.zeros((len(missing), 4)))
    for number, name in enumerate(settings.use):
        applies, p4 = channels()[name].boson(leptons, missing, settings)
        points = polar(p4)
        taken = applies & (found.channel < 0) & (points[:, PT] > settings.vector_pt_edges[0])
        found.channel[taken], found.polar[taken] = number, points[taken]
    return found


def could_have_boson(leptons: Leptons, missing: np.ndarray, min_pt: float) -> np.ndarray:
    """In any channel: a boson is made of leptons and missing momentum, so it has at most the sum of their pT."""
    return sums(leptons.particles.offsets, polar(leptons.particles.p4)[:, PT]) + np.hypot(*missing.T) > min_pt


@once
def bosons_of(jets: Jets) -> Bosons:
    _, leptons, missing = jets.context.reconstructed
    return bosons(leptons.take(jets.entry), missing[jets.entry], jets.settings.channels)


def passes_topology(jets: Jets) -> np.ndarray:
    found, settings = bosons_of(jets), jets.settings.channels
    passes = np.zeros(len(jets), bool)
    for number, name in enumerate(settings.use):
        passes |= (found.channel == number) & channels()[name].topology(found.polar, jets.polar, settings)
    return passes
