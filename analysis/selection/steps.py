"""The selection, from whole events to the jets of a table."""

from collections import Counter

import numpy as np

from colourtag.analysis.arrays import Particles, owners, ranks
from colourtag.analysis.kinematics import Y
from colourtag.analysis.objects.constituents import reconstruct, without_constituents
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.hard_jets import hard_jets
from colourtag.analysis.objects.jets import Context, Jets
from colourtag.analysis.objects.subjets import Labels, labelled_subjets
from colourtag.analysis.selection import preselection
from colourtag.analysis.selection.channels import bosons, passes_topology
from colourtag.analysis.selection.cutflow import Cutflow
from colourtag.analysis.selection.cuts import cuts_in_use
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import Shift


def select(
    events: Events, labels: Labels | None, level: Level, settings: Settings, shift: Shift, dropped: Counter[str]
) -> tuple[Jets, Cutflow]:
    flow = Cutflow(len(events.weights))
    context, entries = _events_to_cluster(events, labels, level, settings, shift, dropped, flow)
    entries, axes, constituents = _large_jets(context.reconstructed.particles, entries, settings, flow)

    subjets = labelled_subjets(
        context.reconstructed.particles.take(entries), labels and labels.take(entries), axes, settings
    )
    jets = Jets(axes, constituents, subjets, settings, entries, context).take(subjets.has_two())
    flow.keep("two_subjets" if settings.labelling.method == "leading" else "two_b_subjets", jets.entry)

    if settings.channels.use:
        jets = jets.take(passes_topology(jets))
        flow.keep("topology", jets.entry)
    for cut in cuts_in_use(settings):
        jets = jets.take(cut.passes(jets))
        flow.keep(cut.name, jets.entry)
    return jets, flow


def _events_to_cluster(
    events: Events,
    labels: Labels | None,
    level: Level,
    settings: Settings,
    shift: Shift,
    dropped: Counter[str],
    flow: Cutflow,
) -> tuple[Context, np.ndarray]:
    """The steps that need no jet."""
    left = np.ones(flow.n_events, bool)
    needs_labels = settings.selection.preselection and settings.labelling.method != "leading"
    places = preselection.possible_places(labels.bottom, settings) if labels and needs_labels else None
    if places:
        left = np.bincount(places.event, minlength=flow.n_events) > 0
    elif settings.channels.use and (early := without_constituents(events, level, settings, shift)):
        left = bosons(early.leptons, early.missing, settings.channels).channel >= 0
    reconstructed = reconstruct(events, level, settings, shift, left, dropped)
    if labels and places:
        left = preselection.could_pass(reconstructed.particles, labels.bottom, places, settings)
        flow.keep("preselection", left)
    if settings.channels.use:
        flow.channel = bosons(reconstructed.leptons, reconstructed.missing, settings.channels).channel
        left &= flow.channel >= 0
        flow.keep("channel", left)
    return Context(events, reconstructed, labels), np.flatnonzero(left)


def _large_jets(
    particles: Particles, entries: np.ndarray, settings: Settings, flow: Cutflow
) -> tuple[np.ndarray, np.ndarray, Particles]:
    """For each jet that passes: its entry, its axis and its constituents."""
    rule, particles = settings.jet, particles.take(entries)
    jets = hard_jets(particles, rule.radius, rule.min_pt)
    entry = entries[owners(jets.offsets)]
    flow.keep("jet_pt", entry)

    is_candidate = (ranks(jets.offsets) == 0) | (rule.choice == "all")
    passes = is_candidate & (np.abs(jets.polar[:, Y]) < rule.max_rapidity)
    flow.keep("jet_rapidity", entry[passes])
    return entry[passes], jets.polar[passes], particles.at(jets.members.take(passes))
