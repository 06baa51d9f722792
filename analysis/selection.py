"""The event selection, and its cutflow."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from colourtag.analysis import preselection
from colourtag.analysis.arrays import Particles, Ragged, owners, sums
from colourtag.analysis.clustering import Jets, anti_kt
from colourtag.analysis.constituents import constituents
from colourtag.analysis.events import Events
from colourtag.analysis.kinematics import Y
from colourtag.analysis.labelling import labelled_subjets
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.variations import Variation


class Cutflow:
    """The entries that are left after each step."""

    def __init__(self, n_events: int) -> None:
        self.entries = np.arange(n_events)
        self.steps = {"all": self.entries}

    def cut(self, name: str, passes: np.ndarray) -> np.ndarray:
        self.entries = self.steps[name] = self.entries[passes]
        return passes


class Selected(NamedTuple):
    """One large jet for each selected event."""

    polar: np.ndarray
    constituents: Particles
    subjets: Jets
    subjet_particles: Particles
    is_b: np.ndarray


def select(
    events: Events, sources: Particles, level: Level, settings: Settings, variation: Variation, dropped: Counter[str]
) -> tuple[Selected, Cutflow]:
    """`sources` are the partons or hadrons that label subjets."""
    n_events = len(sources.offsets) - 1
    flow = Cutflow(n_events)

    regions = preselection.jet_regions(sources, settings)
    wanted = np.isin(flow.entries, regions.event) | (not settings.selection.preselection)
    particles = constituents(events, level, settings, variation, wanted, dropped)
    if settings.selection.preselection:
        particles = particles.take(
            flow.cut("preselection", preselection.could_pass(particles, sources, regions, settings))
        )

    jets = anti_kt(particles, settings.jet.radius, settings.jet.min_pt)
    clustered = np.flatnonzero(flow.cut("jet_pt", np.diff(jets.offsets) > 0))
    clustered = clustered[
        flow.cut("jet_rapidity", np.abs(jets.polar[jets.offsets[clustered], Y]) < settings.jet.max_rapidity)
    ]
    hardest = jets.offsets[clustered]

    subjets, subjet_particles, is_b = labelled_subjets(
        particles.take(clustered), sources.take(flow.entries), jets.polar[hardest], settings
    )
    labelled = flow.entries
    flow.cut("two_b_subjets", sums(subjets.offsets, is_b) >= 2)

    if settings.selection.min_missing_et:
        flow.cut("missing_et", _any_above(events["missing_et"]["MET"], settings.selection.min_missing_et)[flow.entries])
    if settings.selection.lepton_veto:
        found = [_any_above(events[name]["PT"], settings.selection.lepton_min_pt) for name in ("electrons", "muons")]
        flow.cut("lepton_veto", ~(found[0] | found[1])[flow.entries])

    kept = np.isin(labelled, flow.entries)
    hardest, is_b = hardest[kept], is_b[kept[owners(subjets.offsets)]]
    members = particles.at(jets.members.take(hardest))
    return Selected(jets.polar[hardest], members, subjets.take(kept), subjet_particles, is_b), flow


def _any_above(leaf: Ragged, threshold: float) -> np.ndarray:
    return sums(leaf.offsets, leaf.values > threshold) > 0
