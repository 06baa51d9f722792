"""Tagged jets as awkward arrays, from events in memory or lazily from files."""

import os
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np

from colourtag.analysis.settings import LEVELS, Level
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.models import tables
from colourtag.models.tagger import Models
from colourtag.processors.configuration import Config, load_analysis
from colourtag.processors.inputs.delphes import advising
from colourtag.processors.inputs.leaves import LackError, Needs
from colourtag.processors.inputs.root_files import DelphesFile
from colourtag.processors.inputs.samples import ChunkMetadata, is_remote
from colourtag.processors.inputs.user_observables import Observables
from colourtag.processors.lazy import is_lazy, needed_leaves, typetracer, without_entries
from colourtag.processors.processor import JetProcessor


def nominal_processor(level: Level, models: Models, config: Config, observables: Observables) -> JetProcessor:
    """A processor that keeps the jets of one level, and does no kinematic variation."""
    if level not in LEVELS:
        raise ColourtagError(f"an array holds the jets of one level: truth or reco, not '{level}'")
    analysis = load_analysis(config, observables)
    kept = tuple(name for name in analysis.settings.systematics.variations if name == "event_weights")
    nominal = replace(analysis, settings=analysis.settings.changed({"systematics.variations": kept}), variations=())
    return JetProcessor(level, models, nominal, keep_jets=True)


def tag_jets(
    events: Any,
    level: Level = "reco",
    *,
    models: Models = "shipped",
    config: Config = None,
    observables: Observables = (),
) -> Any:
    """Select, measure and tag the jets of some Delphes events.

    Args:
        events: From `read_events`, from Coffea (DelphesSchema or BaseSchema) or from uproot. They may be lazy.
        level: "reco" or "truth".
        models: As for `run`.
        config: As for `run`.
        observables: As for `run`.

    Returns:
        An awkward array with the columns of a jet table. `entry` is the position in `events`, and there is no `file`.
        Lazy events give lazy jets, which have no `entry` either.
    """
    given_metadata = getattr(events, "metadata", None) or {}
    if isinstance(events, ak.Record):
        events = ak.Array(events.layout.array[events.layout.at : events.layout.at + 1], behavior=events.behavior)
    if not (isinstance(events, ak.Array) or is_lazy(events)) or not events.fields:
        raise ColourtagError(
            f"tag_jets takes an awkward array of Delphes events, not this {type(events).__name__}. For a file, use "
            "read_events or lazy_jets; for jets that you have already, tag_constituents."
        )
    processor = nominal_processor(level, models, config, observables)
    metadata = ChunkMetadata({**given_metadata, "entrystart": 0})

    def jets_of(events: ak.Array) -> ak.Array:
        entries = np.arange(len(events))
        if events.layout.is_option:
            entries = entries[~ak.to_numpy(ak.is_none(events))]
            events = ak.drop_none(events, axis=0)
        output = processor.process_array(ak.Array(events.layout), metadata)[metadata.dataset]
        jets = ak.without_field(output["jets"][level][0], "file")
        return ak.with_field(jets, entries[jets.entry], "entry")

    def jets_of_partition(events: ak.Array) -> ak.Array:
        if ak.backend(events) != "typetracer":
            return ak.without_field(jets_of(events), "entry")
        ak.typetracer.touch_data(events)  # Dask traces this call to learn which branches to read
        return typetracer(jets_of_partition(without_entries(events)))

    if is_lazy(events):
        return needed_leaves(events, processor.needs).map_partitions(jets_of_partition, label="tag-jets")
    return jets_of(events)


def read_events(path: PathLike, start: int = 0, stop: int | None = None, *, config: Config = None) -> ak.Array:
    """Read the leaves of a Delphes file that `tag_jets` needs, at either level.

    Args:
        path: The file, or its URL.
        start: The first event.
        stop: The end of the range, as in a slice.
        config: The analysis that they are for, as for `run`.

    Returns:
        An awkward array with fields such as `events.Particle.PT`.
    """
    needs = Needs.of(load_analysis(config), LEVELS)
    name = os.fspath(path) if is_remote(os.fspath(path)) else str(user_path(path))
    with closing(DelphesFile(name, needs.settings.input.tree)) as file:
        start, stop, _ = slice(start, stop).indices(file.entries)
        batch = file.batch(start, stop)
        with advising(batch, needs):
            leaves = _of_levels_that_serve(needs, file).all_leaves(file.catalogue)
        collections = {name: tables.zipped(batch.collection(name, names)) for name, names in leaves.items()}
    return ak.zip(collections, depth_limit=1)


def _of_levels_that_serve(needs: Needs, file: DelphesFile) -> Needs:
    levels = []
    for level in needs.levels:
        with suppress(LackError):
            replace(needs, levels=(level,)).locate(file.catalogue)
            levels.append(level)
    return replace(needs, levels=tuple(levels) or needs.levels)
