"""What each selected jet counts for: the analysis's weights, and its event's share in each region."""

from collections.abc import Mapping
from typing import NamedTuple

import awkward as ak
import numpy as np

from colourtag.analysis import user_functions
from colourtag.analysis.arrays import Column, Ragged, owners, ranks, repeated
from colourtag.analysis.definition import Part, Region, Weight
from colourtag.analysis.lazy_arrays import JETS
from colourtag.analysis.selection.dependencies import RATE_PATHS
from colourtag.analysis.selection.steps import Selection, Selector
from colourtag.analysis.settings import BTagging
from colourtag.analysis.systematics.nuisances import directions, varied_tagging_rates


class Weighting(NamedTuple):
    """Each array has a number for each jet."""

    factors: dict[str, np.ndarray]  # by weight, with b-tagging first
    shares: dict[str, np.ndarray]  # by region

    def total(self, n_jets: int) -> np.ndarray:
        """The product of all weights."""
        return np.prod([np.ones(n_jets), *self.factors.values()], axis=0)

    def matrix(self, n_jets: int) -> np.ndarray:
        """A row for each jet: the product of all weights, and then that times the share in each region."""
        return self.total(n_jets)[:, np.newaxis] * np.column_stack([np.ones(n_jets), *self.shares.values()])


class Weigher:
    """Calls the weights and regions of a `selector`'s analysis on a `selection` that it made.

    A Weight corrects the simulation, so it is 1 if the sample `is_data`.
    """

    def __init__(self, selector: Selector, selection: Selection, is_data: bool) -> None:
        self.is_data = is_data
        self.analysis = selector.analysis
        self.on_rates = selector.dependencies.on_rates
        self.selection = selection
        self.events = selection.events
        self.event_of_jet = selection.events.event_of_jet()

    def nominal(self) -> Weighting:
        factors = {}
        if self.analysis.settings.b_tagging.weights:
            factors["b_tagging"] = self._tag_factor(np.asarray(self.selection.jets.column("tag_weight")))
        factors |= {weight.name: self._of_jets(weight) for weight in self.analysis.weights}
        shares = {region.name: self._of_jets(region) for region in self.analysis.regions}
        return Weighting(factors, shares)

    def variations(self, nominal: Weighting) -> dict[str, Weighting]:
        """The weighting under each weight variation."""
        varied = self._under_varied_rates(nominal)
        for weight in self.analysis.weights:
            for name, direction in directions(weight).items():
                factors = nominal.factors | {weight.name: self._of_jets(weight, direction)}
                varied[name] = Weighting(factors, nominal.shares)
        return varied

    def _of_jets(self, part: Weight | Region, role: str = "function") -> np.ndarray:
        if not len(self.events):
            return np.empty(0)
        return self._evaluated(part, role, self.events.array)[0]

    def _evaluated(self, part: Weight | Region, role: str, events: ak.Array) -> np.ndarray:
        """A row for each copy of the selected events that the array holds, with a number for each jet."""
        if self.is_data and isinstance(part, Weight):
            return np.ones((len(events) // len(self.events), len(self.event_of_jet)))
        evaluate = user_functions.shares if isinstance(part, Region) else user_functions.numbers
        values = evaluate(part, role, events).astype(np.float64).reshape(-1, len(self.events))
        if isinstance(part, Region) and part.channel:
            values = values * self.selection.channels[part.name][self.events.entries]
        return values[:, self.event_of_jet]

    def _tag_factor(self, tag_weight: np.ndarray) -> np.ndarray:
        """From the chance that each jet is tagged, the chance that as many are as the settings ask for."""
        required = self.analysis.settings.b_tagging.jets
        if required is None:
            return tag_weight
        offsets = np.searchsorted(self.event_of_jet, np.arange(len(self.events) + 1))
        is_required = ranks(offsets) < required
        chance = (np.diff(offsets) >= required).astype(np.float64)
        np.multiply.at(chance, owners(offsets)[is_required], tag_weight[is_required])
        return chance[self.event_of_jet]

    def _under_varied_rates(self, nominal: Weighting) -> dict[str, Weighting]:
        """A call costs more than its events do, so each function is called once, on a copy for each variation."""
        rates = varied_tagging_rates(self.analysis.settings)
        varied = {name: Weighting(dict(nominal.factors), dict(nominal.shares)) for name in rates}
        if not rates or not len(self.events):
            return varied
        for name, weighting in varied.items():
            tag_weight = self.selection.jets.with_rates("tag_weight", rates[name])
            weighting.factors["b_tagging"] = self._tag_factor(np.asarray(tag_weight))

        all_parts: list[Weight | Region] = [*self.analysis.weights, *self.analysis.regions]
        parts = [part for part in all_parts if self._reads_rates(part)]
        if not parts:
            return varied
        copies = self._copies(rates)
        for part in parts:
            for weighting, values in zip(varied.values(), self._evaluated(part, "function", copies), strict=True):
                results = weighting.shares if isinstance(part, Region) else weighting.factors
                results[part.name] = values
        return varied

    def _reads_rates(self, part: Part) -> bool:
        return (part.kind, part.name) in self.on_rates

    def _copies(self, rates: Mapping[str, BTagging]) -> ak.Array:
        """The selected events, once under each of these rates."""
        events = self.events
        assert events.layout

        def read(path: str) -> Column:
            if path in RATE_PATHS:
                name = path.removeprefix(f"{JETS}.")
                return np.concatenate([self.selection.jets.with_rates(name, varied) for varied in rates.values()])
            if path in events.observables and self._reads_rates(events.observables[path]):
                return user_functions.numbers(events.observables[path], "function", copies)
            return repeated(events.column(path), len(rates))

        copies = events.layout.array(len(events) * len(rates), read, events.metadata)
        return copies


def as_lists(matrix: np.ndarray) -> Ragged:
    """A matrix as a column with a list for each row."""
    rows, width = matrix.shape
    return Ragged(np.arange(rows + 1) * width, matrix.ravel())
