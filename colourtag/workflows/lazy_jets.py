"""The jets of some files as a dask-awkward array."""

from contextlib import closing
from typing import Any

import awkward as ak

from colourtag.analysis.settings import Level
from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.models import tables
from colourtag.models.tagger import Models
from colourtag.processors import table_columns
from colourtag.processors.configuration import Config
from colourtag.processors.execution import trials
from colourtag.processors.execution.chunks import Worker
from colourtag.processors.execution.plan import Plan
from colourtag.processors.inputs.coverage import require_samples_cover
from colourtag.processors.inputs.samples import SampleSource, load_samples
from colourtag.processors.inputs.user_observables import Observables
from colourtag.processors.jet_arrays import nominal_processor
from colourtag.processors.lazy import typetracer
from colourtag.processors.workload import Chunk, Failed, Workload


def lazy_jets(
    files: SampleSource,
    level: Level = "reco",
    *,
    models: Models = "shipped",
    config: Config = None,
    observables: Observables = (),
) -> Any:
    """The jets of one sample, which are found when they are computed.

    Args:
        files: ROOT files, globs or URLs.
        level: "reco" or "truth".
        models: As for `run`.
        config: As for `run`.
        observables: As for `run`.

    Returns:
        A dask-awkward array with the columns of a jet table, and a partition for each chunk.
    """
    import dask_awkward

    processor = nominal_processor(level, models, config, observables)
    sample, *others = load_samples(files)
    if others:
        raise ColourtagError(f"an array holds the jets of one sample, not of {sample.name} and {others[0].name}")
    require_samples_cover({sample.name: sample.metadata}, processor.needs)

    def jets_of(chunk: Chunk, worker: Worker) -> ak.Array:
        result = worker(chunk)
        if isinstance(result, Failed):
            raise BadFileError(result.message)
        table = tables.deserialised(result.tables[f"{NOMINAL}/{level}"])
        return tables.to_awkward(table_columns.for_users(table))

    def partition(number: int) -> ak.Array:
        with closing(Worker(processor)) as worker:
            return jets_of(chunks[number], worker)

    workload = Workload([sample], processor)
    with closing(Worker(processor)) as worker:
        trials.try_first_files(workload, worker)
        trials.try_functions(workload, worker)
        chunks = list(Plan(workload, worker).chunks())
        if faults := [state.error for state in workload.files if state.error]:
            raise BadFileError("\n".join(faults))
        no_jets = jets_of(chunks[-1]._replace(start=0, stop=0), worker)
    return dask_awkward.from_map(partition, range(len(chunks)), meta=typetracer(no_jets), label="lazy-jets")
