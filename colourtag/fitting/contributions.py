"""What each sample of a run adds to each process of a fit: its events, as they are and under every variation."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colourtag.analysis.objects.subjets import BOTTOM, CHARM
from colourtag.analysis.selection import regions
from colourtag.analysis.settings import BTagging, Settings
from colourtag.analysis.statistics.metrics import quantiles
from colourtag.analysis.systematics import NOMINAL, in_use, variations_of
from colourtag.models import tables
from colourtag.processors.accumulation import is_first_of_event
from colourtag.processors.storage.run_folder import Run, alternative_factors

# From the flavours of a and b: whether each jet is of this kind.
Flavours = Callable[[np.ndarray, np.ndarray], np.ndarray]
TAGGED_FLAVOURS = {"b_tagging": "b", "c_tagging": "c", "light_tagging": "light"}  # by their nuisances


def any_flavours(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.ones(len(a), bool)


def b_pair(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == BOTTOM) & (b == BOTTOM)


def light(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """As ATLAS has it: no b, and at most one c."""
    return (a != BOTTOM) & (b != BOTTOM) & ((a != CHARM) | (b != CHARM))


def other_heavy(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return ~b_pair(a, b) & ~light(a, b)


class Entries(NamedTuple):
    """A row for each event."""

    table: pa.Table
    weight: np.ndarray  # expected events, before b-tagging
    shares: np.ndarray  # a row for each region: how much of that is tagged, and counts there
    mass_factors: tuple[float, ...] = (1.0,)  # the spectrum is the mean over these

    @property
    def tagged(self) -> np.ndarray:
        return self.weight * self.shares.sum(axis=0)


class Contribution(NamedTuple):
    sample: str
    nominal: Entries
    shapes: dict[str, list[Entries]]  # by nuisance: [up, down], or [up] to be mirrored
    other_weights: np.ndarray  # the generator's alternatives to `nominal.weight`, a column for each
    event_weight: float  # what one more simulated event would count for


class SampleReader:
    def __init__(self, run: Run, settings: Settings, discriminants: Sequence[str]) -> None:
        self.run, self.settings = run, settings
        wanted = ["weight", "jet_rank", settings.fit.mass, *discriminants, "flavour_a", "flavour_b"]
        if settings.b_tagging.weights:
            wanted += ["pt_a", "pt_b", *regions.COLUMNS]
        if in_use(settings.systematics, "reweights"):
            wanted.append("alternative_weights")
        stored = run.column_names(settings.fit.level)
        self.columns = [name for name in wanted if name in stored]

    def contribution(self, sample: str, flavours: Flavours = any_flavours, factor: float = 1.0) -> Contribution:
        scale = factor * self.run.scale(sample, self.settings.normalisation.luminosity_fb)

        def entries(variation: str) -> Entries:
            table = self._events(sample, variation, flavours)
            return Entries(table, table["weight"].to_numpy() * scale, self._shares(table, self.settings.b_tagging))

        nominal, sizes = entries(NOMINAL), self.settings.systematics
        shapes = {item.name: list(map(entries, variations_of(item, sizes))) for item in in_use(sizes, "moves")}
        shapes = self._without_reclustering(nominal) | shapes
        other_weights = scale * self._alternative_weights(sample, nominal.table)
        return Contribution(sample, nominal, shapes, other_weights, self._event_weight(sample, nominal, scale))

    def _events(self, sample: str, variation: str, flavours: Flavours) -> pa.Table:
        table = self.run.table(sample, self.settings.fit.level, self.columns, variation)
        if self.settings.b_tagging.weights:
            a, b = table["flavour_a"].to_numpy(), table["flavour_b"].to_numpy()
        else:  # the fit tags both as b
            a = b = np.full(len(table), BOTTOM)
        return table.filter(is_first_of_event(table) & flavours(a, b)).combine_chunks()

    def _shares(self, table: pa.Table, rates: BTagging) -> np.ndarray:
        if not rates.weights:
            return np.full((1, len(table)), self.settings.fit.b_tagging_efficiency**2)
        a, b = (
            regions.tagging_rates(table[f"flavour_{n}"].to_numpy(), table[f"pt_{n}"].to_numpy(), rates) for n in "ab"
        )
        by_region = regions.region_shares(lambda name: tables.column(table, name), self.settings.channels, rates)
        return a * b * np.array(list(by_region.values()) or [np.ones(len(table))])

    def _without_reclustering(self, nominal: Entries) -> dict[str, list[Entries]]:
        """The variations that follow from the nominal jets."""
        sizes, rates, shapes = self.settings.systematics, self.settings.b_tagging, {}
        for nuisance, flavour in TAGGED_FLAVOURS.items() if rates.weights else ():
            size, rate = getattr(sizes, nuisance), np.array(getattr(rates, flavour))
            varied = (rates.model_copy(update={flavour: (rate * (1 + sign * size)).clip(0, 1)}) for sign in (1, -1))
            shapes[nuisance] = [nominal._replace(shares=self._shares(nominal.table, other)) for other in varied]
        if self.settings.channels.use:
            scale, smear = sizes.energy_scale, sizes.mass_resolution
            shapes["energy_scale"] = [nominal._replace(mass_factors=(1 + sign * scale,)) for sign in (1, -1)]
            shapes["mass_resolution"] = [nominal._replace(mass_factors=(1 - smear, 1 + smear))]
        return shapes

    def _alternative_weights(self, sample: str, table: pa.Table) -> np.ndarray:
        """Without those that the generator leaves at zero."""
        if "alternative_weights" not in self.columns:
            return np.empty((len(table), 0))
        factors = alternative_factors(self.run.info["samples"][sample])
        weights = tables.ragged(table, "alternative_weights").values.reshape(len(table), len(factors))
        return (weights * factors)[:, factors != 0]

    def _event_weight(self, sample: str, nominal: Entries, scale: float) -> float:
        """Half of the yield is in heavier events than this. Without any selected, it is typical of all events."""
        if (sizes := np.abs(nominal.tagged)).any():
            return float(quantiles(sizes, sizes, [0.5])[0])
        about, rates = self.run.info["samples"][sample], self.settings.b_tagging
        rate = np.max(rates.b) if rates.weights else self.settings.fit.b_tagging_efficiency
        return float(scale * rate**2 * about["sum_squared_weights"] / about["sum_weights"])


def identifier(name: str) -> str:
    """A name as RooFit, behind Combine, can take it."""
    return re.sub(r"^(?=[\d_])", "s", re.sub(r"\W", "_", name))
