"""The taggers that `colourtag train` makes."""

from typing import NamedTuple

from colourtag.models.inputs import Inputs

CS = ("t_par_a", "t_perp_a", "theta_a", "t_par_b", "t_perp_b", "theta_b", "colour_ring", "d2")
TREE: Inputs = {
    "splittings": ("ln_z", "ln_delta", "psi", "ln_m", "ln_kt"),
    "splitting_jet": (),
    "splitting_neighbours": (),
}
PARTICLES: Inputs = {
    "jets": (
        *("is_reco", "jet_pt", "frame_jet_y", "jet_mass", "jet_softdrop_mass", "mbb", "n_constituents", "n_subjets"),
        *("charged_share", "charged_pt_share", "pt_a", "pt_b", "mass_a", "mass_b"),
        *("frame_dy", "frame_dphi", "delta_r_ab", "charge_gap"),
        *("t_par_a", "t_par_b", "theta_a", "theta_b", "colour_ring", "d2"),
    ),
    "constituents": (
        *("ln_pt", "sqrt_z", "dy", "dphi", "r", "along", "across", "ln_r_a", "ln_r_b", "ln_ring"),
        *("ln_nearest", "ln_narrow_cone", "ln_wide_cone", "charged", "charge"),
    ),
    "constituent_jet": (),
}


class Recipe(NamedTuple):
    description: str
    inputs: Inputs
    architecture: str | None = None  # a function of training/architectures.py, or None for boosted trees
    epochs: int = 0
    weight_decay: float = 0.15
    members: int = 1  # networks whose logits are averaged
    mass_blind: bool = False  # trained on the singlets, and flattened in mass

    @property
    def both_levels(self) -> bool:
        """Whether one network learns from both levels, which nearly doubles its training data."""
        return "is_reco" in self.inputs.get("jets", ())

    @property
    def stacked_on(self) -> list[str]:
        return [name.removeprefix("score_") for name in self.inputs.get("jets", ()) if name.startswith("score_")]


def _without(prefix: str) -> Inputs:
    return {"jets": tuple(name for name in CS if not name.startswith(prefix))}


RECIPES = {
    "cs": Recipe("BDT on the eight colour-sensitive observables", {"jets": CS}),
    "d2_ring": Recipe("BDT on D2 and the colour ring", {"jets": ("d2", "colour_ring")}),
    "cs_no_d2": Recipe("BDT on the colour-sensitive observables without D2", _without("d2")),
    "cs_no_theta": Recipe("BDT on the colour-sensitive observables without the pull angles", _without("theta")),
    "cs_network": Recipe("Dense network on the eight colour-sensitive observables", {"jets": CS}, "cs_network", 12),
    "lund_cnn": Recipe("Convolutional network on the primary Lund image", {"lund_image": ()}, "lund_cnn", 5),
    "cs_lund": Recipe("BDT on the colour-sensitive observables and the CNN's score", {"jets": (*CS, "score_lund_cnn")}),
    "lundnet": Recipe(
        "Edge convolutions over the whole Lund tree", {"jets": ("is_reco",), **TREE}, "lundnet", 16, 0.03
    ),
    "best": Recipe(
        "Networks on the constituents, in the frame of the b-subjets", PARTICLES, "particle_network", 8, 0.05, 3
    ),
    # Trained briefly: the quantile map is fitted to the training jets, so overtraining would tilt it.
    "mass_blind": Recipe(
        "As `best`, trained on singlets of many masses and flattened in mass",
        PARTICLES,
        "particle_network",
        7,
        0.15,
        2,
        mass_blind=True,
    ),
}
