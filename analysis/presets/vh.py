"""Boosted VH(bb): a Higgs jet that recoils against Z→νν, W→ℓν or Z→ℓℓ.

It follows the outline of ATLAS's measurement, arXiv:2008.02508, with numbers of our own. To change it, copy this file.
"""

from collections.abc import Callable
from itertools import pairwise

import awkward as ak
import numpy as np

import colourtag as ct

# A TOML file can change these under [channels].
channels = ct.parameters(
    "channels",
    use=("0_leptons", "1_lepton", "2_leptons"),
    vector_pt_edges=(250.0, 400.0),
    leading_lepton_min_pt=27.0,
    min_delta_phi_degrees=120.0,
    electron_min_missing_pt=50.0,
    pair_mass_range=(66.0, 116.0),
    max_delta_y=1.4,
)
LABELS = {"0_leptons": "0 leptons", "1_lepton": "1 lepton", "2_leptons": "2 leptons"}
NO_CHANNEL = -1
ELECTRON = 11
Function = Callable[[ak.Array], np.ndarray]

for name in channels.use:
    if name not in LABELS:
        raise ct.ColourtagError(f"channels.use: there is no '{name}'; known are: {', '.join(LABELS)}")
if not channels.vector_pt_edges or channels.vector_pt_edges[0] <= 0:
    raise ct.ColourtagError("channels.vector_pt_edges must start with a positive pT")


# The vector boson, V, and the channel that it is seen in.


def nth_lepton(events: ak.Array, field: str, position: int) -> np.ndarray:
    """A field of each event's hardest lepton (0) or of the next (1), and zero where there is none."""
    padded = ak.pad_none(events.leptons[field], position + 1)
    return ak.fill_none(padded[:, position], 0).to_numpy()


def lepton_sum(events: ak.Array) -> list[np.ndarray]:
    """The px, py, pz and energy of all of an event's leptons, which are massless."""
    pt = ak.flatten(events.leptons.pt).to_numpy()
    eta = ak.flatten(events.leptons.eta).to_numpy()
    phi = ak.flatten(events.leptons.phi).to_numpy()
    event = np.repeat(np.arange(len(events)), ak.num(events.leptons).to_numpy())
    components = (pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), pt * np.cosh(eta))
    return [np.bincount(event, component, len(events)) for component in components]


def vector_pt(events: ak.Array) -> np.ndarray:
    """V is the leptons and the neutrinos. With two leptons it has no neutrino."""
    px, py, _, _ = lepton_sum(events)
    has_neutrinos = ak.num(events.leptons).to_numpy() < 2
    missing_pt = events.missing_et.pt.to_numpy() * has_neutrinos
    missing_phi = events.missing_et.phi.to_numpy()
    return np.hypot(px + missing_pt * np.cos(missing_phi), py + missing_pt * np.sin(missing_phi))


def channel(events: ak.Array) -> np.ndarray:
    """The position of each event's channel in `channels.use`."""
    n_leptons = ak.num(events.leptons).to_numpy()
    first_flavour = nth_lepton(events, "flavour", 0)
    triggers = nth_lepton(events, "pt", 0) > channels.leading_lepton_min_pt

    # A jet can fake an electron, and such an event has little missing momentum.
    has_little_missing_pt = events.missing_et.pt.to_numpy() <= channels.electron_min_missing_pt
    could_be_fake = (first_flavour == ELECTRON) & has_little_missing_pt

    px, py, pz, energy = lepton_sum(events)
    pair_mass = np.sqrt(energy**2 - px**2 - py**2 - pz**2)
    lowest_mass, highest_mass = channels.pair_mass_range
    is_same_flavour = first_flavour == nth_lepton(events, "flavour", 1)
    is_z = is_same_flavour & (lowest_mass < pair_mass) & (pair_mass < highest_mass)

    has_signature = {
        "0_leptons": n_leptons == 0,
        "1_lepton": (n_leptons == 1) & triggers & ~could_be_fake,
        "2_leptons": (n_leptons == 2) & triggers & is_z,
    }
    is_hard = events.vector_pt.to_numpy() > channels.vector_pt_edges[0]
    conditions = [has_signature[name] & is_hard for name in channels.use]
    return np.select(conditions, range(len(conditions)), NO_CHANNEL)


def is_in(name: str) -> Function:
    """The function that tells whether events are in the channel of this name."""
    position = channels.use.index(name) if name in channels.use else None
    return lambda events: events.channel.to_numpy() == position


def higgs_jet(events: ak.Array, column: str) -> np.ndarray:
    """A column of each event's hardest selected jet."""
    return events["jets", column][:, 0].to_numpy()


def topology(events: ak.Array) -> np.ndarray:
    """Z→νν lies opposite the jet in φ, and Z→ℓℓ near it in rapidity."""
    delta_phi = np.arccos(np.cos(events.missing_et.phi.to_numpy() - higgs_jet(events, "phi")))
    is_opposite = delta_phi > np.radians(channels.min_delta_phi_degrees)

    _, _, pz, energy = lepton_sum(events)
    delta_y = np.arctanh(pz / energy) - higgs_jet(events, "jet_y")
    is_near = np.abs(delta_y) < channels.max_delta_y
    return np.select([is_in("0_leptons")(events), is_in("2_leptons")(events)], [is_opposite, is_near], True)


# The regions. Top quarks bring a further b-jet, so an event counts in the control region with the chance that a small
# jet outside the Higgs jet is b-tagged, and in a signal region with the rest of its weight.


def top_control(events: ak.Array) -> np.ndarray:
    return events.other_b_tag.to_numpy()


def high_purity(events: ak.Array) -> np.ndarray:
    return (1 - events.other_b_tag.to_numpy()) * ~events.has_other_jets.to_numpy()


def low_purity(events: ak.Array) -> np.ndarray:
    return (1 - events.other_b_tag.to_numpy()) * events.has_other_jets.to_numpy()


def signal(events: ak.Array) -> np.ndarray:
    return np.ones(len(events))


def region(name: str, low_pt: float, high_pt: float, part: Function) -> ct.Region:
    """A part of one channel, in one bin of pT(V)."""

    def share(events: ak.Array) -> np.ndarray:
        pt = events.vector_pt.to_numpy()
        return ((low_pt < pt) & (pt <= high_pt)) * part(events)

    pt_range = f"> {low_pt:g}" if np.isinf(high_pt) else f"{low_pt:g}–{high_pt:g}"
    words = [LABELS[name], f"$p_T^V$ {pt_range} GeV"]
    if part is not signal:
        words.append(part.__name__.replace("_", " "))
    return ct.Region(
        f"{name}_{low_pt:g}_{part.__name__}",
        share,
        label=", ".join(words),
        is_control=part is top_control,
        channel=is_in(name),
    )


regions = []
for name in channels.use:
    parts = [signal] if name == "2_leptons" else [high_purity, low_purity, top_control]
    for low_pt, high_pt in pairwise([*channels.vector_pt_edges, np.inf]):
        regions += [region(name, low_pt, high_pt, part) for part in parts]

cuts = [
    # This one reads no jet, so the events that fail it are never clustered.
    ct.Cut("channel", lambda events: events.channel != NO_CHANNEL, min_vector_pt=channels.vector_pt_edges[0]),
    ct.Cut("topology", topology),
]
event_observables = [
    ct.Observable("channel", channel, dtype="int8"),
    ct.Observable("vector_pt", vector_pt, bins=(100, 0, 2000), label="$p_T^V$ [GeV]"),
    ct.Observable("other_b_tag", lambda events: higgs_jet(events, "outside_tag_chance")),
    ct.Observable("has_other_jets", lambda events: higgs_jet(events, "n_other_jets") > 0, dtype="bool"),
]

analysis = ct.Analysis(
    base="default",
    settings={
        # The two hardest subjets stand for the b quarks, whatever their flavour. b-tagging then weights them by it.
        "labelling": {"method": "leading"},
        "systematics": {"background_tagger_efficiency": 0.6},  # what Herwig changes it by
        "fit": {
            "signal_efficiency": (0.5, 0.8),
            "mass_shifts": True,
            "floating": ("ttbar", "Wjets_heavy", "Zjets_heavy"),
            "cross_check": ("WZ", "ZZ"),
        },
    },
    cuts=cuts if channels.use else [],
    event_observables=event_observables if channels.use else [],
    weights=[ct.BTagging(b=0.7, c=0.1, light=0.003)],
    regions=regions,
)
