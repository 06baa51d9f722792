"""A fit's model, in HistFactory's terms: categories of bins, and in each a template for every process."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.categories import Region


class Factor(NamedTuple):
    """A parameter that scales templates, and has no constraint."""

    name: str
    start: float = 1.0
    highest: float = 10.0


SIGNAL_STRENGTH = Factor("mu")  # its upper bound depends on the yields; see `highest_strength`
HIGHEST_BIN_FACTOR = 1000.0


class Template(NamedTuple):
    """What a process expects in the bins of one category.

    Attributes:
        process: the process. A transfer factor gives it several templates, one for each term of the polynomial.
        nominal: the expected events.
        variance: the MC statistical variance of each bin, or None if the likelihood has no term for it.
        fluctuations: a row for each replica of the simulation: the relative change of each bin.
        rates: by nuisance, the factors (up, down) on the whole template.
        shapes: by nuisance, the spectra (up, down), each with the total of `nominal`.
        factor: the free parameter that scales it, if any.
        bin_factors: the name of a set of free parameters, one for each bin, if any.
    """

    process: str
    nominal: np.ndarray
    variance: np.ndarray | None
    fluctuations: np.ndarray
    rates: Mapping[str, tuple[float, float]]
    shapes: Mapping[str, tuple[np.ndarray, np.ndarray]]
    factor: Factor | None = None
    bin_factors: str | None = None

    @property
    def is_signal(self) -> bool:
        return self.factor == SIGNAL_STRENGTH

    @property
    def expected(self) -> np.ndarray:
        """The events before any fit."""
        return self.nominal * self.factor.start if self.factor else self.nominal


class Category(NamedTuple):
    """One region's events in one range between the cuts on the tagger. It is a channel of HistFactory.

    Attributes:
        region: with the fitted column.
        cut_range: 0 for the tightest.
        edges: of the bins, after any were merged.
        templates: by name.
        sample_variances: by background sample, its MC statistical variance in the whole category.
    """

    region: Region
    cut_range: int
    edges: np.ndarray
    templates: Mapping[str, Template]
    sample_variances: Mapping[str, float]

    @property
    def signal(self) -> np.ndarray:
        return self._sum([template.expected for template in self.templates.values() if template.is_signal])

    @property
    def background(self) -> np.ndarray:
        return self._sum([template.expected for template in self.templates.values() if not template.is_signal])

    def _sum(self, spectra: list[np.ndarray]) -> np.ndarray:
        return sum(spectra, np.zeros(len(self.edges) - 1))


Model = Mapping[str, Category]
Counts = Mapping[str, np.ndarray]  # by category, the events in each bin


def asimov_counts(model: Model, signal_strength: float) -> dict[str, np.ndarray]:
    """The expected events, with every nuisance at its nominal value."""
    return {name: category.background + signal_strength * category.signal for name, category in model.items()}


def highest_strength(model: Model, counts: Counts) -> float:
    """An upper bound on the signal strength that lies far beyond any limit."""
    signal = sum(category.signal.sum() for category in model.values())
    background = sum(category.background.sum() for category in model.values())
    observed = sum(counts[name].sum() for name in model)
    return float(10 + 2 * (background + observed + 20) / signal) if signal > 0 else 10.0


def without_processes(model: Model, processes: Collection[str]) -> Model:
    """The model without the templates of some processes."""
    reduced = {}
    for name, category in model.items():
        kept = {key: template for key, template in category.templates.items() if template.process not in processes}
        reduced[name] = category._replace(templates=kept)
    return reduced
