"""b-tagging by weights: no random number is drawn, and each jet gets the chance that it would be tagged."""

import numpy as np

from colourtag.analysis.arrays import Ragged, owners, sums
from colourtag.analysis.kinematics import PT, Y, delta_r2
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.objects.subjets import BOTTOM, CHARM, Subjets, subjet_sized_jets
from colourtag.analysis.observables.declaration import BuiltIn
from colourtag.analysis.settings import BTagging, Settings

# The columns that change when the tagging rates are varied.
RATE_COLUMNS = ("tag_weight", "outside_tag_chance")


def tagging_rates(flavour: np.ndarray, pt: np.ndarray, rates: BTagging) -> np.ndarray:
    """The chance that each subjet of this flavour and pT is b-tagged."""
    pt_bin = np.searchsorted(rates.pt_edges, pt, "right")
    n_bins = len(rates.pt_edges) + 1
    b, c, light = (np.broadcast_to(rate, n_bins)[pt_bin] for rate in (rates.b, rates.c, rates.light))
    return np.select([flavour == BOTTOM, flavour == CHARM], [b, c], light)


def tag_weight(jets: Jets) -> np.ndarray:
    """The chance that both subjets, a and b, are tagged."""
    chance = np.ones(len(jets))
    for name in "ab":
        flavour = jets.subjets.flavour[jets.subjet_row(name)]
        chance *= tagging_rates(flavour, jets.subjet(name)[:, PT], jets.settings.b_tagging)
    return chance


@once
def outside(jets: Jets) -> Subjets:
    """The jets of the subjets' radius that lie beyond the large one, where they could be b-tagged."""
    context, settings = jets.context, jets.settings
    hadrons = context.labels and context.labels.take(jets.entry)
    candidates = subjet_sized_jets(context.reconstructed.particles.take(jets.entry), hadrons, settings)

    axes = candidates.clustered.polar
    large_axes = jets.polar[owners(candidates.clustered.offsets)]
    is_apart = delta_r2(axes, large_axes) > settings.other_jets.min_delta_r**2
    is_central = np.abs(axes[:, Y]) < settings.b_tagging.max_rapidity
    return candidates.where(is_apart & is_central)


def outside_pt(jets: Jets) -> Ragged:
    return Ragged(outside(jets).clustered.offsets, outside(jets).clustered.polar[:, PT])


def outside_flavour(jets: Jets) -> Ragged:
    return Ragged(outside(jets).clustered.offsets, outside(jets).flavour)


def outside_tag_chance(jets: Jets) -> np.ndarray:
    """The chance that at least one of the jets outside is tagged."""
    offsets, pt = outside_pt(jets)
    missed = 1 - tagging_rates(outside(jets).flavour, pt, jets.settings.b_tagging)
    all_missed = np.exp(sums(offsets, np.log(missed.clip(1e-300))))
    return 1 - all_missed


def _by_weights(settings: Settings) -> bool:
    return settings.b_tagging.weights


COLUMNS = [
    BuiltIn("tag_weight", tag_weight, of_event=True, when=_by_weights),
    BuiltIn("outside_pt", outside_pt, of_event=True, when=_by_weights, on_demand=True),
    BuiltIn("outside_flavour", outside_flavour, of_event=True, when=_by_weights, on_demand=True),
    BuiltIn("outside_tag_chance", outside_tag_chance, of_event=True, when=_by_weights, on_demand=True),
]
