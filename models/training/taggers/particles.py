"""Networks on a jet's constituents, in the frame of its two subjets."""

from typing import Any

from colourtag.models.inputs import Inputs
from colourtag.models.training.taggers import Design

INPUTS: Inputs = {
    "jets": (
        *("is_reco", "jet_pt", "frame_jet_y", "jet_mass", "jet_softdrop_mass", "mbb", "n_constituents", "n_subjets"),
        *("charged_share", "charged_pt_share", "pt_a", "pt_b", "mass_a", "mass_b"),
        *("frame_dy", "frame_dphi", "delta_r_ab", "charge_gap"),
        *("t_par_a", "t_par_b", "theta_a", "theta_b", "colour_ring", "d2"),
    ),
    "constituents": (
        *("ln_pt", "sqrt_z", "mirrored_dy", "mirrored_dphi", "r", "along", "across", "ln_r_a", "ln_r_b", "ln_ring"),
        *("ln_nearest", "ln_narrow_cone", "ln_wide_cone", "charged", "mirrored_charge"),
    ),
    "constituent_jet": (),
}


def particle_network(blocks: Any, inputs: Any, sample: Any) -> Any:
    masses = [INPUTS["jets"].index(name) for name in ("jet_mass", "mbb", "jet_softdrop_mass")]
    per_jet = [blocks.scaled(inputs["jets"], sample["jets"]), blocks.steps(inputs["jets"], sample["jets"], masses, 12)]
    context = blocks.head(blocks.layers.Concatenate()(per_jet), 64)
    summary = blocks.particle_summary(inputs, sample, context, width=48, depth=2)
    return blocks.head(blocks.layers.Dropout(0.15)(summary), 96, 64)


BEST = Design(
    "best",
    "Networks on the constituents, in the frame of the b-subjets",
    INPUTS,
    particle_network,
    epochs=10,
    weight_decay=0.1,
    members=3,
    side_classes=("octet", "singlet"),
    uses_variants=True,
)
DESIGNS = [
    BEST,
    BEST._replace(
        name="best_vh",
        description="As `best`, trained against all backgrounds of the VH measurement",
        for_measurement=True,
        side_classes=(),
        members=2,
    ),
    # The quantile map is fitted to the training jets, so overtraining would tilt it.
    BEST._replace(
        name="mass_blind",
        description="As `best`, trained on singlets of many masses and flattened in mass",
        signal="singlet",
        side_classes=(),
        mass_blind=True,
        invariance=3.0,
        epochs=12,
        weight_decay=0.15,
        members=2,
    ),
    BEST._replace(
        name="colour",
        description="As `best`, trained against an octet with the same hard events",
        background="octet",
        side_classes=("background", "singlet"),
        epochs=14,
        weight_decay=0.15,
        members=2,
    ),
]
