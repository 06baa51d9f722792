"""Tagged jets as awkward arrays, from events in memory or lazily from files."""

import os
from contextlib import closing, suppress
from typing import Any

import awkward as ak
import numpy as np

from colourtag.analysis.settings import LEVELS, Level
from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.models import tables
from colourtag.models.tagger import Models
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.execution.chunks import Chunk, Failed, Worker
from colourtag.processors.execution.plan import Plan
from colourtag.processors.inputs.advice import advising
from colourtag.processors.inputs.coverage import require_samples_cover
from colourtag.processors.inputs.leaves import LackError, Needs
from colourtag.processors.inputs.root_files import DelphesFile
from colourtag.processors.inputs.samples import SampleSource, is_remote, load_samples
from colourtag.processors.inputs.user_observables import Observables
from colourtag.processors.lazy import is_lazy, needed_leaves, typetracer, without_entries
from colourtag.processors.processor import JetProcessor


def _nominal_processor(level: Level, models: Models, config: Config, observables: Observables) -> JetProcessor:
    if level not in LEVELS:
        raise ColourtagError(f"an array holds the jets of one level: truth or reco, not '{level}'")
    settings = load_settings(config)
    kept = tuple(name for name in settings.systematics.variations if name == "event_weights")
    nominal = settings.model_copy(update={"systematics": settings.systematics.model_copy(update={"variations": kept})})
    return JetProcessor(level, models, nominal, observables, keep_jets=True)


def tag_jets(
    events: Any,
    level: Level = "reco",
    *,
    models: Models = "shipped",
    config: Config = None,
    observables: Observables = (),
) -> Any:
    """The jets of Delphes events from Coffea (DelphesSchema or BaseSchema) or uproot, with the columns of a jet table.

    `entry` is the position in `events`, and there is no `file`. Events in a dask-awkward array give lazy jets, which
    have no `entry` either.
    """
    if isinstance(events, ak.Record):
        events = ak.Array(events.layout.array[events.layout.at : events.layout.at + 1], behavior=events.behavior)
    if not (isinstance(events, ak.Array) or is_lazy(events)) or not events.fields:
        raise ColourtagError(
            f"tag_jets takes an awkward array of Delphes events, not this {type(events).__name__}. For a file, use "
            "read_events or lazy_jets; for jets that you have already, tag_constituents."
        )
    processor = _nominal_processor(level, models, config, observables)

    def jets_of(events: ak.Array) -> ak.Array:
        is_masked = ak.to_numpy(ak.is_none(events)) if events.layout.is_option else np.zeros(len(events), bool)
        present = ak.drop_none(events, axis=0) if events.layout.is_option else events
        jets = processor.process(ak.Array(present.layout))["sample"]["jets"][level][0]
        return ak.with_field(ak.without_field(jets, "file"), np.flatnonzero(~is_masked)[jets.entry], "entry")

    def partition(events: ak.Array) -> ak.Array:
        if ak.backend(events) != "typetracer":
            return ak.without_field(jets_of(events), "entry")
        ak.typetracer.touch_data(events)  # Dask traces this call to learn which branches to read
        return typetracer(partition(without_entries(events)))

    if is_lazy(events):
        return needed_leaves(events, processor.needs).map_partitions(partition, label="tag-jets")
    return jets_of(events)


def lazy_jets(
    files: SampleSource,
    level: Level = "reco",
    *,
    models: Models = "shipped",
    config: Config = None,
    observables: Observables = (),
) -> Any:
    """The jets of ROOT files, globs or URLs as a dask-awkward array, with a partition for each chunk."""
    import dask_awkward

    processor = _nominal_processor(level, models, config, observables)
    sample, *others = load_samples(files)
    if others:
        raise ColourtagError(f"an array holds the jets of one sample, not of {sample.name} and {others[0].name}")
    require_samples_cover({sample.name: sample.metadata}, processor.settings)

    def jets_of(chunk: Chunk, worker: Worker) -> ak.Array:
        result = worker(chunk)
        if isinstance(result, Failed):
            raise BadFileError(result.message)
        return tables.to_awkward(tables.deserialised(result.tables[f"nominal/{level}"]))

    def partition(number: int) -> ak.Array:
        with closing(Worker(processor)) as worker:
            return jets_of(chunks[number], worker)

    with closing(Worker(processor)) as worker:
        plan = Plan([sample], worker)
        plan.try_first_files()
        chunks = list(plan.chunks(None))
        if faults := [state.error for state in plan.files if state.error]:
            raise BadFileError("\n".join(faults))
        no_jets = jets_of(chunks[-1]._replace(start=0, stop=0), worker)
    return dask_awkward.from_map(partition, range(len(chunks)), meta=typetracer(no_jets), label="lazy-jets")


def read_events(path: PathLike, start: int = 0, stop: int | None = None, *, config: Config = None) -> ak.Array:
    """The leaves of a Delphes file that `tag_jets` needs at either level, as `events.Particle.PT` and so on."""
    needs = Needs(load_settings(config), LEVELS)
    name = os.fspath(path) if is_remote(os.fspath(path)) else str(user_path(path))
    with closing(DelphesFile(name, needs.settings.input.tree)) as file:
        batch = file.batch(*slice(start, stop).indices(file.entries)[:2])
        served = []
        for level in LEVELS:
            with suppress(LackError):
                served.append(Needs(needs.settings, (level,)).locate(file.catalogue))
        with advising(batch, needs):
            leaves = needs.by_collection(*served or [needs.locate(file.catalogue)])
        collections = {name: tables.zipped(batch.collection(name, names)) for name, names in leaves.items()}
    return ak.zip(collections, depth_limit=1)
