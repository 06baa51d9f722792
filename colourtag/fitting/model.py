"""The channels of the fit, from a run's jet tables."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import uproot

from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics import templates
from colourtag.analysis.statistics.metrics import Scored, cut_for
from colourtag.analysis.statistics.templates import Channel, Jets, SampleInput
from colourtag.analysis.variations import NOMINAL, scale_factors
from colourtag.common.errors import ColourtagError, blaming
from colourtag.processors.outputs import alternative_weights, normalisation_uncertainty
from colourtag.processors.storage.run_folder import Run

NO_TAGGER = "none"
DATA = "data_obs"


def identifier(sample: str) -> str:
    """A sample's name as RooFit, behind Combine, can take it."""
    return re.sub(r"^(?=[\d_])", "s", re.sub(r"\W", "_", sample))


class Model:
    """Reads the tables once, for any number of taggers."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self.run, self.settings, fit = run, settings, settings.fit
        self.samples = run.with_role("signal", "background", "other")
        self._check_samples()
        self.taggers = run.taggers(fit.level)
        self._by_weights = "event_weights" in run.settings.systematics.variations
        columns = ["weight", fit.mass, *(f"score_{name}" for name in self.taggers)] + [
            "alternative_weights"
        ] * self._by_weights
        self._tables = {
            name: {variation: run.table(name, fit.level, columns, variation) for variation in run.info["variations"]}
            for name in self.samples
        }

    def _check_samples(self) -> None:
        run, taken = self.run, {DATA: "the data"}
        if self.settings.fit.level not in run.levels:
            raise ColourtagError(f"{run.path}: has no {self.settings.fit.level} level; add --level {run.levels[0]}")
        for name in self.samples:
            if run.samples[name].cross_section_pb is None:
                raise ColourtagError(
                    f"{run.path}: the sample '{name}' has no cross section. Give it `cross_section_pb` in a samples "
                    "file and repeat `colourtag run`, which reads no event again."
                )
            if taken.setdefault(identifier(name), name) != name:
                raise ColourtagError(
                    f"{run.path}: in a datacard '{name}' would have the name of {taken[identifier(name)]}"
                )
        if not run.with_role("signal") or not run.with_role("background", "other"):
            raise ColourtagError(f"{run.path}: a fit needs a sample with the role 'signal', and a background")

    def _scale(self, sample: str) -> float:
        return (
            self.run.scale(sample, self.settings.normalisation.luminosity_fb)
            * self.settings.fit.b_tagging_efficiency**2
        )

    def cut(self, tagger: str) -> float:
        """The score that the asked share of this run's selected signal lies above."""
        signal = {name: self._tables[name][NOMINAL] for name in self.run.with_role("signal")}
        score = np.concatenate([table[f"score_{tagger}"].to_numpy() for table in signal.values()])
        weight = np.concatenate([table["weight"].to_numpy() * self._scale(name) for name, table in signal.items()])
        if weight.sum() <= 0:
            raise ColourtagError(f"{self.run.path}: no signal jet was selected")
        return cut_for(Scored(score, weight), self.settings.fit.signal_efficiency)

    def channels(self, tagger: str, cut: float | None) -> dict[str, Channel]:
        fit, systematics = self.settings.fit, self.settings.systematics
        samples = {identifier(name): self._sample(name, tagger, cut) for name in self.samples}
        edges = np.linspace(*fit.mass_range, fit.bins + 1)
        return templates.channels(samples, edges, None if tagger == NO_TAGGER else systematics.tagger_efficiency)

    def _sample(self, name: str, tagger: str, cut: float | None) -> SampleInput:
        metadata, systematics, scale = self.run.samples[name], self.settings.systematics, self._scale(name)

        def jets(table: pa.Table) -> Jets:
            passes = np.ones(len(table), bool) if tagger == NO_TAGGER else table[f"score_{tagger}"].to_numpy() > cut
            return Jets(table[self.settings.fit.mass].to_numpy(), passes, table["weight"].to_numpy() * scale)

        rates = scale_factors(systematics, normalisation_uncertainty(metadata, systematics))
        rates[f"normalisation_{identifier(name)}"] = rates.pop("normalisation")
        shapes: dict[str, list[Jets]] = {}
        for variation, table in self._tables[name].items():
            if variation != NOMINAL:
                shapes.setdefault(re.sub("_(up|down)$", "", variation), []).append(jets(table))
        nominal, envelopes = self._tables[name][NOMINAL], {}
        if self._by_weights:
            weights = alternative_weights(nominal, self.run.info["samples"][name]) * scale
            envelopes[f"event_weights_{identifier(name)}"] = weights
        rates = {nuisance: factors for nuisance, factors in rates.items() if factors != (1, 1)}
        return SampleInput(metadata.role == "signal", jets(nominal), rates, shapes, envelopes)


def read_data(path: Path, channels: dict[str, Channel]) -> dict[str, np.ndarray]:
    """A histogram for each channel, summed into the channel's bins."""
    data = {}
    with blaming(str(path), "cannot be read"), uproot.open(path) as file:
        for name, channel in channels.items():
            if name not in file or not file.classname_of(name).startswith("TH1"):
                raise ColourtagError(f"{path}: has no TH1 '{name}'")
            counts, edges = file[name].to_numpy()
            matches = np.isclose(channel.edges[:, None], edges, rtol=0, atol=1e-4)
            if missing := channel.edges[~matches.any(axis=1)].tolist():
                raise ColourtagError(
                    f"{path}: '{name}' has no bin edge at {missing[0]:g} GeV, which the fit's bins have"
                )
            places = matches.argmax(axis=1)
            data[name] = np.add.reduceat(counts[: places[-1]].astype(float), places[:-1])
            if not np.all(np.isfinite(data[name]) & (data[name] >= 0)):
                raise ColourtagError(f"{path}: '{name}' has a count that is negative or not finite")
    return data
