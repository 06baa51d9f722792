"""The simulated events that a fit starts from, as arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from colourtag.analysis.statistics.metrics import quantiles


@dataclass(frozen=True)
class Events:
    """The selected events of a sample, as they are or under one variation.

    Attributes:
        columns: by name, an array with a value for each event.
        weight: the events that each is expected to stand for, before the analysis's own weights.
        region_factors: a row for each region and a column for each event. It holds the product of the analysis's
            weights and of the event's share in the region.
    """

    columns: Mapping[str, np.ndarray]
    weight: np.ndarray
    region_factors: sparse.csc_array

    @property
    def expected(self) -> np.ndarray:
        """What each event counts for, in all regions together."""
        return self.weight * self.region_factors.sum(axis=0)

    @property
    def region_yields(self) -> np.ndarray:
        return self.region_factors @ self.weight

    @property
    def region_variances(self) -> np.ndarray:
        """The sum of squared weights in each region."""
        return self.region_factors.power(2) @ self.weight**2

    def in_regions(self, rows: list[int]) -> "Events":
        """The same events, with only some of the rows of the region factors."""
        return replace(self, region_factors=self.region_factors[rows])

    def where(self, keep: np.ndarray) -> "Events":
        """The events for which `keep` is true."""
        columns = {name: values[keep] for name, values in self.columns.items()}
        return Events(columns, self.weight[keep], self.region_factors[:, np.flatnonzero(keep)])


@dataclass(frozen=True)
class Sample:
    """A simulated sample, with its variations.

    Attributes:
        name: its name in the run.
        nominal: its events.
        mean_weight: what one simulated event would count for, in case the sample has no selected events.
        variations: by nuisance, the events under the variations up and down, or under a single one.
        generator_weights: the generator's alternatives to `nominal.weight`, a column for each, or None.
    """

    name: str
    nominal: Events
    mean_weight: float
    variations: Mapping[str, tuple[Events, ...]] = field(default_factory=dict)
    generator_weights: np.ndarray | None = None

    @property
    def typical_weight(self) -> float:
        """What one more simulated event would count for: half of the yield is in heavier events than this."""
        sizes = np.abs(self.nominal.expected)
        if not sizes.any():
            return self.mean_weight
        return float(quantiles(sizes, sizes, [0.5])[0])

    def changed(self, change: Callable[[Events], Events]) -> Self:
        """The sample with the same change made to its nominal events and to those of every variation."""
        variations = {name: tuple(map(change, sides)) for name, sides in self.variations.items()}
        return replace(self, nominal=change(self.nominal), variations=variations)

    def where(self, condition: Callable[[Events], np.ndarray]) -> Self:
        """The part of the sample for which a function of the events is true."""
        part = self.changed(lambda events: events.where(condition(events)))
        part = replace(part, mean_weight=self.typical_weight)
        if self.generator_weights is None:
            return part
        return replace(part, generator_weights=self.generator_weights[condition(self.nominal)])

    def scaled(self, factor: float) -> Self:
        """The sample with every weight multiplied by a factor."""
        scaled = self.changed(lambda events: replace(events, weight=factor * events.weight))
        generator_weights = None if self.generator_weights is None else factor * self.generator_weights
        return replace(scaled, mean_weight=factor * self.mean_weight, generator_weights=generator_weights)


@dataclass(frozen=True)
class Process:
    """Samples that have one template between them.

    Attributes:
        samples: they add up.
        is_signal: whether the signal strength scales it.
        floats: whether its normalisation is free.
        rate_uncertainties: by nuisance, the factors (up, down) on its yield in every category.
        tagger_uncertainty: the relative uncertainty of its yield above each cut on the tagger.
        variants: by name, the samples that hold the same process in another simulation.
        rate_mc_error: the relative MC error of a normalisation that was taken from other samples.
        mass: of a signal that is one of several alternatives, in GeV.
    """

    samples: tuple[Sample, ...]
    is_signal: bool = False
    floats: bool = False
    rate_uncertainties: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    tagger_uncertainty: float = 0.0
    variants: Mapping[str, tuple[Sample, ...]] = field(default_factory=dict)
    rate_mc_error: float = 0.0
    mass: float | None = None

    def changed(self, change: Callable[[Events], Events]) -> Self:
        """The process with the same change made to the events of all its samples and variants."""
        variants = {
            name: tuple(sample.changed(change) for sample in samples) for name, samples in self.variants.items()
        }
        return replace(self, samples=tuple(sample.changed(change) for sample in self.samples), variants=variants)


def resized(nominal: Events, up: Events, down: Events, size: float) -> tuple[Events, Events]:
    """A weight variation at another size, by a parabola through its down, nominal and up factors.

    Args:
        nominal: the events with their nominal weights.
        up: the same events under the variation up.
        down: likewise, down.
        size: the size that is wanted, in units of the one that `up` and `down` have.

    Returns:
        The events under the variations up and down of that size.
    """
    slope = (up.region_factors - down.region_factors) / 2
    curvature = (up.region_factors + down.region_factors) / 2 - nominal.region_factors
    centre = nominal.region_factors + size**2 * curvature
    resized_up = replace(nominal, region_factors=centre + size * slope)
    resized_down = replace(nominal, region_factors=centre - size * slope)
    return resized_up, resized_down
