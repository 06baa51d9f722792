"""The selection, from whole events to those with jets that pass every cut."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from colourtag.analysis import user_functions
from colourtag.analysis.arrays import Column, owners, ranks
from colourtag.analysis.definition import Cut
from colourtag.analysis.kinematics import Y
from colourtag.analysis.lazy_arrays import Layout
from colourtag.analysis.objects.event_objects import EventObjects
from colourtag.analysis.objects.hard_jets import hard_jets
from colourtag.analysis.objects.jets import Context, Jets
from colourtag.analysis.objects.leptons import largest_vector_pt
from colourtag.analysis.objects.subjets import labelled_subjets
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.selection import preselection
from colourtag.analysis.selection.cutflow import Cutflow
from colourtag.analysis.selection.dependencies import Dependencies, dependencies
from colourtag.analysis.selection.event_fields import EventFields, event_types
from colourtag.analysis.selection.jet_columns import ColumnRecipes, JetColumns

Provenance = Mapping[str, Callable[[Jets], Column]]
ROUNDING = 1e-9


class Selection(NamedTuple):
    events: EventFields  # those that pass
    jets: JetColumns
    cutflow: Cutflow
    channels: dict[str, np.ndarray]  # for each region that has a channel, which events of the batch are in it


class Selector:
    """Applies an `analysis` to batches of events at one level, whose jets get columns by these `recipes`."""

    def __init__(self, analysis: ResolvedAnalysis, recipes: ColumnRecipes) -> None:
        self.analysis = analysis
        self.recipes = recipes
        self.layout: Layout | None = None
        self.dependencies = Dependencies()
        self._is_prepared = not (analysis.event_parts or analysis.observables or analysis.taggers)

    def select(
        self, objects: EventObjects, provenance: Provenance, metadata: Callable[[], Mapping[str, Any]]
    ) -> Selection:
        """Select among the events of a batch.

        Args:
            objects: The batch, at this level and under one variation.
            provenance: The columns that say where a jet comes from.
            metadata: Gives the sample's, if a function asks for it.
        """
        self._prepare(objects, provenance)
        cuts = self.analysis.cuts
        early_cuts = self.dependencies.early_cuts
        events = EventFields(objects, self.analysis, self.layout, metadata)
        cutflow = Cutflow(len(events))

        for cut in cuts[:early_cuts]:
            events = _after_cut(cut, events, cutflow)
        channels = self._channels(events, cutflow.n_events)

        entries = _preselected(objects, events.entries, cutflow)
        jets = _selected_jets(objects, entries, cutflow)
        events = events.with_jets(JetColumns(jets, self.recipes, provenance))

        for cut in cuts[early_cuts:]:
            events = _after_cut(cut, events, cutflow)
        events = _after_detector_cuts(events, cutflow)
        assert events.jets is not None
        return Selection(events, events.jets, cutflow, channels)

    def _prepare(self, objects: EventObjects, provenance: Provenance) -> None:
        """Find the types of all fields, and what each function reads. The first batch serves as an example."""
        if self._is_prepared:
            return
        no_entries = np.empty(0, np.int64)
        no_jets = _selected_jets(objects.unused_copy(), no_entries, Cutflow(len(objects.events.weights)))
        jet_layout = self.recipes.layout(JetColumns(no_jets, self.recipes, provenance))
        if self.analysis.event_parts:
            self.layout = Layout(event_types(self.analysis, objects.events, jet_layout.types), of_events=True)
        self.dependencies = dependencies(self.analysis, self.layout, jet_layout)
        self._is_prepared = True

    def _channels(self, events: EventFields, n_events: int) -> dict[str, np.ndarray]:
        channels = {}
        for region in self.analysis.regions:
            if region.channel:
                channels[region.name] = np.zeros(n_events, bool)
                if len(events):
                    channels[region.name][events.entries] = user_functions.truth_values(region, "channel", events.array)
        return channels


def _after_cut(cut: Cut, events: EventFields, cutflow: Cutflow) -> EventFields:
    if cut.min_vector_pt and len(events):
        reconstructed = events.objects.leptons_and_missing(events.entries)
        vector_pt = largest_vector_pt(reconstructed.leptons, reconstructed.missing)[events.entries]
        events = events.where(vector_pt * (1 + ROUNDING) > cut.min_vector_pt)
    if len(events):
        events = events.where(user_functions.truth_values(cut, "function", events.array))
    cutflow.keep(cut.name, events.entries)
    return events


def _preselected(objects: EventObjects, entries: np.ndarray, cutflow: Cutflow) -> np.ndarray:
    """Those of the entries whose labels could lie in two subjets of a hard jet."""
    settings, labels = objects.settings, objects.labels
    if labels is None or settings.labelling.method == "leading" or not settings.selection.preselection:
        return entries
    places = preselection.possible_places(labels.bottom, settings)
    is_among_entries = np.isin(places.event, entries)
    places = preselection.Places(*(column[is_among_entries] for column in places))

    particles = objects.reconstructed(np.unique(places.event)).particles
    entries = np.flatnonzero(preselection.could_pass(particles, labels.bottom, places, settings))
    cutflow.keep("preselection", entries)
    return entries


def _selected_jets(objects: EventObjects, entries: np.ndarray, cutflow: Cutflow) -> Jets:
    """The large jets of these entries that are hard and central, and have two subjets."""
    settings, labels = objects.settings, objects.labels
    reconstructed = objects.reconstructed(entries)
    particles = reconstructed.particles.take(entries)
    clustered = hard_jets(particles, settings.jet.radius, settings.jet.min_pt)
    entry = entries[owners(clustered.offsets)]
    cutflow.keep("jet_pt", entry)

    is_candidate = (ranks(clustered.offsets) == 0) | (settings.jet.choice == "all")
    passes = is_candidate & (np.abs(clustered.polar[:, Y]) < settings.jet.max_rapidity)
    entry = entry[passes]
    axes = clustered.polar[passes]
    constituents = particles.at(clustered.members.take(passes))
    cutflow.keep("jet_rapidity", entry)

    subjets = labelled_subjets(reconstructed.particles.take(entry), labels and labels.take(entry), axes, settings)
    context = Context(objects.events, reconstructed, labels)
    jets = Jets(axes, constituents, subjets, settings, entry, context).take(subjets.has_two())
    cutflow.keep("two_subjets" if settings.labelling.method == "leading" else "two_b_subjets", jets.entry)
    return jets


def _after_detector_cuts(events: EventFields, cutflow: Cutflow) -> EventFields:
    """The two cuts of the [selection] settings. They take the detector's objects at either level."""
    rule = events.objects.settings.selection
    detector = events.objects.events
    if rule.min_missing_et > 0:
        assert detector.detector_missing_pt is not None
        events = events.where(detector.detector_missing_pt[events.entries] > rule.min_missing_et)
        cutflow.keep("missing_et", events.entries)
    if rule.lepton_veto:
        assert detector.detector_leptons is not None
        electrons = detector.detector_leptons.electrons.four_vectors(min_pt=rule.lepton_min_pt)
        muons = detector.detector_leptons.muons.four_vectors(min_pt=rule.lepton_min_pt)
        n_leptons = np.diff(electrons.offsets) + np.diff(muons.offsets)
        events = events.where(n_leptons[events.entries] == 0)
        cutflow.keep("lepton_veto", events.entries)
    return events
