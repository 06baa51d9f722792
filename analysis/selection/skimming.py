"""Which events a skim must keep."""

from collections import Counter

import numpy as np

from colourtag.analysis.arrays import owners, rows_of, sums
from colourtag.analysis.kinematics import Y, delta_r2, polar
from colourtag.analysis.objects.constituents import reconstruct
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.hard_jets import hard_jets
from colourtag.analysis.objects.subjets import label_distance, labels_of
from colourtag.analysis.selection import preselection
from colourtag.analysis.selection.channels import could_have_boson
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import Shift

AXIS_ROOM = 0.2  # in y and in φ: how far the loss of a hard track may move a jet


def could_be_selected(events: Events, level: Level, settings: Settings, room: float, among: np.ndarray) -> np.ndarray:
    """Whether an event has any jet that could pass with energies higher by `room`, or with tracks lost."""
    wider = {"max_rapidity": settings.jet.max_rapidity + AXIS_ROOM}
    settings = settings.model_copy(update={"jet": settings.jet.model_copy(update=wider)})
    labels = None if settings.labelling.method == "leading" else labels_of(events, settings, Counter())
    if labels:
        among = among & (np.diff(labels.bottom.offsets) >= 2)
    particles, leptons, missing = reconstruct(events, level, settings, Shift(scale=room), among, Counter())
    if settings.channels.use:
        among = among & could_have_boson(leptons, missing, settings.channels.vector_pt_edges[0] / room)
    if labels:
        places = preselection.possible_places(labels.bottom, settings)
        among = among & preselection.could_reach_pt(particles, places, settings)

    entries = np.flatnonzero(among)
    jets = hard_jets(particles.take(entries), settings.jet.radius, settings.jet.min_pt)
    entry = entries[owners(jets.offsets)]
    passes = np.abs(jets.polar[:, Y]) < settings.jet.max_rapidity
    if labels:
        offsets, rows = rows_of(labels.bottom.offsets, entry)
        reach = settings.subjets.max_delta_r + label_distance(settings) + AXIS_ROOM
        passes &= sums(offsets, delta_r2(polar(labels.bottom.p4)[rows], jets.polar[owners(offsets)]) < reach**2) >= 2
    return np.bincount(entry[passes], minlength=len(among)) > 0
