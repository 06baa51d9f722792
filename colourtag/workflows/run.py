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
    """Select and tag the jets of some samples, and write their tables, histograms and cutflows.

    Args:
        inputs: Samples files, a fileset, or ROOT files, globs and URLs.
        output: The folder to write. A run that was begun there is resumed.
        level: "truth", "reco" or "both".
        models: "shipped", "none", a model folder, or a list of these.
        config: An Analysis, a built-in one's name, an analysis file, a TOML file, or a dictionary of settings.
        observables: Further Observables of jets, or a file that defines some.
        workers: The number of processes on this machine; by default as many as repay their start.
        scheduler: A Dask cluster to use instead: its scheduler's address, its client, or the cluster itself.
        condor: A file of HTCondor settings, to start workers as jobs instead.
        limit_files: Read only the first so many files of each sample.
        limit_events: Read only the first so many events of each sample.
        skip_bad_files: Whether to finish without the files that cannot be read.
        overwrite: Whether a different run in the folder may be replaced.
        progress: Whether to show a progress bar.

    Returns:
        The finished run.
    """
    folder = user_path(output)
    if any(number is not None and number < 1 for number in (limit_files, limit_events)):
        raise ColourtagError("--limit-files and --limit-events must be at least 1")
    with ExitStack() as cleanup:
        pool = Workers(workers, scheduler, condor, preload="colourtag.processors.execution.chunks")
        cleanup.callback(pool.close)
        if workers:
            pool.use_all_cores()
        from colourtag.processors.inputs.samples import load_samples, local_bytes

        samples = [sample._replace(files=sample.files[:limit_files]) for sample in load_samples(inputs)]
        size = local_bytes(samples, must_exist=not skip_bad_files)
        files = sum(len(sample.files) for sample in samples)
        if not limit_events and PER_FILE * files + PER_STOCK_BYTE * size > WORTH_STARTING_EARLY:
            pool.use_all_cores()
        from colourtag.processors.execution import trials
        from colourtag.processors.execution.chunks import Worker
        from colourtag.processors.execution.plan import Plan
        from colourtag.processors.inputs.coverage import require_samples_cover
        from colourtag.processors.processor import JetProcessor
        from colourtag.processors.storage.ownership import require_own_folder
        from colourtag.processors.workload import Workload
        from colourtag.workflows.run_chunks import run_chunks

        processor = JetProcessor(level, models, config, observables, keep_jets=True)
        require_samples_cover({sample.name: sample.metadata for sample in samples}, processor.needs)
        require_own_folder(folder)
        workload = Workload(samples, processor, limit_events)
        worker = cleanup.enter_context(closing(Worker(processor)))
        trials.try_first_files(workload, worker)
        trials.try_functions(workload, worker)

        plan = Plan(workload, worker)
        if plan.expected_events() > max(WORTH_STARTING_LATE / PER_EVENT, workload.chunk_size):
            pool.use_all_cores()
        executor = pool.executor(worker, lambda chunk: chunk.source.path, folder)
        return run_chunks(plan, executor, folder, skip_bad_files, overwrite, progress)
