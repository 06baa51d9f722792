"""What each sample of a run adds to each process of a fit: its events, as they are and under every variation."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colourtag.analysis.objects.subjets import BOTTOM, CHARM
from colourtag.analysis.outline import NuisanceOutline
from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics.metrics import quantiles
from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import ColourtagError
from colourtag.models import tables
from colourtag.processors.storage.run_folder import Run, alternative_factors

# From the flavours of a and b: whether each jet is of this kind.
Flavours = Callable[[np.ndarray, np.ndarray], np.ndarray]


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
        if "event_weights" in settings.systematics.variations:
            wanted.append("alternative_weights")
        stored = run.column_names(settings.fit.level)
        self.columns = [name for name in wanted if name in stored]
        self.efficiency = 1.0 if run.outline.tags_by_flavour else settings.fit.b_tagging_efficiency**2

    def contribution(self, sample: str, flavours: Flavours = any_flavours, factor: float = 1.0) -> Contribution:
        scale = factor * self.run.scale(sample, self.settings.normalisation.luminosity_fb)
        level = self.settings.fit.level

        def entries(variation: str, table_variation: str) -> Entries:
            table = self.run.table(sample, level, self.columns, table_variation)
            kept = self._kept(table, flavours)
            table = table.filter(kept).combine_chunks()
            shares = self.efficiency * self.run.region_factors(sample, level, variation)[:, kept]
            return Entries(table, table["weight"].to_numpy() * scale, shares)

        nominal = entries(NOMINAL, NOMINAL)
        shapes = self._mass_shifts(nominal)
        for nuisance in self.run.outline.nuisances:
            if nuisance.kind == "kinematic":
                shapes[nuisance.name] = [entries(name, name) for name in nuisance.variations]
            else:
                varied = [entries(name, NOMINAL) for name in nuisance.variations]
                shapes[nuisance.name] = self._resized(nuisance, nominal, varied)
        other_weights = scale * self._alternative_weights(sample, nominal.table)
        return Contribution(sample, nominal, shapes, other_weights, self._event_weight(sample, nominal, scale))

    def _kept(self, table: pa.Table, flavours: Flavours) -> np.ndarray:
        if self.run.outline.tags_by_flavour:
            a, b = table["flavour_a"].to_numpy(), table["flavour_b"].to_numpy()
        else:  # the fit tags both as b
            a = b = np.full(len(table), BOTTOM)
        is_first = table["jet_rank"].to_numpy() == 0 if "jet_rank" in self.columns else True
        return is_first & flavours(a, b)

    def _resized(self, nuisance: NuisanceOutline, nominal: Entries, varied: list[Entries]) -> list[Entries]:
        """At the size that the fit's settings ask for, by a parabola through the stored variations."""
        if nuisance.size is None or (size := getattr(self.settings.systematics, nuisance.name)) == nuisance.size:
            return varied
        if nuisance.size == 0:
            raise ColourtagError(f"{self.run.path}: was made with systematics.{nuisance.name} = 0; repeat the run")
        up, down = (entries.shares for entries in varied)
        slope = (up - down) / 2
        curvature = (up + down) / 2 - nominal.shares
        steps = (size / nuisance.size, -size / nuisance.size)
        return [nominal._replace(shares=nominal.shares + step * slope + step**2 * curvature) for step in steps]

    def _mass_shifts(self, nominal: Entries) -> dict[str, list[Entries]]:
        if not self.settings.fit.mass_shifts:
            return {}
        scale, smear = self.settings.systematics.energy_scale, self.settings.systematics.mass_resolution
        return {
            "energy_scale": [nominal._replace(mass_factors=(1 + sign * scale,)) for sign in (1, -1)],
            "mass_resolution": [nominal._replace(mass_factors=(1 - smear, 1 + smear))],
        }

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
        about = self.run.info["samples"][sample]
        rate = self.settings.fit.b_tagging_efficiency
        return float(scale * rate**2 * about["sum_squared_weights"] / about["sum_weights"])


def identifier(name: str) -> str:
    """A name as RooFit, behind Combine, can take it."""
    return re.sub(r"^(?=[\d_])", "s", re.sub(r"\W", "_", name))
