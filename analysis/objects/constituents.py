"""The four-vectors that are clustered, and what is set aside from them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Particles, joined, vector_sums
from colourtag.analysis.objects import pileup
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.leptons import Leptons, isolated_leptons, without_leptons
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import Shift


class Reconstructed(NamedTuple):
    """Events, ready to be clustered."""

    particles: Particles
    leptons: Leptons
    missing: np.ndarray  # rows of (px, py)


def _thresholds(settings: Settings) -> dict[str, dict[str, float]]:
    reco = settings.reco
    return {
        "particles": {"min_pt": settings.truth.min_pt},
        "tracks": {"min_pt": reco.track_min_pt},
        "photons": {"min_energy": reco.photon_min_energy},
        "neutral_hadrons": {"min_energy": reco.neutral_hadron_min_energy},
        "towers": {"min_energy": reco.tower_min_energy},
    }


def reconstruct(
    events: Events, level: Level, settings: Settings, shift: Shift, wanted: np.ndarray, dropped: Counter[str]
) -> Reconstructed:
    """Events that are not `wanted` stay empty."""
    view, thresholds = events.views[level], _thresholds(settings)
    parts = (
        measured.four_vectors(wanted, dropped, scale=shift.scale, **thresholds[kind])
        for kind, measured in view.constituents.items()
    )
    particles = joined(*parts)
    if shift.change:
        particles = shift.change(particles, events.ids(np.arange(len(wanted))))
    if settings.pileup.subtract and level == "reco":
        particles = pileup.subtracted(particles, "tracks" in view.constituents, settings.reco.photon_min_energy)

    leptons = isolated_leptons(view.leptons if settings.leptons.remove else None, particles, wanted, settings.leptons)
    particles = without_leptons(particles, leptons, in_towers="towers" in view.constituents)
    leptons = leptons.within_acceptance(settings.leptons)

    # The missing momentum follows the hadrons' energy scale, and the leptons do not.
    of_leptons = vector_sums(leptons.particles.offsets, leptons.particles.p4[:, :2])
    if view.missing is not None:
        of_hadrons = -(view.missing + of_leptons) * shift.scale
    elif settings.leptons.remove:
        of_hadrons = vector_sums(particles.offsets, particles.p4[:, :2])
    else:
        of_hadrons = of_leptons  # nothing reads it
    return Reconstructed(particles, leptons, -(of_hadrons + of_leptons))


def without_constituents(events: Events, level: Level, settings: Settings, shift: Shift) -> Reconstructed | None:
    """The leptons and the missing momentum alone, where the detector gives both."""
    view, everything = events.views[level], np.ones(len(events.weights), bool)
    if not (settings.leptons.remove and view.leptons and view.leptons.isolated and view.missing is not None):
        return None
    emptied = {kind: measured._replace(rows=measured.rows[:0]) for kind, measured in view.constituents.items()}
    events = events._replace(views={level: view._replace(constituents=emptied)})
    return reconstruct(events, level, settings, shift._replace(change=None), everything, Counter())
