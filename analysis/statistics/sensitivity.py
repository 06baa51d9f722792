"""The expected significance, and whether there are enough simulated events behind it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.inference import expected_significance
from colourtag.analysis.statistics.likelihood import STRENGTH, Likelihood
from colourtag.analysis.statistics.metrics import Estimate
from colourtag.analysis.statistics.model import Model
from colourtag.common.errors import ColourtagError

LARGEST_MC_COST = 0.5  # the share by which MC statistics may lower the significance
TELLING_SIGNIFICANCES = (0.1, 5.0)  # between which that share is judged
AIMED_VARIANCE = 0.2  # of the data's own; it lowers the significance by about a tenth


class TooFewSimulatedEvents(ColourtagError):
    """The size of the simulated samples would decide the result.

    Attributes:
        growth: by sample, the factor by which it should grow. The largest comes first.
    """

    def __init__(self, cause: str, growth: Mapping[str, float]) -> None:
        super().__init__(f"too few simulated events for a fit: {cause}")
        self.growth = growth


class Sensitivity(NamedTuple):
    significance: Estimate  # with its MC error
    mc_cost: float  # the share by which MC statistics lower it


def sensitivity(model: Model, likelihood: Likelihood) -> Sensitivity:
    """The expected significance of a model, whose likelihood may be at another luminosity.

    Raises:
        TooFewSimulatedEvents: if a category has no background, or MC statistics halve the significance.
    """
    for name, category in model.items():
        if np.any((category.signal > 0) & (category.background <= 0)):
            neighbours = {key: other for key, other in model.items() if other.region == category.region}
            raise TooFewSimulatedEvents(f"the category '{name}' has no simulated background", _growth(neighbours))

    significance = expected_significance(likelihood)
    cost = _mc_cost(likelihood, significance.value)
    if cost > LARGEST_MC_COST:
        raise TooFewSimulatedEvents(f"MC statistics lower the significance by {cost:.0%}", _growth(model))
    return Sensitivity(significance, cost)


def _mc_cost(likelihood: Likelihood, significance: float) -> float:
    """A search may give its signal any cross section. So one far from the fit's reach is scaled into it first."""
    without_mc = likelihood.without_mc_uncertainty()
    if TELLING_SIGNIFICANCES[0] <= significance <= TELLING_SIGNIFICANCES[1]:
        return 1 - significance / expected_significance(without_mc).value
    background = likelihood.asimov(0)
    error = likelihood.strength_error(likelihood.at(background.centres, background))
    strength = float(np.clip(1, *(error * np.array(TELLING_SIGNIFICANCES))))
    strength = min(strength, float(likelihood.parameters.highest[STRENGTH]))
    ideal = expected_significance(without_mc, strength).value
    return 1 - expected_significance(likelihood, strength).value / ideal if ideal else 0.0


def _growth(model: Model) -> dict[str, float]:
    """By what factor each sample must grow for its MC variance to be small in the categories that hold the signal."""
    categories = list(model.values())
    signal = np.array([category.signal.sum() for category in categories])
    total = signal + [category.background.sum() for category in categories]
    variances = {
        sample: np.array([category.sample_variances[sample] for category in categories])
        for sample in categories[0].sample_variances
    }
    could_be = np.maximum(total, np.sqrt(sum(variances.values()))).clip(1e-12)  # an empty category may hide that much
    importance = signal**2 / could_be
    growth = {
        sample: float(np.average(variance / could_be, weights=importance) / AIMED_VARIANCE)
        for sample, variance in variances.items()
    }
    return dict(sorted(growth.items(), key=lambda item: -item[1]))
