"""From simulated processes to a model: smooth spectra, their nuisances, and the fit's own bins."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics import nuisances
from colourtag.analysis.statistics.categories import Cuts, Layout, Region, Slot, identifier
from colourtag.analysis.statistics.model import SIGNAL_STRENGTH, Category, Factor, Model, Template
from colourtag.analysis.statistics.samples import Process, Sample
from colourtag.analysis.statistics.settings import Fit
from colourtag.analysis.statistics.spectra import Spectra, Variations, process_spectra

LARGE_BACKGROUND = 0.05  # of the background in a range between the cuts, or in a region
LARGEST_BIN_ERROR = 0.5  # beyond this relative MC error, a Gaussian constraint on a bin means little
# Pruning: effects below these are left out of the model.
SMALLEST_RATE_EFFECT = 1e-3
SMALLEST_SHAPE_EFFECT = 1e-3  # the share of a template's events that change their bin


class MassShifts(NamedTuple):
    """The relative sizes of the nuisances that scale and smear the fitted mass."""

    scale: float
    resolution: float


@dataclass(frozen=True)
class FitInputs:
    """All that a model is built from.

    Attributes:
        processes: by the names that they have in a datacard.
        regions: in the order of the rows of the events' region factors.
        cuts: on the tagger.
        settings: of the fit.
        mass_shifts: None if the fit has no such nuisances.
    """

    processes: Mapping[str, Process]
    regions: tuple[Region, ...]
    cuts: Cuts = Cuts()
    settings: Fit = field(default_factory=Fit)
    mass_shifts: MassShifts | None = None

    @property
    def signals(self) -> list[Process]:
        return [process for process in self.processes.values() if process.is_signal]

    @property
    def backgrounds(self) -> list[Process]:
        return [process for process in self.processes.values() if not process.is_signal]

    @property
    def from_data(self) -> str | None:
        """The background that a transfer factor takes from the data, if any."""
        transfer_factor = self.settings.transfer_factor
        return identifier(transfer_factor.process) if transfer_factor else None

    @property
    def masses(self) -> list[float]:
        """Of the signals, if they state any."""
        return sorted({signal.mass for signal in self.signals if signal.mass is not None})

    @property
    def signal_mass(self) -> float | None:
        """The one of them that the main fit is for."""
        return self.settings.signal_mass or next(iter(self.masses), None)

    def without_other_masses(self) -> "FitInputs":
        """With only the signals of the main fit."""
        kept = {name: process for name, process in self.processes.items() if process.mass in (None, self.signal_mass)}
        return replace(self, processes=kept)


class Templates:
    """The spectra of all processes, with their nuisances.

    Attributes:
        inputs: what they were made from.
        layout: of the spectra.
        spectra: by process.
        large_backgrounds: the processes that get an uncertainty on their shape.
    """

    def __init__(self, inputs: FitInputs) -> None:
        self.inputs = inputs
        self.layout = Layout(inputs.regions, inputs.cuts)
        self.spectra = {
            name: process_spectra(name, process, self.layout, inputs.settings.smoothing)
            for name, process in inputs.processes.items()
        }
        self._backgrounds = [
            name for name, process in inputs.processes.items() if not process.is_signal and name != inputs.from_data
        ]
        self.large_backgrounds = self._large_backgrounds()
        for name, spectra in self.spectra.items():
            self.spectra[name] = spectra._replace(variations=self._own_variations(name) | spectra.variations)
        self._sample_variances = self._background_sample_variances()

    def model(self, unmerged: Collection[str] = ()) -> Model:
        """The model, in the categories that hold anything.

        Args:
            unmerged: the categories whose bins must stay as they are.
        """
        model = {}
        for number, slot in enumerate(self.layout.slots):
            category = self._category(number, slot, may_merge=slot.name not in unmerged)
            if category.templates or slot.name in unmerged:
                model[slot.name] = category
        return model

    def rebinned(self, spectrum: np.ndarray, model: Model) -> dict[str, np.ndarray]:
        """A spectrum in the bins of a model's categories."""
        slots = [slot for slot in self.layout.slots if slot.name in model]
        return {
            slot.name: np.add.reduceat(spectrum[slot.fine_bins], _starts(slot, model[slot.name].edges))
            for slot in slots
        }

    def _total_background(self) -> np.ndarray:
        """In each region and range between the cuts."""
        yields = [self.layout.by_region(self.spectra[name].nominal).clip(0) for name in self._backgrounds]
        return sum(yields, self.layout.by_region(np.zeros(self.layout.size)))

    def _large_backgrounds(self) -> list[str]:
        total = self._total_background()
        large = []
        for name in self._backgrounds:
            yields = self.layout.by_region(self.spectra[name].nominal)
            if any(np.any(yields.sum(axis) > LARGE_BACKGROUND * total.sum(axis)) for axis in (0, 1)):
                large.append(name)
        return large

    def _own_variations(self, name: str) -> Variations:
        """Those that need no other events than the nominal ones and the variants."""
        process = self.inputs.processes[name]
        nominal = self.spectra[name].nominal
        shape_uncertainty = self.inputs.settings.shape_uncertainty
        has_shape_uncertainty = shape_uncertainty > 0 and name in self.large_backgrounds

        variations = {key: (up * nominal, down * nominal) for key, (up, down) in process.rate_uncertainties.items()}
        variations |= nuisances.tagger_efficiencies(name, nominal, self.layout, process.tagger_uncertainty)
        if self.inputs.mass_shifts:
            variations |= nuisances.mass_shifts(nominal, self.layout, *self.inputs.mass_shifts)
        for variant, samples in process.variants.items():
            ratios = nuisances.variant_ratios(nominal, samples, self.layout)
            variations |= nuisances.variant_shares(f"{variant}_{name}", nominal, ratios, self.layout)
            if has_shape_uncertainty:
                variations |= nuisances.variant_shapes(variant, name, nominal, ratios, self.layout)
        if has_shape_uncertainty and not process.variants:
            variations |= nuisances.default_shapes(name, nominal, self.layout, shape_uncertainty)
        return variations

    def _background_sample_variances(self) -> dict[str, np.ndarray]:
        """By background sample, its MC statistical variance in each category.

        A small sample can miss a range between the cuts by chance, and the fit must not conclude that it has nothing
        there. So a range that a sample leaves empty gets the variance of one of its events, which is shared between
        the regions as the whole background is.
        """
        total = self._total_background()
        variances: dict[str, np.ndarray] = {}
        parts: dict[str, list[Sample]] = {}  # a sample of V+jets is divided between processes
        for name in self._backgrounds:
            for sample in self.inputs.processes[name].samples:
                parts.setdefault(sample.name, []).append(sample)
            for sample_name, variance in self.spectra[name].sample_variances.items():
                variances[sample_name] = variances.get(sample_name, 0) + variance.reshape(total.shape)

        region_shares = total / total.sum(axis=0).clip(1e-300)
        for sample_name, variance in variances.items():
            largest_part = max(parts[sample_name], key=lambda part: part.nominal.expected.sum())
            is_empty = variance.sum(axis=0) == 0
            variance += is_empty * region_shares * largest_part.typical_weight**2
        return {sample_name: variance.ravel() for sample_name, variance in variances.items()}

    def _category(self, number: int, slot: Slot, may_merge: bool) -> Category:
        bins = slot.fine_bins
        present = {name: spectra for name, spectra in self.spectra.items() if spectra.nominal[bins].sum() > 0}
        backgrounds = [name for name in self._backgrounds if name in present]

        sample_variances = {sample: float(variance[number]) for sample, variance in self._sample_variances.items()}

        # Other programs take no empty template, so the largest background carries the variance of those that are.
        variances = {name: present[name].variance[bins] for name in backgrounds}
        background = sum((present[name].nominal[bins] for name in backgrounds), np.zeros(bins.stop - bins.start))
        if backgrounds:
            largest = max(backgrounds, key=lambda name: present[name].nominal[bins].sum())
            lacking = sum(sample_variances.values()) - sum(variance.sum() for variance in variances.values())
            variances[largest] = variances[largest] + max(lacking, 0) * np.abs(background) / np.abs(background).sum()

        edges = np.array(slot.region.axis.edges)
        if may_merge:
            variance = sum(variances.values(), np.zeros(len(background)))
            nominals = [spectra.nominal[bins] for spectra in present.values()]
            edges = _merged_edges(edges, np.add.reduceat([background, variance, *nominals], _starts(slot, edges), 1))
        if self.inputs.from_data in present:  # it matters only in regions that the transfer factor leaves alone
            variances[self.inputs.from_data] = present[self.inputs.from_data].variance[bins]
        starts = _starts(slot, edges)
        templates = {name: self._template(name, bins, starts, variances.get(name)) for name in present}
        return Category(slot.region, slot.cut_range, edges, templates, sample_variances)

    def _template(self, name: str, bins: slice, starts: np.ndarray, variance: np.ndarray | None) -> Template:
        process = self.inputs.processes[name]
        spectra: Spectra = self.spectra[name]

        def merged(spectrum: np.ndarray) -> np.ndarray:
            return np.add.reduceat(spectrum, starts, axis=-1)

        nominal = merged(spectra.nominal[bins]).clip(0)
        changes = merged(spectra.fluctuations[:, bins])
        fluctuations = np.divide(changes, nominal, out=np.zeros_like(changes), where=nominal > 0)
        varied = np.array([(up[bins], down[bins]) for up, down in spectra.variations.values()])
        varied = merged(varied.reshape(len(spectra.variations), 2, bins.stop - bins.start)).clip(0)
        rates, shapes = _pruned(list(spectra.variations), varied, nominal)

        factor = None
        if process.is_signal:
            factor = SIGNAL_STRENGTH
        elif process.floats:
            factor = Factor(f"normalisation_{name}")
        return Template(
            name, nominal, None if variance is None else merged(variance), fluctuations, rates, shapes, factor
        )


def _starts(slot: Slot, edges: np.ndarray) -> np.ndarray:
    """The first fine bin of each of these bins."""
    return np.searchsorted(slot.fine_edges, edges[:-1])


def _pruned(
    names: list[str], varied: np.ndarray, nominal: np.ndarray
) -> tuple[dict[str, tuple[float, float]], dict[str, tuple[np.ndarray, np.ndarray]]]:
    """Split variations into a change of rate and one of shape, as cabinetry and Combine do, and drop what is tiny.

    `varied` has the axes (nuisance, up or down, bin).
    """
    # A variation that empties a template shows only how few events it has, which its variance says already.
    varied = np.where(varied.sum(axis=2, keepdims=True) > 0, varied, nominal)
    factors = varied.sum(axis=2) / nominal.sum()
    normalised = varied / factors[..., np.newaxis]
    rate_effects = np.abs(factors - 1).max(axis=1)
    shape_effects = np.abs(normalised - nominal).sum(axis=2).max(axis=1) / (2 * nominal.sum())

    rates = {}
    shapes = {}
    for number, name in enumerate(names):
        if rate_effects[number] > SMALLEST_RATE_EFFECT:
            rates[name] = float(factors[number, 0]), float(factors[number, 1])
        if shape_effects[number] > SMALLEST_SHAPE_EFFECT:
            shapes[name] = normalised[number, 0], normalised[number, 1]
    return rates, shapes


def _merged_edges(edges: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """From low values to high, a bin grows until it is sound. What is left at the end joins the bins before it.

    `contents` has the rows: the background, its variance, and then each template.
    """
    below = np.cumsum(np.pad(contents, ((0, 0), (1, 0))), axis=1)

    def is_sound(start: int, stop: int) -> bool:
        background, variance, *templates = (below[:, stop] - below[:, start]).tolist()
        is_known = background > 0 and variance <= (LARGEST_BIN_ERROR * background) ** 2 * (1 + 1e-9)
        return is_known and min(templates) >= 0

    size = len(edges) - 1
    starts = [0]
    for stop in range(1, size):
        if is_sound(starts[-1], stop):
            starts.append(stop)
    while len(starts) > 1 and not is_sound(starts[-1], size):
        starts.pop()
    return edges[[*starts, size]]
