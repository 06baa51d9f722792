"""`colourtag run`: where the work is done. Workers start before the libraries are loaded, so imports are late."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.processors.execution.workers import Workers

if TYPE_CHECKING:
    from colourtag.models.tagger import Models
    from colourtag.processors.configuration import Config
    from colourtag.processors.inputs.samples import SampleSource
    from colourtag.processors.inputs.user_observables import Observables
    from colourtag.processors.storage.run_folder import Run

# Rough costs in seconds, to tell whether workers repay their start. A third of a skim's events are selected.
PER_FILE, PER_STOCK_BYTE, PER_EVENT = 0.15, 3e-9, 4e-4
WORTH_STARTING_EARLY, WORTH_STARTING_LATE = 4, 8


def run(
    inputs: "SampleSource",
    output: PathLike,
    *,
    level: str = "both",
    models: "Models" = "shipped",
    config: "Config" = None,
    observables: "Observables" = (),
    workers: int | None = None,
    scheduler: Any = None,
    condor: PathLike | None = None,
    limit_files: int | None = None,
    limit_events: int | None = None,
    skip_bad_files: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> "Run":
    """Do what `colourtag run` does. `inputs` may also be a fileset, and `scheduler` a Dask client or cluster."""
    if any(number is not None and number < 1 for number in (limit_files, limit_events)):
        raise ColourtagError("--limit-files and --limit-events must be at least 1")
    with ExitStack() as cleanup:
        pool = Workers(workers, scheduler, condor, preload="colourtag.processors.execution.chunks")
        cleanup.callback(pool.close)
        if workers:
            pool.use_all_cores()
        from colourtag.processors.inputs.samples import load_samples, local_bytes

        samples = [sample._replace(files=sample.files[:limit_files]) for sample in load_samples(inputs)]
        size, files = local_bytes(samples, must_exist=not skip_bad_files), sum(len(sample.files) for sample in samples)
        if not limit_events and PER_FILE * files + PER_STOCK_BYTE * size > WORTH_STARTING_EARLY:
            pool.use_all_cores()
        from colourtag.processors.execution.chunks import Worker
        from colourtag.processors.execution.plan import Plan
        from colourtag.processors.inputs.coverage import require_samples_cover
        from colourtag.processors.processor import JetProcessor
        from colourtag.processors.runner import carry_out
        from colourtag.processors.storage.ownership import require_own_folder

        processor = JetProcessor(level, models, config, observables, keep_jets=True)
        require_samples_cover({sample.name: sample.metadata for sample in samples}, processor.settings)
        require_own_folder(user_path(output))
        plan = Plan(samples, cleanup.enter_context(closing(Worker(processor))), limit_events)
        plan.try_first_files()
        if plan.expected_events() > max(WORTH_STARTING_LATE / PER_EVENT, plan.chunk_size):
            pool.use_all_cores()
        executor = pool.executor(plan.worker, lambda chunk: chunk.source.path, user_path(output))
        return carry_out(plan, executor, user_path(output), skip_bad_files, overwrite, progress)
