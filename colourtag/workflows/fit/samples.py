"""A run's samples, read into the arrays that the fit works on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from colourtag.analysis.outline import NuisanceOutline
from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics.categories import identifier
from colourtag.analysis.statistics.processes import ListedProcess, Uncertainties, fitted_processes
from colourtag.analysis.statistics.samples import Events, Process, Sample, resized
from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import ColourtagError
from colourtag.models import tables
from colourtag.processors import table_columns
from colourtag.processors.storage.run_folder import Run, alternative_factors

SIMULATED_ROLES = ("signal", "background", "other")
SHARE_TOLERANCE = 1e-5  # shares may have been computed in single precision


class SampleReader:
    """Reads the events of a run's samples. Each event counts once, by its hardest selected jet.

    Args:
        run: a finished run.
        settings: the run's, with the fit's changes.
        columns: those of the jet tables that are needed.
        with_variations: whether to read the systematic variations too.
    """

    def __init__(self, run: Run, settings: Settings, columns: Iterable[str], with_variations: bool = True) -> None:
        self._run = run
        self._settings = settings
        self._level = settings.fit.level
        self._with_variations = with_variations
        self._stored = run.column_names(self._level)

        flavours = ("flavour_a", "flavour_b") if run.outline.tags_by_flavour else ()
        self._columns = list(dict.fromkeys([*columns, "event_id", *flavours]))

    def processes(self, samples: Sequence[str]) -> dict[str, Process]:
        """The processes of the fit that these samples make up, by the names that they have in a datacard."""
        listed = {}
        for process, members in self._run.processes(samples).items():
            masses = dict.fromkeys(self._mass(name) for name in members)
            for mass in masses:  # signals of several masses are alternatives, even under one name
                name = f"{process}_{mass:g}" if mass and len(masses) > 1 else process
                listed[name] = self._listed(process, [member for member in members if self._mass(member) == mass])
        sizes = self._settings.systematics
        of_backgrounds = sizes.background_tagger_efficiency
        uncertainties = Uncertainties(
            luminosity=sizes.luminosity,
            b_tagging=None if self._run.outline.tags_by_flavour else sizes.b_tagging,
            tagger_efficiency=sizes.tagger_efficiency,
            background_tagger_efficiency=sizes.tagger_efficiency if of_backgrounds is None else of_backgrounds,
        )
        regions = [region.name for region in self._run.outline.regions]
        return fitted_processes(listed, self._settings.fit, uncertainties, regions)

    def _mass(self, sample: str) -> float | None:
        metadata = self._run.samples[sample]
        return metadata.mass_gev if metadata.role == "signal" else None

    def _listed(self, process: str, samples: list[str]) -> ListedProcess:
        metadata = [self._run.samples[name] for name in samples]
        is_signal = {entry.role == "signal" for entry in metadata}
        if len(is_signal) > 1:
            raise ColourtagError(f"the process '{process}' has both signal and background samples")
        mass = self._mass(samples[0])
        variants = {}
        for variant, members in self._run.variants(samples).items():
            of_this_mass = [name for name in members if self._mass(name) == mass]
            if of_this_mass and self._with_variations:
                variants[variant] = tuple(self._sample(name, with_variations=False) for name in of_this_mass)
        default_uncertainty = self._settings.systematics.normalisation
        return ListedProcess(
            samples=tuple(self._sample(name, self._with_variations) for name in samples),
            is_signal=is_signal == {True},
            normalisation_uncertainty=max(entry.uncertainty(default_uncertainty) for entry in metadata),
            variants=variants,
            mass=mass,
        )

    def _sample(self, name: str, with_variations: bool) -> Sample:
        scale = self._run.scale(name, self._settings.normalisation.luminosity_fb)
        both_tagged = self._settings.fit.b_tagging_efficiency**2
        totals = self._run.info["samples"][name]
        mean_weight = scale * both_tagged * totals["sum_squared_weights"] / (totals["sum_weights"] or 1)
        if not self._run.outline.tags_by_flavour:
            scale *= both_tagged

        nominal, is_first = self._events(name, NOMINAL, scale)
        if not with_variations:
            return Sample(name, nominal, mean_weight)
        variations = {}
        for nuisance in self._run.outline.nuisances:
            if nuisance.kind == "kinematic":
                variations[identifier(nuisance.name)] = tuple(
                    self._events(name, side, scale)[0] for side in nuisance.variations
                )
            else:
                variations[identifier(nuisance.name)] = self._weight_variations(name, nuisance, nominal, is_first)
        return Sample(name, nominal, mean_weight, variations, self._generator_weights(name, is_first, scale))

    def _events(self, sample: str, variation: str, scale: float) -> tuple[Events, np.ndarray]:
        """The events of a sample under a kinematic variation, and which rows of its jet table stand for them."""
        rank = ["jet_rank"] if "jet_rank" in self._stored else []
        table = self._run.table(sample, self._level, [*self._columns, "weight", *rank], variation)
        is_first = table_columns.is_first_of_event(table)
        columns = {name: table[name].to_numpy()[is_first] for name in self._columns}
        weight = scale * table["weight"].to_numpy()[is_first].astype(float)
        return Events(columns, weight, self._region_factors(sample, variation, is_first)), is_first

    def data(self, sample: str) -> Events:
        """The events of a sample of data. Each counts once: no weight of a generator or of the analysis applies."""
        if self._run.outline.tags_by_flavour or self._settings.fit.b_tagging_efficiency != 1:
            raise ColourtagError(
                f"the data '{sample}' cannot be b-tagged by a weight, as the simulation is. Tag both with a cut, and "
                "set [fit] b_tagging_efficiency = 1."
            )
        events, is_first = self._events(sample, NOMINAL, scale=1)
        shares = self._shares(sample, [region.name for region in self._run.outline.regions])
        factors = np.ones((1, len(is_first))) if shares is None else shares
        return Events(events.columns, np.ones(is_first.sum()), sparse.csc_array(factors[:, is_first]))

    def _shares(self, sample: str, regions: Sequence[str]) -> np.ndarray | None:
        """Each jet's share in each region. It is None without regions, and for run folders before format 3."""
        columns = [table_columns.of_region(name) for name in regions]
        if not columns or not set(columns) <= set(self._stored):
            return None
        table = self._run.table(sample, self._level, columns)
        return np.array([table[name].to_numpy() for name in columns], float)

    def require_disjoint(self, sample: str, regions: Sequence[str]) -> None:
        """Refuse regions in which an event of a sample would count more than once."""
        shares = self._shares(sample, regions)
        if shares is None:
            return
        counts_twice = shares.sum(axis=0) > 1 + SHARE_TOLERANCE
        if counts_twice.any():
            of_first = shares[:, counts_twice.argmax()]
            sharing = " and ".join(f"'{name}'" for name, share in zip(regions, of_first, strict=True) if share > 0)
            raise ColourtagError(
                f"the regions {sharing} share events of '{sample}', which would count twice. Make them exclude each "
                "other, or choose among them with [fit] regions."
            )

    def _region_factors(self, sample: str, variation: str, is_first: np.ndarray) -> sparse.csc_array:
        factors = self._run.region_factors(sample, self._level, variation)
        return sparse.csc_array(factors[:, is_first], dtype=float)

    def _weight_variations(
        self, sample: str, nuisance: NuisanceOutline, nominal: Events, is_first: np.ndarray
    ) -> tuple[Events, ...]:
        """At the size that the fit's settings ask for, which may differ from the run's."""
        stored = tuple(
            replace(nominal, region_factors=self._region_factors(sample, side, is_first))
            for side in nuisance.variations
        )
        size = getattr(self._settings.systematics, nuisance.name, nuisance.size)
        if size is None or nuisance.size is None or size == nuisance.size:
            return stored
        if nuisance.size == 0:
            raise ColourtagError(f"was made with systematics.{nuisance.name} = 0; a fit cannot change that")
        up, down = stored
        return resized(nominal, up, down, size / nuisance.size)

    def _generator_weights(self, sample: str, is_first: np.ndarray, scale: float) -> np.ndarray | None:
        """Without those that the generator leaves at zero."""
        if "event_weights" not in self._settings.systematics.variations or "alternative_weights" not in self._stored:
            return None
        factors = alternative_factors(self._run.info["samples"][sample])
        if not factors.any():
            return None
        table = self._run.table(sample, self._level, ["alternative_weights"])
        weights = tables.ragged(table, "alternative_weights").values.reshape(len(table), len(factors))
        return scale * (weights[is_first] * factors)[:, factors != 0]


def fitted_samples(run: Run) -> list[str]:
    """The simulated samples of a fit, once it is clear that each has a yield and counts once."""
    samples = run.with_role(*SIMULATED_ROLES)
    made_from: dict[tuple[str, float | None], str] = {}
    for name in samples:
        generator = run.samples[name].generator
        origin = generator.built_in or generator.hard_process
        first = made_from.setdefault((origin, run.samples[name].mass_gev), name) if origin else name
        if first != name:
            raise ColourtagError(
                f"'{first}' and '{name}' each have the whole cross section of {generator.built_in or 'one card'}, so "
                "it would count twice. Leave one out or, if their cuts are the same, list their files in one sample."
            )
        if run.samples[name].cross_section_pb is None:
            raise ColourtagError(
                f"the sample '{name}' has no cross section. Give it `cross_section_pb` in a samples file and repeat "
                "`colourtag run`, which reads no event again."
            )
        if not run.info["samples"][name]["events"]:
            raise ColourtagError(f"the sample '{name}' has no events, so its yield is not known")
    return samples
