"""The variations that an analysis has, built-in and the user's own. A nuisance is an uncertainty with one or two."""

import functools

import numpy as np

from colourtag.analysis.definition import Variation, Weight
from colourtag.analysis.objects.constituents import Shift
from colourtag.analysis.outline import NuisanceOutline
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.settings import BTagging, Settings, Systematics
from colourtag.analysis.systematics import NOMINAL
from colourtag.analysis.systematics.own_variations import changed_constituents

SIGNS = {"up": 1, "down": -1}
FLAVOUR_OF_NUISANCE = {"b_tagging": "b", "c_tagging": "c", "light_tagging": "light"}
# The built-in variations that only scale a sample, each with the power of its size. b-tagging has two subjets.
NORMALISATION_POWERS = {"luminosity": 1, "b_tagging": 2, "normalisation": 1}


def directions(part: Weight | Variation) -> dict[str, str]:
    """For each variation of a user's part, the argument that holds its function: "up" or "down"."""
    return {f"{part.name}_{direction}": direction for direction in SIGNS if getattr(part, direction)}


def _shifts_by_nuisance(analysis: ResolvedAnalysis) -> dict[str, dict[str, Shift]]:
    sizes = analysis.settings.systematics
    shifts = {}
    if "energy_scale" in sizes.variations:
        shifts["energy_scale"] = {
            f"energy_scale_{direction}": Shift(scale=1 + sign * sizes.energy_scale) for direction, sign in SIGNS.items()
        }
    if "track_loss" in sizes.variations:
        shifts["track_loss"] = {"track_loss": Shift(track_loss=sizes.track_loss)}
    for variation in analysis.variations:
        shifts[variation.name] = {
            name: Shift(change=functools.partial(changed_constituents, variation, direction))
            for name, direction in directions(variation).items()
        }
    return shifts


def shifts(analysis: ResolvedAnalysis) -> dict[str, Shift]:
    """The nominal analysis, and each kinematic variation, under which jets are found again."""
    by_variation = {NOMINAL: Shift()}
    for of_nuisance in _shifts_by_nuisance(analysis).values():
        by_variation |= of_nuisance
    return by_variation


def varied_tagging_rates(settings: Settings) -> dict[str, BTagging]:
    """The rates under each variation of b-tagging by weights."""
    if not settings.b_tagging.weights:
        return {}
    varied = {}
    for nuisance, flavour in FLAVOUR_OF_NUISANCE.items():
        nominal_rate = np.array(getattr(settings.b_tagging, flavour))
        for direction, sign in SIGNS.items():
            rate = np.clip(nominal_rate * (1 + sign * getattr(settings.systematics, nuisance)), 0, 1)
            varied[f"{nuisance}_{direction}"] = settings.b_tagging.model_copy(update={flavour: rate})
    return varied


def normalisation_factors(sizes: Systematics) -> dict[str, float]:
    """The factor of each normalisation variation that the settings ask for."""
    factors = {}
    for name, power in NORMALISATION_POWERS.items():
        if name in sizes.variations:
            size = getattr(sizes, name)
            down = 1 - size if size <= 0.5 else 1 / (1 + 2 * size)  # so that it stays positive
            factors[f"{name}_up"] = (1 + size) ** power
            factors[f"{name}_down"] = down**power
    return factors


def nuisances(analysis: ResolvedAnalysis) -> tuple[NuisanceOutline, ...]:
    """The kinematic and weight nuisances, as a run records them."""
    sizes = analysis.settings.systematics
    own_names = {variation.name for variation in analysis.variations}
    outlines = []
    for name, variations in _shifts_by_nuisance(analysis).items():
        size = None if name in own_names else getattr(sizes, name)
        outlines.append(NuisanceOutline(name=name, kind="kinematic", variations=tuple(variations), size=size))
    if analysis.settings.b_tagging.weights:
        for name in FLAVOUR_OF_NUISANCE:
            names = (f"{name}_up", f"{name}_down")
            outlines.append(NuisanceOutline(name=name, kind="weight", variations=names, size=getattr(sizes, name)))
    for weight in analysis.weights:
        if directions(weight):
            outlines.append(NuisanceOutline(name=weight.name, kind="weight", variations=tuple(directions(weight))))
    return tuple(outlines)
