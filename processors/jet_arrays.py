"""Tagged jets as awkward arrays, from events in memory or lazily from files."""

import os
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from colourtag.analysis.events import needed_leaves
from colourtag.analysis.settings import Level
from colourtag.analysis.variations import NOMINAL
from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.common.files import PathLike
from colourtag.models import tables
from colourtag.processors.branches import field_of, from_awkward, locate
from colourtag.processors.chunks import Chunk, Failed, Worker
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.delphes import DelphesFile
from colourtag.processors.inputs.samples import SampleSource, load_samples
from colourtag.processors.plan import Plan
from colourtag.processors.processor import JetProcessor, Models
from colourtag.processors.user_observables import Observable


def _nominal_processor(level: Level, models: Models, config: Config, observables: Iterable[Observable]) -> JetProcessor:
    processor = JetProcessor(level, models, config, observables)
    if len(processor.levels) > 1:
        raise ColourtagError("an array holds the jets of one level: truth or reco")
    processor.variations = {NOMINAL: processor.variations[NOMINAL]}
    return processor


def _typetracer(table: pa.Table) -> ak.Array:
    return ak.Array(tables.to_awkward(table).layout.to_typetracer(forget_length=True))


def tag_jets(
    events: Any,
    level: Level = "reco",
    *,
    models: Models = "shipped",
    config: Config = None,
    observables: Iterable[Observable] = (),
) -> Any:
    """The jets of Delphes events from Coffea (DelphesSchema or BaseSchema) or uproot, with the columns of a jet table.

    `entry` is the position in `events`, and there is no `file`. Events in a dask-awkward array give lazy jets, which
    have no `entry` either.
    """
    processor = _nominal_processor(level, models, config, observables)
    names, source = processor.settings.input, "the events"

    def jets(events: ak.Array) -> pa.Table:
        arrays = from_awkward(events, processor.leaves, names, source)
        return processor.analyse([(0, arrays)], source).jets[NOMINAL, level].drop_columns("file")

    if isinstance(events, ak.Array):
        return tables.to_awkward(jets(events))

    meta = _typetracer(processor.empty[NOMINAL, level].drop_columns(["file", "entry"]))

    def partition(events: ak.Array) -> ak.Array:
        if ak.backend(events) != "typetracer":
            return tables.to_awkward(jets(events).drop_columns("entry"))
        # Dask traces this call to learn which branches to read.
        for field in locate(processor.leaves, names, lambda *leaf: field_of(events, *leaf), source).values():
            ak.typetracer.touch_data(field)
        return meta

    return events.map_partitions(partition, meta=meta, label="tag-jets")


def lazy_jets(
    files: SampleSource,
    level: Level = "reco",
    *,
    models: Models = "shipped",
    config: Config = None,
    observables: Iterable[Observable] = (),
) -> Any:
    """The jets of ROOT files, globs or URLs as a dask-awkward array, with a partition for each chunk."""
    import dask_awkward

    processor = _nominal_processor(level, models, config, observables)
    samples = load_samples(files)
    if len(samples) > 1:
        raise ColourtagError(f"an array holds the jets of one sample, not of {', '.join(s.name for s in samples)}")
    processor.check_skim(samples[0].name, samples[0].metadata)
    with closing(Worker(processor)) as worker:
        chunks = Plan(samples, worker, None).all_chunks()
    empty = processor.empty[NOMINAL, level]

    def partition(chunk: Chunk) -> ak.Array:
        with closing(Worker(processor)) as worker:
            result = worker(chunk)
        if isinstance(result, Failed):
            raise BadFileError(result.message)
        content = result.tables.get(f"{NOMINAL}/{level}")
        return tables.to_awkward(tables.deserialised(content) if content else empty)

    numbers = range(len(chunks))  # Dask would take a tuple for a task
    return dask_awkward.from_map(
        lambda number: partition(chunks[number]), numbers, meta=_typetracer(empty), label="lazy-jets"
    )


def read_events(path: PathLike, start: int = 0, stop: int | None = None, *, config: Config = None) -> ak.Array:
    """The leaves of a Delphes file that `tag_jets` needs at either level, as `events.Particle.PT` and so on."""
    settings = load_settings(config)
    required = needed_leaves(settings, ["truth"])
    leaves = [
        *required,
        *(leaf._replace(required=False) for leaf in needed_leaves(settings, ["reco"]) if leaf not in required),
    ]
    with closing(DelphesFile(os.fspath(path), None, leaves, settings.input)) as file:
        events = file.read(*slice(start, stop).indices(file.entries)[:2])
    collections = {
        getattr(settings.input, name): ak.zip(
            {leaf: ak.unflatten(values, np.diff(offsets)) for leaf, (offsets, values) in found.items()}
        )
        for name, found in events.items()
    }
    return ak.zip(collections, depth_limit=1)
