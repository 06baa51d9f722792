"""What the model expects of each process in each category, before and after the fit."""

from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.likelihood import Likelihood, Point
from colourtag.analysis.statistics.model import Model


class Stack(NamedTuple):
    spectra: dict[str, np.ndarray]  # by process
    error: np.ndarray  # of each bin's total

    @property
    def total(self) -> np.ndarray:
        return sum(self.spectra.values(), np.zeros(len(self.error)))

    def yields(self) -> dict[str, float]:
        return {name: float(spectrum.sum()) for name, spectrum in self.spectra.items()}


def before_fit(model: Model, likelihood: Likelihood) -> dict[str, Stack]:
    """The stack of each category. The errors leave out the parameters that are free."""
    data = likelihood.asimov(1)
    nominal = likelihood.at(data.centres, data)
    of_nuisances = likelihood.slopes(nominal) ** 2 @ ~likelihood.parameters.is_free
    return _stacks(model, likelihood, nominal, of_nuisances + likelihood.mc_variance * nominal.simulated**2)


def after_fit(model: Model, likelihood: Likelihood, best: Point) -> dict[str, Stack]:
    """The stack of each category, with the parameters at their fitted values."""
    slopes = likelihood.slopes(best)
    of_parameters = np.sum((slopes @ likelihood.covariance(best)) * slopes, axis=1)
    # Where the simulation is less precise than the data, a bin follows its own data rather than the parameters.
    follows_model = best.expected / likelihood.bin_variances(best)
    variance = follows_model**2 * of_parameters + (1 - follows_model) * best.expected
    return _stacks(model, likelihood, best, variance)


def _stacks(model: Model, likelihood: Likelihood, point: Point, variance: np.ndarray) -> dict[str, Stack]:
    events = point.yields.cells * likelihood.cell_weights(point.mc_factors)
    cells_of_templates = iter(likelihood.prediction.cells)
    stacks = {}
    for name, category in model.items():
        spectra: dict[str, np.ndarray] = {}
        for template in category.templates.values():
            spectra[template.process] = spectra.get(template.process, 0) + events[next(cells_of_templates)]
        stacks[name] = Stack(spectra, np.sqrt(variance[likelihood.prediction.bins[name]].clip(0)))
    return stacks
