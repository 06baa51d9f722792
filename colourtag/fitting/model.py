"""The categories of a fit, for any discriminant and cuts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics import metrics, templates
from colourtag.analysis.statistics.metrics import Scored
from colourtag.analysis.statistics.templates import Category, Filled, Process
from colourtag.common.errors import ColourtagError
from colourtag.fitting.contributions import Contribution, Entries, SampleReader, identifier
from colourtag.fitting.processes import Simulated, simulated_processes
from colourtag.processors.storage.run_folder import Run

NO_TAGGER = "none"
LARGEST_SHIFT = 3.0  # of a category's yield in another simulation; more can only be chance


class Cuts(NamedTuple):
    """The values of a column that divide the events, the tightest first."""

    column: str
    values: tuple[float, ...] = ()
    sign: int = 1  # -1 where the signal lies at low values
    placeholder: float | None = None

    @property
    def names(self) -> list[str]:
        if len(self.values) > 1:
            return [*(f"pass{number}" for number in range(1, len(self.values) + 1)), "fail"]
        return ["pass", "fail"] if self.values else ["all"]

    def score(self, entries: Entries) -> np.ndarray:
        return metrics.toward_signal(entries.table[self.column].to_numpy(), self.sign, self.placeholder)

    def category(self, entries: Entries) -> np.ndarray:
        """How many of the cuts each event fails."""
        if not self.values:
            return np.zeros(len(entries.weight), int)
        return np.searchsorted(-self.sign * np.array(self.values), -self.score(entries), "right")


class Model:
    """Reads the tables once, for any number of discriminants."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self.run, self.settings, fit = run, settings, settings.fit
        if fit.level not in run.levels:
            raise ColourtagError(f"{run.path}: has no {fit.level} level; add --level {run.levels[0]}")
        names = [name for name in (*run.taggers(fit.level), fit.tagger) if name != NO_TAGGER]
        self.columns = {name: run.discriminant(name, fit.level) for name in names}
        self.processes = simulated_processes(SampleReader(run, settings, list(self.columns.values())))
        self.regions = {region.name: region for region in run.outline.regions}
        self.edges = np.linspace(*fit.mass_range, fit.bins + 1)

    def cuts(self, name: str, given: float | Sequence[float] | None = None) -> Cuts:
        """Unless they are given, those that keep the asked shares of this run's selected signal."""
        if name == NO_TAGGER:
            return Cuts(name)
        cuts = Cuts(self.columns[name])
        if name not in self.run.taggers(self.settings.fit.level):
            placeholder = self.run.placeholder(name, self.settings.fit.level)
            sign = metrics.direction(
                self._scored(cuts, is_signal=True), self._scored(cuts, is_signal=False), placeholder
            )
            cuts = cuts._replace(sign=sign, placeholder=placeholder)
        elif given is not None and not all(0 < value < 1 for value in np.atleast_1d(given)):
            raise ColourtagError(f"the cut on a tagger's score must lie between 0 and 1, not at {given}")
        if given is None:
            signal = self._scored(cuts, is_signal=True)
            if signal.weight.sum() <= 0:
                raise ColourtagError(f"{self.run.path}: no signal jet was selected")
            shares = np.atleast_1d(self.settings.fit.signal_efficiency)
            given = [cuts.sign * metrics.cut_for(signal, share) for share in shares]
        return cuts._replace(values=tuple(sorted(set(np.atleast_1d(given).tolist()), reverse=cuts.sign > 0)))

    def _scored(self, cuts: Cuts, is_signal: bool) -> Scored:
        found = [part.nominal for item in self.processes.values() if item.is_signal == is_signal for part in item.parts]
        return Scored(np.concatenate([cuts.score(e) for e in found]), np.concatenate([e.tagged for e in found]))

    def category_names(self, cuts: Cuts) -> dict[str, tuple[str | None, str]]:
        """With the region of each, and its place among the cuts."""
        if not self.regions:
            return {name: (None, name) for name in cuts.names}
        return {identifier(f"{name}_{region}"): (region, name) for region in self.regions for name in cuts.names}

    def categories(self, cuts: Cuts) -> dict[str, Category]:
        processes = {name: self._process(name, simulated, cuts) for name, simulated in self.processes.items()}
        if not any(process.is_signal and process.nominal.sum() > 0 for process in processes.values()):
            raise ColourtagError(f"{self.run.path}: no signal jet lies in the mass range")
        return templates.categories(processes, list(self.category_names(cuts)), self.edges)

    def _process(self, name: str, simulated: Simulated, cuts: Cuts) -> Process:
        floats = not simulated.is_signal and name in map(identifier, self.settings.fit.floating)
        process = Process(simulated.is_signal, floats, [self._filled(name, part, cuts) for part in simulated.parts], {})
        yields = process.nominal.sum(axis=1).reshape(-1, len(cuts.names))
        for nuisance, factors in self._scalings(name, 0.0 if floats else simulated.uncertainty).items():
            process.rates[nuisance] = np.tile(factors, (yields.size, 1))
        for number, moved in enumerate(templates.migrations(yields, self._tagger_uncertainty(simulated)), 1):
            process.rates[f"tagger_efficiency{number if number > 1 else ''}_{name}"] = moved
        for variant, parts in simulated.variants.items() if cuts.values else ():
            process.rates[f"{identifier(variant)}_{name}"] = self._as_in(parts, yields, simulated, cuts)
        return process

    def _tagger_uncertainty(self, simulated: Simulated) -> float:
        """A background with a variant has the other shower's difference as a nuisance already."""
        sizes = self.settings.systematics
        if simulated.is_signal or simulated.variants or sizes.background_tagger_efficiency is None:
            return sizes.tagger_efficiency
        return sizes.background_tagger_efficiency

    def _scalings(self, process: str, normalisation: float) -> dict[str, list[float]]:
        def factors(size: float, power: int = 1) -> list[float]:
            down = 1 - size if size <= 0.5 else 1 / (1 + 2 * size)  # so that it stays positive
            return [(1 + size) ** power, down**power]

        sizes = self.settings.systematics
        scalings = {"luminosity": factors(sizes.luminosity), f"normalisation_{process}": factors(normalisation)}
        if not self.run.outline.tags_by_flavour:
            scalings["b_tagging"] = factors(sizes.b_tagging, power=2)  # two subjets
        return scalings

    def _as_in(self, variant: list[Contribution], yields: np.ndarray, simulated: Simulated, cuts: Cuts) -> np.ndarray:
        """Factors (up, down) that share each region's events among the categories as another simulation does.

        Such samples are seldom large enough to give more than that.
        """
        own, other = (
            sum(self._filled("", part, cuts).nominal.sum(axis=1) for part in parts).reshape(yields.shape).sum(axis=0)  # type: ignore[union-attr]
            for parts in (simulated.parts, variant)
        )
        if min(own.sum(), other.sum()) <= 0:
            raise ColourtagError(f"{self.run.path}: '{variant[0].sample}' or its process has no jet in the mass range")
        ratio = np.divide(other / other.sum(), own / own.sum(), out=np.ones(len(own)), where=own > 0)
        ratio, sides = ratio.clip(1 / LARGEST_SHIFT, LARGEST_SHIFT), []
        for factors in (ratio, 1 / ratio):
            totals = yields @ factors
            sides.append(
                np.outer(np.divide(yields.sum(axis=1), totals, out=np.ones(len(totals)), where=totals > 0), factors)
            )
        return np.stack([side.ravel() for side in sides], axis=1)

    def _filled(self, process: str, part: Contribution, cuts: Cuts) -> Filled:
        def spectra(entries: Entries) -> np.ndarray:
            return as_spectra(self._places(entries, cuts) @ entries.weight)

        def as_spectra(sums: np.ndarray) -> np.ndarray:
            return sums.reshape(-1, len(self.edges) - 1)

        places = self._places(part.nominal, cuts)
        nominal, shapes = as_spectra(places @ part.nominal.weight), {}
        for name, variations in part.shapes.items():
            up, *down = map(spectra, variations)
            shapes[name] = up, down[0] if down else (2 * nominal - up).clip(np.minimum(nominal, 0))
        if part.other_weights.size:
            others = places @ np.column_stack([part.nominal.weight, part.other_weights])
            shapes[f"event_weights_{process}"] = as_spectra(others.max(axis=1)), as_spectra(others.min(axis=1))
        variance = as_spectra(places.power(2) @ part.nominal.weight**2)
        return Filled(part.sample, nominal, variance, shapes, part.event_weight, len(part.nominal.shares))

    def _places(self, entries: Entries, cuts: Cuts) -> sparse.csr_array:
        """The matrix from the events' weights to the bins of all regions and categories."""
        region, event = np.nonzero(entries.shares)
        shape = len(entries.shares), len(cuts.names), len(self.edges) - 1
        masses = np.outer(entries.mass_factors, entries.table[self.settings.fit.mass].to_numpy()[event])
        mass_bins = np.searchsorted(self.edges, masses, "right") - 1
        factor, row = np.nonzero((mass_bins >= 0) & (mass_bins < shape[2]))
        region, event = region[row], event[row]
        bins = np.ravel_multi_index((region, cuts.category(entries)[event], mass_bins[factor, row]), shape)
        shares = entries.shares[region, event] / len(entries.mass_factors)
        return sparse.csr_array((shares, (bins, event)), shape=(np.prod(shape), len(entries.weight)))
