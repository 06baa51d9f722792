"""The Coffea processor. Every interface goes through `JetProcessor.analyse`."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import pyarrow as pa
from coffea.processor import ProcessorABC, accumulate

from colourtag.analysis.arrays import Ragged, owners
from colourtag.analysis.events import Events, needed_leaves
from colourtag.analysis.identity import event_ids
from colourtag.analysis.labelling import label_sources
from colourtag.analysis.observables.columns import jet_columns
from colourtag.analysis.selection import select
from colourtag.analysis.settings import LEVELS, Level
from colourtag.analysis.variations import NOMINAL, jet_variations
from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.common.files import PathLike
from colourtag.models import tables
from colourtag.models.tagger import SHIPPED, load_taggers, scores
from colourtag.processors.branches import from_awkward, grouped
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.histograms import AXES, Axis, Histograms, score_axes
from colourtag.processors.inputs.samples import Metadata
from colourtag.processors.user_observables import Observable

Models = PathLike | Sequence[PathLike] | None


class Analysed(NamedTuple):
    counts: dict[str, Any]  # nested dictionaries of numbers, which add up between chunks
    jets: dict[tuple[str, Level], pa.Table]  # by variation and level


class JetProcessor(ProcessorABC):
    """Selects, measures and tags the jets of Delphes events.

    `level` is "truth", "reco" or "both". `models` is "shipped", "none", a model folder, or a list of these.
    `config` is a TOML file or a dictionary of settings. With `keep_jets`, `process` also returns the jet tables.
    """

    def __init__(
        self,
        level: str = "both",
        models: Models = "shipped",
        config: Config = None,
        observables: Iterable[Observable] = (),
        keep_jets: bool = False,
    ) -> None:
        self.levels = [name for name in LEVELS if level in (name, "both")]
        if not self.levels:
            raise ColourtagError(f"the level must be truth, reco or both, not '{level}'")
        self.settings, self.observables, self.keep_jets = load_settings(config), list(observables), keep_jets
        self.leaves = needed_leaves(self.settings, self.levels)
        self.variations = jet_variations(self.settings.systematics)
        names = [models] if isinstance(models, str | os.PathLike) else models or []
        folders = [SHIPPED if name == "shipped" else Path(name) for name in names if name != "none"]
        self.taggers = {level: load_taggers(folders, level) for level in self.levels}
        self.empty = self.analyse([(0, self._no_events())], "").jets
        for name, taggers in self.taggers.items():
            numbers = [field.name for field in self.empty[NOMINAL, name].schema if pa.types.is_primitive(field.type)]
            for tagger in taggers:
                tagger.check(name, self.settings, numbers)

    def analyse(self, batches: Iterable[tuple[int, Events]], file: str) -> Analysed:
        """Each batch of events comes with its first entry. Taggers run once, on the jets of all batches."""
        parts = [self._measure(events, file, first_entry) for first_entry, events in batches]
        jets = {key: self._tagged(pa.concat_tables(part.jets[key] for part in parts), key[1]) for key in parts[0].jets}
        return Analysed(accumulate(part.counts for part in parts), jets)

    def _measure(self, events: Events, file: str, first_entry: int) -> Analysed:
        weights = events["event"]["Weight"].values.astype(np.float64)
        unusable: Counter[str] = Counter()
        sources = label_sources(events, self.settings.labelling, unusable)
        counts: dict[str, Any] = self._bookkeeping(events, weights, file)
        counts |= {"labels": len(sources.p4), "cutflow": {}, "dropped": {}}
        jets = {}
        for name, variation in self.variations.items():
            for level in self.levels:
                dropped = unusable.copy()
                selected, flow = select(events, sources, level, self.settings, variation, dropped)
                provenance = self._provenance(events, flow.entries, weights, file, first_entry)
                jets[name, level] = tables.with_columns(None, provenance | jet_columns(selected, self.settings))
                if name == NOMINAL:
                    counts["dropped"][level] = dict(dropped)
                    counts["cutflow"][level] = {step: _tally(weights[left]) for step, left in flow.steps.items()}
        return Analysed(counts, jets)

    def _tagged(self, table: pa.Table, level: Level) -> pa.Table:
        for observable in self.observables:
            if observable.name in table.column_names:
                raise ColourtagError(f"observable '{observable.name}': the jets have a column of that name already")
            table = tables.with_columns(table, {observable.name: observable(tables.to_awkward(table))})
        return tables.with_columns(table, scores(table, self.taggers[level], level, self.settings.lund.bins))

    def _provenance(
        self, events: Events, entries: np.ndarray, weights: np.ndarray, file: str, first: int
    ) -> dict[str, Any]:
        columns = {"file": pa.repeat(file, len(entries)), "entry": entries + first, "weight": weights[entries]}
        if "event_weights" in self.settings.systematics.variations:
            offsets, values = events["weights"]["Weight"].take(entries)
            columns["alternative_weights"] = Ragged(offsets, values.astype(np.float32))
        return columns | {"event_id": event_ids(events["particles"], entries)}

    def _bookkeeping(self, events: Events, weights: np.ndarray, file: str) -> dict[str, Any]:
        offsets, values = events["weights"]["Weight"] if "weights" in events else (np.zeros(1, int), np.empty(0))
        finite = np.isfinite(values)
        if "event_weights" in self.settings.systematics.variations and not finite.all():
            raise BadFileError(f"{file}: an alternative event weight is not finite")
        position = np.arange(len(values)) - offsets[owners(offsets)]
        return {
            "events": len(weights),
            "sum_weights": float(weights.sum()),
            "sum_alternative_weights": _numbered(np.bincount(position[finite], values[finite])),
            "events_with_alternative_weight": _numbered(np.bincount(position)),
        }

    def _no_events(self) -> Events:
        integers = ("PID", "Status", "Charge", "IsPU", "IsRecoPU")
        kinds = {leaf: np.int32 if leaf.name in integers else np.float32 for leaf in self.leaves}
        return grouped({leaf: Ragged(np.zeros(1, np.int64), np.empty(0, kind)) for leaf, kind in kinds.items()}, "")

    def check_skim(self, sample: str, metadata: Metadata) -> None:
        softest = self.settings.jet.min_pt / max(variation.energy_scale for variation in self.variations.values())
        if metadata.skim_jet_pt and softest < metadata.skim_jet_pt * (1 - 1e-12):
            raise ColourtagError(
                f"sample '{sample}' holds only jets above {metadata.skim_jet_pt:g} GeV (skim_jet_pt), but these "
                f"settings need jets from {softest:.4g} GeV. Raise `min_pt` under [jet]."
            )

    def axes(self, level: Level) -> dict[str, Axis]:
        own = {item.name: Axis(*item.bins, item.label or item.name) for item in self.observables}
        return AXES | own | score_axes(tagger.name for tagger in self.taggers[level])

    def process(self, events: ak.Array) -> dict[str, Any]:
        """For Coffea's Runner. Histograms hold the generator's weights; `sum_weights` is there to normalise them."""
        about = getattr(events, "metadata", None) or {}
        dataset, file = about.get("dataset", "sample"), about.get("filename", "")
        self.check_skim(dataset, Metadata(skim_jet_pt=about.get("skim_jet_pt")))
        arrays = from_awkward(events, self.leaves, self.settings.input, file or "the events")
        output, jets = self.analyse([(about.get("entrystart", 0), arrays)], file)
        for (variation, level), table in jets.items():
            place = output if variation == NOMINAL else output.setdefault("variations", {}).setdefault(variation, {})
            histograms = Histograms(self.axes(level), self.settings.lund).fill(table, table["weight"].to_numpy())
            place.setdefault("histograms", {})[level] = dict(histograms)
            if self.keep_jets:
                place.setdefault("jets", {})[level] = [tables.to_awkward(table)]
        return {dataset: output}

    def postprocess(self, accumulator: Any) -> Any:
        return accumulator


def _tally(weights: np.ndarray) -> dict[str, float]:
    return {"raw": len(weights), "weighted": float(weights.sum()), "sum_squared_weights": float(np.sum(weights**2))}


def _numbered(values: np.ndarray) -> dict[str, float]:
    return {str(index): value for index, value in enumerate(values.tolist())}
