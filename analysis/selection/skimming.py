"""Which events a skim must keep."""

from collections import Counter

import numpy as np

from colourtag.analysis.arrays import owners, rows_of, sums
from colourtag.analysis.kinematics import PT, Y, delta_r2, polar
from colourtag.analysis.objects.constituents import Shift, reconstruct
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.hard_jets import hard_jets
from colourtag.analysis.objects.subjets import label_distance, labels_of
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.selection import preselection
from colourtag.analysis.settings import Level
from colourtag.analysis.systematics.nuisances import shifts

AXIS_ROOM = 0.2  # in y and in φ: how far the loss of a hard track may move a jet


def could_be_selected(
    events: Events, level: Level, analysis: ResolvedAnalysis, room: float, among: np.ndarray
) -> np.ndarray:
    """Whether each event has a jet that could pass: with energies higher by `room`, or under any variation.

    Only the events for which `among` is true are looked at. The analysis's own cuts are not applied, beyond their
    `min_vector_pt`, so that they can be changed without skimming again.
    """
    own_shifts = [shift for shift in shifts(analysis).values() if shift.change]
    could_pass = np.zeros(len(among), bool)
    for shift in (Shift(scale=room), *own_shifts):
        could_pass |= _could_pass(events, level, analysis, shift, among & ~could_pass)
    return could_pass


def _could_pass(
    events: Events, level: Level, analysis: ResolvedAnalysis, shift: Shift, among: np.ndarray
) -> np.ndarray:
    settings = analysis.settings.changed({"jet.max_rapidity": analysis.settings.jet.max_rapidity + AXIS_ROOM})
    labels = None if settings.labelling.method == "leading" else labels_of(events, settings, Counter())
    if labels:
        among = among & (np.diff(labels.bottom.offsets) >= 2)
    particles, leptons, missing, _ = reconstruct(events, level, settings, shift, among, Counter())

    if analysis.min_vector_pt and settings.leptons.remove:
        # A boson is made of leptons and missing momentum, so it has at most the sum of their pT.
        lepton_pt = sums(leptons.particles.offsets, polar(leptons.particles.p4)[:, PT])
        among = among & (lepton_pt + np.hypot(*missing.T) > analysis.min_vector_pt / shift.scale)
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
        is_within_reach = delta_r2(polar(labels.bottom.p4)[rows], jets.polar[owners(offsets)]) < reach**2
        passes &= sums(offsets, is_within_reach) >= 2
    return np.bincount(entry[passes], minlength=len(among)) > 0
