"""The systematic variations that move jets, and those that only scale."""

from typing import NamedTuple

from colourtag.analysis.settings import Systematics

NOMINAL = "nominal"
DIRECTIONS = {"up": 1, "down": -1}


class Variation(NamedTuple):
    energy_scale: float = 1.0
    track_loss: float = 0.0


def jet_variations(systematics: Systematics) -> dict[str, Variation]:
    """The nominal analysis, and each variation under which it is done again."""
    variations = {NOMINAL: Variation()}
    if "energy_scale" in systematics.variations:
        for direction, sign in DIRECTIONS.items():
            variations[f"energy_scale_{direction}"] = Variation(energy_scale=1 + sign * systematics.energy_scale)
    if "track_loss" in systematics.variations:
        variations["track_loss"] = Variation(track_loss=systematics.track_loss)
    return variations


def scale_factors(systematics: Systematics, normalisation: float) -> dict[str, tuple[float, float]]:
    """The factors (up, down) on a sample whose own normalisation is known to the given share."""
    return {
        "luminosity": (1 + systematics.luminosity, 1 - systematics.luminosity),
        "b_tagging": ((1 + systematics.b_tagging) ** 2, (1 - systematics.b_tagging) ** 2),  # two subjets
        "normalisation": (1 + normalisation, 1 - normalisation),
    }
