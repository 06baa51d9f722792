"""The model that is fitted, with its data and with any background that is taken from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics import transfer_factor
from colourtag.analysis.statistics.model import Counts, Model, asimov_counts, without_processes
from colourtag.analysis.statistics.samples import Events
from colourtag.analysis.statistics.templates import FitInputs, Templates
from colourtag.analysis.statistics.transfer_factor import DataDriven, Pair, TransferFactorResult
from colourtag.common.errors import ColourtagError


class DataEvents(NamedTuple):
    """Data as samples of events. While they are blind, only control regions and failing categories are used."""

    samples: tuple[Events, ...]
    is_blind: bool


# Data as histograms: gives the counts in the bins of a model.
DataHistograms = Callable[[Model], Counts]


class Prepared(NamedTuple):
    """A model and its data.

    Attributes:
        templates: what the model was made from.
        all_masses: the model with the signals of every mass, which must not be fitted together.
        data: the counts in the categories that may be looked at. Without data it is empty.
        transfer_factor: how a background was taken from the data, if one was.
    """

    templates: Templates
    all_masses: Model
    data: Counts
    transfer_factor: TransferFactorResult | None = None

    @property
    def model(self) -> Model:
        """That of the main fit."""
        return self.at_mass(self.templates.inputs.signal_mass)

    @property
    def is_observed(self) -> bool:
        """Whether there are data in every category."""
        return self.data.keys() == self.all_masses.keys()

    def at_mass(self, mass: float | None) -> Model:
        """The model with the signals of one mass."""
        processes = self.templates.inputs.processes
        others = [name for name, process in processes.items() if process.mass not in (None, mass)]
        return without_processes(self.all_masses, others)


def prepare(inputs: FitInputs, data: DataEvents | DataHistograms | None = None) -> Prepared:
    """Build the model of a fit.

    Raises:
        ColourtagError: if there is no signal, or if a region has signal but no background.
    """
    templates = Templates(inputs)
    settings = inputs.settings.transfer_factor
    pairs = transfer_factor.category_pairs(settings, templates.layout) if settings else []
    model = templates.model(unmerged={name for pair in pairs for name in (pair.passing, pair.failing)})
    prepared = Prepared(templates, model, _visible_counts(templates, model, pairs, data))
    if not any(category.signal.any() for category in prepared.model.values()):
        raise ColourtagError("no signal jet lies in the fitted range")
    if settings:
        prepared = _with_transfer_factor(prepared, pairs, settings.order)
    _require_backgrounds(prepared.all_masses)
    return prepared


def _visible_counts(
    templates: Templates, model: Model, pairs: list[Pair], data: DataEvents | DataHistograms | None
) -> Counts:
    if data is None:
        return {}
    if not isinstance(data, DataEvents):
        return data(model)

    layout = templates.layout
    spectrum = np.sum([layout.fill(events) for events in data.samples], axis=0)
    failing = {pair.failing for pair in pairs}
    visible = [slot for slot in layout.slots if not data.is_blind or slot.region.is_control or slot.name in failing]
    for slot in visible:
        if slot.name not in model and spectrum[slot.fine_bins].any():
            raise ColourtagError(f"the category '{slot.name}' has data, but no simulated event; add the samples for it")
    counts = templates.rebinned(spectrum, model)
    return {slot.name: counts[slot.name] for slot in visible if slot.name in model}


def _with_transfer_factor(prepared: Prepared, pairs: list[Pair], order: tuple[int, int] | None) -> Prepared:
    """Where a passing category has no data, or is blind, the background's simulation stands in for them."""
    model = prepared.model
    process = str(prepared.templates.inputs.from_data)
    counts = asimov_counts(model, 0) | dict(prepared.data)
    simulated_weight = None

    unseen = [pair for pair in pairs if pair.passing not in prepared.data]
    if unseen:
        simulated = [model[pair.passing].templates.get(process) for pair in unseen]
        passing = [template for template in simulated if template is not None]
        if not passing:
            needs = "--unblind" if prepared.data else "data"
            raise ColourtagError(f"a transfer factor needs {needs}, or a simulated sample of '{process}' that passes")
        variance = sum(template.variance.sum() for template in passing if template.variance is not None)
        simulated_weight = variance / sum(template.nominal.sum() for template in passing)
        counts |= {pair.passing: _scaled_to_failing(model, process, pair, counts) for pair in unseen}

    templates, result = DataDriven(model, process, pairs, counts, simulated_weight).fitted(order)
    all_masses = transfer_factor.with_templates(prepared.all_masses, templates)
    return prepared._replace(all_masses=all_masses, transfer_factor=result)


def _scaled_to_failing(model: Model, process: str, pair: Pair, counts: Counts) -> np.ndarray:
    """The counts expected in a passing category, with the simulated background scaled as the failing one asks."""
    passing = model[pair.passing].templates.get(process)
    failing = model[pair.failing].templates.get(process)
    if passing is None or failing is None:
        return model[pair.passing].background
    excess = counts[pair.failing] - model[pair.failing].background
    relative_excess = np.divide(excess, failing.nominal, out=np.zeros(len(excess)), where=failing.nominal > 0)
    return model[pair.passing].background + passing.nominal * relative_excess.clip(-1)


def _require_backgrounds(model: Model) -> None:
    regions_with_background = {category.region.name for category in model.values() if category.background.any()}
    for category in model.values():
        if category.region.name not in regions_with_background:
            where = f"the region '{category.region.name}'" if category.region.name else "the fitted range"
            raise ColourtagError(
                f"{where} has signal, but no simulated background. Add the samples of its backgrounds, or leave it "
                "out with [fit] regions."
            )
