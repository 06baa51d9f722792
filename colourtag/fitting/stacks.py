"""What the model expects of each process in each category, before and after the fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from colourtag.analysis.statistics.likelihood import Likelihood


class Stack(NamedTuple):
    spectra: dict[str, np.ndarray]  # by process
    error: np.ndarray  # of each bin's total

    @property
    def total(self) -> np.ndarray:
        return np.sum(list(self.spectra.values()), axis=0)

    def totals(self) -> dict[str, float]:
        return {name: float(spectrum.sum()) for name, spectrum in self.spectra.items()}


def _stacks(likelihood: Likelihood, yields: np.ndarray, variance: np.ndarray) -> dict[str, Stack]:
    stacks = {}
    for category, rows in likelihood.slices.items():
        spectra = zip(likelihood.sample_names, yields[rows].T, strict=True)
        stacks[category] = Stack({name: values for name, values in spectra if values.any()}, np.sqrt(variance[rows]))
    return stacks


def before_fit(likelihood: Likelihood) -> dict[str, Stack]:
    """The errors leave out the normalisations that float."""
    yields, slopes = likelihood.yields(likelihood.start)
    of_simulation = likelihood.relative_variance * yields.sum(axis=1) ** 2
    return _stacks(likelihood, yields, slopes**2 @ ~likelihood.is_free + of_simulation)


def after_fit(likelihood: Likelihood) -> dict[str, Stack]:
    best = likelihood.fit(likelihood.observed)
    yields, slopes = likelihood.yields(best.values)
    expected = yields.sum(axis=1).clip(1e-9)
    # Where the simulation is less precise than the data, a bin follows its own data rather than the parameters.
    follows_model = 1 / (1 + likelihood.relative_variance * expected)
    variance = follows_model**2 * np.sum((slopes @ best.covariance) * slopes, axis=1) + (1 - follows_model) * expected
    return _stacks(likelihood, yields * likelihood.bin_factors(expected, likelihood.observed)[:, None], variance)


def yield_rows(
    before: Mapping[str, Stack], after: Mapping[str, Stack], counts: Mapping[str, np.ndarray]
) -> list[dict[str, Any]]:
    return [
        {"category": name, "fit": when, "data": float(counts[name].sum()), "total": float(stack.total.sum())}
        | stack.totals()
        for when, stacks in (("before", before), ("after", after))
        for name, stack in stacks.items()
    ]
