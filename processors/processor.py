"""The Coffea processor. `JetProcessor.process` is the unit of work of every interface."""

import functools
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from coffea.processor import ProcessorABC, accumulate

from colourtag.analysis.arrays import Ragged
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.objects.subjets import labels_of
from colourtag.analysis.selection.steps import select
from colourtag.analysis.settings import LEVELS, Level
from colourtag.analysis.systematics import NOMINAL, in_use, shifts
from colourtag.common.errors import ColourtagError
from colourtag.models import drift, tables
from colourtag.models.tagger import Models
from colourtag.processors import accumulation, lazy
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.inputs import arrays, coverage, delphes
from colourtag.processors.inputs.advice import advising
from colourtag.processors.inputs.batches import Batch, Collections
from colourtag.processors.inputs.leaves import Needs
from colourtag.processors.inputs.root_files import FileRange
from colourtag.processors.inputs.samples import Metadata, own_metadata
from colourtag.processors.inputs.totals import totals
from colourtag.processors.inputs.user_observables import Observables, load_observables
from colourtag.processors.jet_tables import TableMaker

Tables = dict[str, pa.Table]  # by "VARIATION/LEVEL"


class JetProcessor(ProcessorABC):
    """Selects, measures and tags the jets of Delphes events, and fills their histograms.

    `level` is "truth", "reco" or "both". `models` is "shipped", "none", a model folder, or a list of these.
    `config` is "paper", "vh", a TOML file or a dictionary. With `keep_jets`, `process` also returns the jet tables.
    """

    def __init__(
        self,
        level: str = "both",
        models: Models = "shipped",
        config: Config = None,
        observables: Observables = (),
        keep_jets: bool = False,
    ) -> None:
        self.levels = tuple(name for name in LEVELS if level in (name, "both"))
        if not self.levels:
            raise ColourtagError(f"the level must be truth, reco or both, not '{level}'")
        self.settings, self.observables, self.keep_jets = (
            load_settings(config),
            load_observables(observables),
            keep_jets,
        )
        self.needs = Needs(self.settings, self.levels)
        self.makers = {name: TableMaker(name, self.settings, models, self.observables) for name in self.levels}
        self.reweights = bool(in_use(self.settings.systematics, "reweights"))

    def process(self, events: Any) -> dict[str, Any]:
        """Histograms hold the generator's weights; `sum_weights` is there to normalise them."""
        about = getattr(events, "metadata", None) or {}
        if lazy.is_lazy(events):
            process_partition = functools.partial(self._process, about=about)
            return lazy.summed_over_partitions(
                lazy.needed_leaves(events, self.needs), process_partition, self.postprocess
            )
        return self._process(events, about)

    def _process(self, events: Any, about: dict[str, Any]) -> dict[str, Any]:
        dataset, source = about.get("dataset", "sample"), about.get("filename", "the events")
        metadata = own_metadata(about, dataset)
        self._require_coverage(dataset, metadata)

        counts, batches = [], []
        for batch in self._batches(events, about, source):
            collections, read = self.read(batch)
            found = totals(collections, self.reweights, source)
            batches.append(self._measure(read, source, batch.first_entry, found))
            counts.append(found)

        # Taggers are quicker on the jets of all batches at once.
        jets = {
            name: self.makers[level].tagged(pa.concat_tables(batch[name] for batch in batches))
            for name, _, level in self._tables()
        }
        output = accumulate([*counts, self.histograms(jets)])
        output["unfamiliar"] = {
            level: drift.counts(jets[f"{NOMINAL}/{level}"], maker.taggers) for level, maker in self.makers.items()
        }
        output["normalisation_uncertainty"] = {metadata.uncertainty(self.settings.systematics.normalisation)}
        for name, variation, level in self._tables() if self.keep_jets else ():
            kept = jets[name] if isinstance(events, FileRange) else tables.to_awkward(jets[name])
            accumulation.place_of(variation, output).setdefault("jets", {})[level] = [kept]
        return {dataset: output}

    def read(self, batch: Batch) -> tuple[Collections, Events]:
        with advising(batch, self.needs):
            collections = batch.collections(self.needs)
            coverage.require_skim_covers(collections, self.needs, batch.source)
            return collections, delphes.events_from(collections, self.needs)

    def _measure(self, events: Events, source: str, first_entry: int, counts: dict[str, Any]) -> Tables:
        """The jets of one batch under each variation. The nominal cutflow is added to `counts`."""
        unusable: Counter[str] = Counter()
        labels = labels_of(events, self.settings, unusable)
        counts["labels"] = len(labels.bottom.p4) if labels else 0
        measured, moved = {}, shifts(self.settings.systematics)
        for name, variation, level in self._tables():
            dropped = unusable.copy()
            jets, flow = select(events, labels, level, self.settings, moved[variation], dropped)
            measured[name] = self.makers[level].measured(jets, self._provenance(jets, source, first_entry))
            if variation == NOMINAL:
                accumulation.count_selection(counts, level, events, flow, measured[name], dropped, self.settings)
        return measured

    def histograms(self, jets: Tables) -> dict[str, Any]:
        """In every region, under every variation that moves or reweights jets."""
        return accumulate(
            accumulation.filled(self.makers[level].binning(), jets[name], variation, level, self.settings)
            for name, variation, level in self._tables()
        )

    def postprocess(self, accumulator: dict[str, Any]) -> dict[str, Any]:
        for dataset, output in accumulator.items():
            accumulation.require_weights(dataset, output)
            accumulation.complete(output, self.settings)
            for text in output["warnings"]:
                warnings.warn(f"{dataset}, {text}", stacklevel=2)
        return accumulator

    def _tables(self) -> list[tuple[str, str, Level]]:
        """The name, variation and level of each."""
        variations = shifts(self.settings.systematics)
        return [(f"{variation}/{level}", variation, level) for variation in variations for level in self.levels]

    def _require_coverage(self, dataset: str, metadata: Metadata) -> None:
        if metadata.may_be_slice:  # a chunk knows nothing of the other slices
            metadata = Metadata(skim_jet_pt=metadata.skim_jet_pt)
        coverage.require_samples_cover({dataset: metadata}, self.settings)

    def _batches(self, events: Any, about: dict[str, Any], source: str) -> Iterator[Batch]:
        if isinstance(events, FileRange):
            yield from events.batches(self.needs)
        else:
            yield arrays.batch_of(events, source, about.get("entrystart", 0))

    def _provenance(self, jets: Jets, source: str, first_entry: int) -> dict[str, Any]:
        events = jets.context.events
        columns = {"file": pa.repeat(source, len(jets)), "entry": jets.entry + first_entry}
        columns["weight"] = events.weights[jets.entry]
        if self.reweights and events.alternative_weights:
            offsets, values = events.alternative_weights.take(jets.entry)
            columns["alternative_weights"] = Ragged(offsets, values.astype(np.float32))
        return columns | {"event_id": events.ids(jets.entry)}
