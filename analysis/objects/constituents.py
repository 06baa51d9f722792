"""The four-vectors that are clustered, and what is set aside from them."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from colourtag.analysis.arrays import Particles, joined, sums, vector_sums
from colourtag.analysis.objects import pileup
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.identity import uniforms
from colourtag.analysis.objects.leptons import Leptons, isolated_leptons, without_leptons
from colourtag.analysis.settings import Level, Settings


class Shift(NamedTuple):
    """A kinematic variation: how the particles are changed before the analysis is done again."""

    scale: float = 1.0  # of every constituent, before its threshold
    track_loss: float = 0.0  # the share of the charged constituents that is lost
    # A user's change to the finished constituents. It also gets the events' ids.
    change: Callable[[Particles, np.ndarray], Particles] | None = None


class Reconstructed(NamedTuple):
    """Events, ready to be clustered."""

    particles: Particles
    leptons: Leptons
    missing: np.ndarray  # rows of (px, py)
    gain: float = 1.0  # by how much a user's change raised the summed pT, in all but a tenth of the events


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
    """The constituents, leptons and missing momentum of the `wanted` events. The others stay empty.

    Unusable particles of all events are counted in `dropped`.
    """
    view = events.views[level]
    thresholds = _thresholds(settings)
    parts = [
        measured.four_vectors(wanted, dropped, scale=shift.scale, **thresholds[kind])
        for kind, measured in view.constituents.items()
    ]
    particles = joined(*parts)
    if shift.track_loss:
        particles = _with_tracks_lost(particles, shift.track_loss, events.ids(np.arange(len(wanted))))
    if settings.pileup.subtract and level == "reco":
        particles = pileup.subtracted(particles, "tracks" in view.constituents, settings.reco.photon_min_energy)

    leptons = isolated_leptons(view.leptons if settings.leptons.remove else None, particles, wanted, settings.leptons)
    particles = without_leptons(particles, leptons, in_towers="towers" in view.constituents)
    leptons = leptons.within_acceptance(settings.leptons)

    # The missing momentum follows the hadrons' energy scale, and the leptons do not.
    of_leptons = _transverse_sums(leptons.particles)
    if view.missing is not None:
        of_hadrons = -(view.missing + of_leptons) * shift.scale
    elif settings.leptons.remove:
        of_hadrons = _transverse_sums(particles)
    else:
        of_hadrons = of_leptons  # nothing reads it
    missing = -(of_hadrons + of_leptons)
    if shift.change is None:
        return Reconstructed(particles, leptons, missing)

    changed = shift.change(particles, events.ids(np.arange(len(wanted))))
    missing -= _transverse_sums(changed) - _transverse_sums(particles)
    return Reconstructed(changed, leptons, missing, _gain(particles, changed))


def _with_tracks_lost(particles: Particles, share: float, event_ids: np.ndarray) -> Particles:
    is_unlucky = uniforms(event_ids, particles.offsets, particles.p4) < share
    return particles.where(~is_unlucky | (particles.charge == 0))


def _transverse_sums(particles: Particles) -> np.ndarray:
    return vector_sums(particles.offsets, particles.p4[:, :2])


def _gain(before: Particles, after: Particles) -> float:
    pt_before = sums(before.offsets, np.hypot(before.p4[:, 0], before.p4[:, 1]))
    pt_after = sums(after.offsets, np.hypot(after.p4[:, 0], after.p4[:, 1]))
    is_filled = pt_before > 0
    return float(np.quantile(pt_after[is_filled] / pt_before[is_filled], 0.9)) if is_filled.any() else 1.0


def without_constituents(events: Events, level: Level, settings: Settings, shift: Shift) -> Reconstructed | None:
    """The leptons and the missing momentum of all events, where the detector gives both. That is quick."""
    view = events.views[level]
    detector_has_both = view.leptons is not None and view.leptons.isolated and view.missing is not None
    if not (settings.leptons.remove and detector_has_both) or shift.change:
        return None
    emptied = {kind: measured._replace(rows=measured.rows[:0]) for kind, measured in view.constituents.items()}
    events = events._replace(views={level: view._replace(constituents=emptied)})
    everything = np.ones(len(events.weights), bool)
    return reconstruct(events, level, settings, Shift(shift.scale), everything, Counter())
