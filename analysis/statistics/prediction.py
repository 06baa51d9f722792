"""The events that a model expects at any values of its parameters, with derivatives.

A cell is one bin of one template. Each nuisance acts on few cells, so its effects are kept as lists of entries.
"""

from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.interpolation import RateInterpolation, smooth_magnitude
from colourtag.analysis.statistics.model import HIGHEST_BIN_FACTOR, SIGNAL_STRENGTH, Factor, Model, Template
from colourtag.common.errors import ColourtagError

PULL_LIMIT = 5.0  # pyhf's


class Parameters(NamedTuple):
    """The first is the signal strength."""

    names: list[str]
    is_free: np.ndarray  # the others have a Gaussian constraint of unit width
    start: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


class Yields(NamedTuple):
    """The events in each cell, and the parts of them that the derivatives need."""

    cells: np.ndarray
    shaped: np.ndarray  # after the changes of shape alone
    rate: np.ndarray
    factor: np.ndarray
    bin_factor: np.ndarray
    rate_log_slopes: np.ndarray
    magnitude_slopes: np.ndarray


def bin_factor_names(template: Template) -> list[str]:
    """The names of a template's free bins, as pyhf has them."""
    if template.bin_factors is None:
        return []
    return [f"{template.bin_factors}[{number}]" for number in range(len(template.nominal))]


def _parameters(templates: list[Template]) -> Parameters:
    free = {SIGNAL_STRENGTH.name: SIGNAL_STRENGTH}
    constrained: dict[str, None] = {}
    for template in templates:
        if template.factor:
            free[template.factor.name] = template.factor
        free |= {name: Factor(name, highest=HIGHEST_BIN_FACTOR) for name in bin_factor_names(template)}
        constrained |= dict.fromkeys([*template.rates, *template.shapes])
    if taken := free.keys() & constrained:
        raise ColourtagError(f"a variation may not be named '{min(taken)}', which is a free parameter of the fit")
    pulls = np.zeros(len(constrained))
    return Parameters(
        names=[*free, *constrained],
        is_free=np.arange(len(free) + len(constrained)) < len(free),
        start=np.concatenate([[factor.start for factor in free.values()], pulls]),
        lowest=np.concatenate([np.zeros(len(free)), pulls - PULL_LIMIT]),
        highest=np.concatenate([[factor.highest for factor in free.values()], pulls + PULL_LIMIT]),
    )


def _joined(arrays: list[np.ndarray], dtype: type = float) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *arrays])


class Prediction:
    """Evaluates a model.

    Attributes:
        parameters: of the model.
        bins: by category, its place among the bins of all categories.
        templates: those of all categories.
        cells: for each template, the numbers of its cells.
        bin_of_cell: the bin that each cell adds to.
    """

    def __init__(self, model: Model) -> None:
        self.bins: dict[str, slice] = {}
        self.templates: list[Template] = []
        self.bin_count = 0
        bins_of_templates = []
        for name, category in model.items():
            self.bins[name] = slice(self.bin_count, self.bin_count + len(category.edges) - 1)
            self.bin_count = self.bins[name].stop
            self.templates += category.templates.values()
            bins_of_templates += [np.r_[self.bins[name]]] * len(category.templates)

        sizes = [len(template.nominal) for template in self.templates]
        self.parameters = _parameters(self.templates)
        self.bin_of_cell = np.concatenate(bins_of_templates)
        self.cells = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self._template_of_cell = np.repeat(np.arange(len(sizes)), sizes)
        self._nominal = np.concatenate([template.nominal for template in self.templates])
        self._number = {name: number for number, name in enumerate(self.parameters.names)}
        self._list_free_factors()
        self._list_shapes()
        self._list_rates()

        # Where each entry's derivative lies in the flattened matrix of bins and parameters.
        cells = [self._shape_cells, self._rate_cells, self._factor_cells, self._bin_factor_cells]
        parameters = [self._shape_parameters, self._rate_parameters, self._factors, self._bin_factors]
        self._places = self.bin_of_cell[np.concatenate(cells)] * len(self._number) + np.concatenate(parameters)

    def _list_free_factors(self) -> None:
        factor_cells, factors, bin_factor_cells, bin_factors = [], [], [], []
        for template, cells in zip(self.templates, self.cells, strict=True):
            if template.factor:
                factor_cells.append(cells)
                factors.append(np.full(len(cells), self._number[template.factor.name]))
            if template.bin_factors:
                bin_factor_cells.append(cells)
                bin_factors.append(np.array([self._number[name] for name in bin_factor_names(template)]))
        self._factor_cells = _joined(factor_cells, int)
        self._factors = _joined(factors, int)
        self._bin_factor_cells = _joined(bin_factor_cells, int)
        self._bin_factors = _joined(bin_factors, int)

    def _list_shapes(self) -> None:
        shape_cells, parameters, ups, downs = [], [], [], []
        for template, cells in zip(self.templates, self.cells, strict=True):
            for name, (up, down) in template.shapes.items():
                shape_cells.append(cells)
                parameters.append(self._number[name])
                ups.append(up)
                downs.append(down)
        self._shape_cells = _joined(shape_cells, int)
        self._shape_parameters = np.repeat(np.array(parameters, int), [len(cells) for cells in shape_cells])
        self._odd = (_joined(ups) - _joined(downs)) / 2
        self._even = (_joined(ups) + _joined(downs)) / 2 - self._nominal[self._shape_cells]

    def _list_rates(self) -> None:
        templates, parameters, factors = [], [], []
        for number, template in enumerate(self.templates):
            for name, up_and_down in template.rates.items():
                templates.append(number)
                parameters.append(self._number[name])
                factors.append(up_and_down)
        up, down = np.reshape(factors, (-1, 2)).T
        self._rates = RateInterpolation(up, down, np.array(parameters, int))
        self._rate_templates = np.array(templates, int)
        # A rate is interpolated once for its template, and has a derivative in each of the template's cells.
        sizes = [len(self.cells[number]) for number in templates]
        self._rate_cells = _joined([self.cells[number] for number in templates], int)
        self._rate_of_entry = np.repeat(np.arange(len(templates)), sizes)
        self._rate_parameters = np.repeat(np.array(parameters, int), sizes)

    def yields(self, values: np.ndarray) -> Yields:
        """The expected events at these values of the parameters."""
        magnitudes, magnitude_slopes = smooth_magnitude(values)
        changes = self._odd * values[self._shape_parameters] + self._even * magnitudes[self._shape_parameters]
        shaped = self._nominal + np.bincount(self._shape_cells, changes, len(self._nominal))

        log_rates, rate_log_slopes = self._rates(values)
        rate = np.exp(np.bincount(self._rate_templates, log_rates, len(self.templates)))[self._template_of_cell]

        factor = np.ones(len(shaped))
        factor[self._factor_cells] = values[self._factors]
        bin_factor = np.ones(len(shaped))
        bin_factor[self._bin_factor_cells] = values[self._bin_factors]
        cells = shaped * rate * factor * bin_factor
        return Yields(cells, shaped, rate, factor, bin_factor, rate_log_slopes, magnitude_slopes)

    def by_bin(self, cells: np.ndarray) -> np.ndarray:
        """The sum over the cells of each bin."""
        return np.bincount(self.bin_of_cell, cells, self.bin_count)

    def slopes(self, yields: Yields, cell_weights: np.ndarray) -> np.ndarray:
        """The derivatives of each bin's weighted sum of cells: a row for each bin, and a column for each parameter."""
        rate = cell_weights * yields.rate
        shape_slopes = self._odd + self._even * yields.magnitude_slopes[self._shape_parameters]
        by_shape = (rate * yields.factor * yields.bin_factor)[self._shape_cells] * shape_slopes
        by_rate = (cell_weights * yields.cells)[self._rate_cells] * yields.rate_log_slopes[self._rate_of_entry]
        by_factor = (rate * yields.shaped * yields.bin_factor)[self._factor_cells]
        by_bin_factor = (rate * yields.shaped * yields.factor)[self._bin_factor_cells]
        entries = np.concatenate([by_shape, by_rate, by_factor, by_bin_factor])
        shape = self.bin_count, len(self._number)
        return np.bincount(self._places, entries, shape[0] * shape[1]).reshape(shape)
