"""The columns from which a jet's regions, and its weight in each, follow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from colourtag.analysis.arrays import Ragged, owners
from colourtag.analysis.kinematics import PT, Y, delta_r2
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.objects.subjets import Subjets, small_jets
from colourtag.analysis.observables import Observable, built_in
from colourtag.analysis.selection.channels import bosons_of
from colourtag.analysis.selection.regions import tagging_rates


def tag_weight(jets: Jets) -> np.ndarray:
    a, b = (
        tagging_rates(jets.subjets.flavour[jets.subjet_row(name)], jets.subjet(name)[:, PT], jets.settings.b_tagging)
        for name in "ab"
    )
    return a * b


@once
def outside(jets: Jets) -> Subjets:
    """The small jets beyond the large one that could be b-tagged."""
    context, settings = jets.context, jets.settings
    hadrons = context.labels and context.labels.take(jets.entry)
    found = small_jets(context.reconstructed.particles.take(jets.entry), hadrons, settings)
    points = found.clustered.polar
    is_apart = delta_r2(points, jets.polar[owners(found.clustered.offsets)]) > settings.other_jets.min_delta_r**2
    return found.where(is_apart & (np.abs(points[:, Y]) < settings.b_tagging.max_rapidity))


def outside_pt(jets: Jets) -> Ragged:
    return Ragged(outside(jets).clustered.offsets, outside(jets).clustered.polar[:, PT])


def _in_channels(name: str, function: Callable[[Jets], Any], *histogram: Any, **details: Any) -> Observable:
    return built_in(
        name, function, *histogram, of_event=True, when=lambda settings: bool(settings.channels.use), **details
    )


DECLARED = [
    built_in("tag_weight", tag_weight, of_event=True, when=lambda settings: settings.b_tagging.weights),
    _in_channels("channel", lambda jets: bosons_of(jets).channel),
    _in_channels(
        "vector_pt", lambda jets: bosons_of(jets).polar[:, PT], (100, 0, 2000), "pT(V) [GeV]", latex="$p_T^V$ [GeV]"
    ),
    _in_channels("outside_pt", outside_pt),
    _in_channels("outside_flavour", lambda jets: Ragged(outside(jets).clustered.offsets, outside(jets).flavour)),
]
