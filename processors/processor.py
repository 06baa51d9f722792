"""The Coffea processor. `JetProcessor.process` is the unit of work of every interface."""

import functools
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from coffea.processor import ProcessorABC, accumulate

from colourtag.analysis.arrays import Ragged
from colourtag.analysis.objects.event_objects import EventObjects
from colourtag.analysis.objects.events import Events
from colourtag.analysis.objects.subjets import labels_of
from colourtag.analysis.outline import AnalysisOutline, RegionOutline
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.selection.steps import Provenance
from colourtag.analysis.selection.weighting import Weigher
from colourtag.analysis.settings import Level, chosen_levels
from colourtag.analysis.systematics import NOMINAL
from colourtag.analysis.systematics.nuisances import nuisances, shifts
from colourtag.common import user_code
from colourtag.models import drift, tables
from colourtag.models.tagger import Models
from colourtag.processors import accumulation, lazy, table_columns
from colourtag.processors.accumulation import Output
from colourtag.processors.configuration import Config, load_analysis
from colourtag.processors.inputs import arrays, coverage, delphes
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.leaves import Needs
from colourtag.processors.inputs.root_files import FileRange
from colourtag.processors.inputs.samples import ChunkMetadata, Metadata
from colourtag.processors.inputs.totals import totals
from colourtag.processors.inputs.user_observables import Observables
from colourtag.processors.jet_tables import TableMaker

Tables = dict[str, pa.Table]  # by "VARIATION/LEVEL"


class JetProcessor(ProcessorABC):
    """Selects, measures and tags the jets of Delphes events, and fills their histograms.

    Args:
        level: "truth", "reco" or "both".
        models: "shipped", "none", a model folder, or a list of these.
        config: An Analysis, a built-in one's name, an analysis file, a TOML file, or a dictionary of settings.
        observables: Further Observables of jets, or a file that defines some.
        keep_jets: Whether `process` also returns the jet tables.
    """

    def __init__(
        self,
        level: str = "both",
        models: Models = "shipped",
        config: Config = None,
        observables: Observables = (),
        keep_jets: bool = False,
    ) -> None:
        self.levels = chosen_levels(level)
        self.keep_jets = keep_jets
        self.analysis = load_analysis(config, observables)
        self.settings = self.analysis.settings
        self.outline = _outline(self.analysis)
        self.needs = Needs.of(self.analysis, self.levels)
        self.shifts = shifts(self.analysis)
        self.makers = {level: TableMaker(level, self.analysis, models) for level in self.levels}

    def __reduce__(self) -> tuple[object, ...]:
        """Workers cannot import the user's files, so the functions travel with the modules that they need."""
        return _unpickled, (user_code.dumps(vars(self), self.analysis.functions),)

    def process(self, events: Any) -> Any:
        """The output of some events, under the name of their dataset. docs/python.md lists its keys.

        Histograms hold the generator's weights; `sum_weights` is there to normalise them. Lazy events give a
        `dask.delayed` of the same.
        """
        if isinstance(events, FileRange):
            return {events.metadata.dataset: self.process_batches(events.batches(self.needs), events.metadata)}
        metadata = ChunkMetadata(getattr(events, "metadata", None) or {})
        if lazy.is_lazy(events):
            needed = lazy.needed_leaves(events, self.needs)
            process_partition = functools.partial(self.process_array, metadata=metadata)
            return lazy.summed_over_partitions(needed, process_partition, self.postprocess)
        return self.process_array(events, metadata)

    def process_array(self, events: Any, metadata: ChunkMetadata) -> dict[str, Output]:
        """As `process`, for an awkward array in memory. The jets that it keeps are awkward arrays too."""
        batch = arrays.batch_of(events, metadata.filename, metadata.entrystart)
        output = self.process_batches([batch], metadata)
        for place in (output, *output.get("variations", {}).values()):
            for kept in place.get("jets", {}).values():
                kept[0] = tables.to_awkward(table_columns.for_users(kept[0]))
        return {metadata.dataset: output}

    def process_batches(self, batches: Iterable[Batch], metadata: ChunkMetadata) -> Output:
        """The output of a chunk's batches. The jets that it keeps are Arrow tables."""
        self._require_coverage(metadata.dataset, metadata.own)
        counts, tables_of_batches = zip(*(self._analyse(batch, metadata) for batch in batches), strict=True)
        jets = {
            name: self.makers[level].scored(pa.concat_tables(of_batch[name] for of_batch in tables_of_batches))
            for name, _, level in self._table_names()
        }

        output: Output = accumulate([*counts, self.histograms(jets)])
        output["unfamiliar"] = {
            level: drift.counts(jets[f"{NOMINAL}/{level}"], maker.taggers) for level, maker in self.makers.items()
        }
        output["normalisation_uncertainty"] = {metadata.own.uncertainty(self.settings.systematics.normalisation)}
        if self.keep_jets:
            for name, variation, level in self._table_names():
                accumulation.place_of(variation, output).setdefault("jets", {})[level] = [jets[name]]
        return output

    def _analyse(self, batch: Batch, metadata: ChunkMetadata) -> tuple[Output, Tables]:
        """The counts of one batch, and its jets under each kinematic variation."""
        collections, events = delphes.read(batch, self.needs)
        counts: Output = totals(collections, self.settings.systematics.uses_alternative_weights, batch.source)
        unusable_labels: Counter[str] = Counter()
        labels = labels_of(events, self.settings, unusable_labels)
        counts["labels"] = len(labels.bottom.p4) if labels else 0
        provenance = self._provenance(batch, events)

        jets = {}
        for name, variation, level in self._table_names():
            maker = self.makers[level]
            dropped = unusable_labels.copy()
            objects = EventObjects(events, labels, level, self.settings, self.shifts[variation], dropped)
            selection = maker.selector.select(objects, provenance, metadata.for_functions)
            if self.shifts[variation].change:
                gain = objects.reconstructed(selection.events.entries).gain
                coverage.require_room(gain, variation, collections, self.needs, metadata)

            weigher = Weigher(maker.selector, selection, is_data=metadata.own.role == "data")
            weighting = weigher.nominal()
            varied = weigher.variations(weighting) if variation == NOMINAL else {}
            jets[name] = maker.table(batch.source, selection, weighting, varied)
            if variation == NOMINAL:
                accumulation.count_selection(counts, level, events, selection, weighting)
                accumulation.count_problems(counts, level, events, dropped, self.settings)
        return counts, jets

    def histograms(self, jets: Tables) -> Output:
        """Those of some tables: in every region, under every kinematic and weight variation."""
        return accumulate(
            accumulation.filled(self.makers[level].binning(), jets[name], variation, level, self.outline)
            for name, variation, level in self._table_names()
        )

    def postprocess(self, accumulator: dict[str, Output]) -> dict[str, Output]:
        """Complete the sum over all chunks, and show its warnings."""
        for dataset, output in accumulator.items():
            accumulation.require_weights(dataset, output)
            accumulation.complete(output, self.settings)
            for text in output["warnings"]:
                warnings.warn(f"{dataset}, {text}", stacklevel=2)
        return accumulator

    def _table_names(self) -> list[tuple[str, str, Level]]:
        """The name, variation and level of each."""
        return [(f"{variation}/{level}", variation, level) for variation in self.shifts for level in self.levels]

    def _require_coverage(self, dataset: str, metadata: Metadata) -> None:
        if metadata.may_be_slice:  # a chunk knows nothing of the other slices
            metadata = Metadata(skim_jet_pt=metadata.skim_jet_pt)
        coverage.require_samples_cover({dataset: metadata}, self.needs)

    def _provenance(self, batch: Batch, events: Events) -> Provenance:
        """For each column that says where a jet comes from, its function of the jets."""
        name = np.frombuffer(batch.source.encode(errors="replace"), np.uint8)
        provenance = {
            "file": lambda jets: Ragged(np.arange(len(jets) + 1) * len(name), np.tile(name, len(jets))),
            "entry": lambda jets: jets.entry + batch.first_entry,
            "weight": lambda jets: events.weights[jets.entry],
        }
        if self.settings.systematics.uses_alternative_weights and (alternatives := events.alternative_weights):
            single_precision = Ragged(alternatives.offsets, alternatives.values.astype(np.float32))
            provenance["alternative_weights"] = lambda jets: single_precision.take(jets.entry)
        provenance["event_id"] = lambda jets: events.ids(jets.entry)
        return provenance


def _unpickled(content: bytes) -> JetProcessor:
    processor = JetProcessor.__new__(JetProcessor)
    processor.__dict__ = user_code.loads(content)
    return processor


def _outline(analysis: ResolvedAnalysis) -> AnalysisOutline:
    regions = [
        RegionOutline(name=region.name, label=region.label or region.name, is_control=region.is_control)
        for region in analysis.regions
    ]
    return AnalysisOutline(
        regions=tuple(regions),
        nuisances=nuisances(analysis),
        tags_by_flavour=analysis.settings.b_tagging.weights,
        event_columns=tuple(observable.name for observable in analysis.event_observables),
    )
