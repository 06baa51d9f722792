"""A whole run: check the request, do the chunks that are missing, and write the folder."""

import signal
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

from dask.system import CPU_COUNT

from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.common.files import PathLike
from colourtag.common.locks import sole_writer
from colourtag.common.progress import progress_bar
from colourtag.processors import executors
from colourtag.processors.chunks import Chunk, Done, Failed, Worker
from colourtag.processors.configuration import Config
from colourtag.processors.inputs.samples import Sample, SampleSource, is_remote, load_samples
from colourtag.processors.ledger import Ledger, open_ledger
from colourtag.processors.local_workers import LocalWorkers, can_fork
from colourtag.processors.plan import Plan
from colourtag.processors.processor import JetProcessor, Models
from colourtag.processors.results import claim, finish, require_own_folder, withdraw
from colourtag.processors.storage.run_folder import Run
from colourtag.processors.user_observables import Observable

# Rough costs in seconds, to tell whether workers repay their start. Nearly all events of a skim are selected.
PER_FILE, PER_EVENT, PER_SKIMMED_EVENT = 0.15, 2e-4, 1e-3
WORTH_FORKING, WORTH_FRESH_PROCESSES = 1, 8
MOST_NAMED = 20


def run(
    inputs: SampleSource,
    output: PathLike,
    *,
    level: str = "both",
    models: Models = "shipped",
    config: Config = None,
    observables: Iterable[Observable] = (),
    workers: int | None = None,
    scheduler: Any = None,
    condor: PathLike | None = None,
    limit_files: int | None = None,
    limit_events: int | None = None,
    skip_bad_files: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Do what `colourtag run` does. `inputs` may also be a fileset, and `scheduler` a Dask client or cluster."""
    began, folder = time.monotonic(), Path(output)
    if sum(choice is not None for choice in (workers, scheduler, condor)) > 1:
        raise ColourtagError("give only one of --workers, --scheduler and --condor")
    if any(number is not None and number < 1 for number in (workers, limit_files, limit_events)):
        raise ColourtagError("--workers, --limit-files and --limit-events must be at least 1")
    samples = [sample._replace(files=sample.files[:limit_files]) for sample in load_samples(inputs)]
    processor = JetProcessor(level, models, config, observables)
    for sample in samples:
        processor.check_skim(sample.name, sample.metadata)
    if not skip_bad_files:
        _require_local_files(samples)
    require_own_folder(folder)

    with closing(Worker(processor)) as worker, ExitStack() as cleanup:
        plan = Plan(samples, worker, limit_events)
        plan.check_first_files()
        cluster = _executor(plan, workers, scheduler, condor, folder, cleanup)
        with sole_writer(folder), open_ledger(folder) as ledger:
            claim(folder, ledger, plan, overwrite)
            _work(plan, ledger, cluster, folder, progress)
            plan.mark_copies()
            bad = {path: state.error for path, state in plan.files.items() if state.error}
            ledger.set_notes(bad_files=list(bad))
            if bad:
                withdraw(folder)
            if bad and not (skip_bad_files and all(map(plan.counted, samples))):
                advice = "A sample has no good file left" if skip_bad_files else "Or add --skip-bad-files"
                raise BadFileError(
                    "\n".join(bad.values())
                    + f"\n{len(bad)} of {len(plan.files)} files are bad. The work on the others "
                    f"is kept in {folder}: mend or remove them, and repeat the command. {advice}."
                )
            finish(folder, plan, ledger, bad, began)
    return Run(folder)


def _require_local_files(samples: list[Sample]) -> None:
    paths = (file.path for sample in samples for file in sample.files if not is_remote(file.path))
    if faults := [
        f"{p}: {'a folder, not a file' if Path(p).is_dir() else 'no such file'}" for p in paths if not Path(p).is_file()
    ]:
        more = [f"and {len(faults) - MOST_NAMED} more"] * (len(faults) > MOST_NAMED)
        raise BadFileError("\n".join(faults[:MOST_NAMED] + more))


def _executor(
    plan: Plan, workers: int | None, scheduler: Any, condor: PathLike | None, folder: Path, cleanup: ExitStack
) -> AbstractContextManager[executors.Executor]:
    """Dask's distributed parts take most of a second to import, so a run on this machine goes without."""
    if condor is not None:
        on_interrupt = signal.getsignal(signal.SIGINT)
        from colourtag.processors.execution.condor import condor_cluster, load_condor_settings

        signal.signal(signal.SIGINT, on_interrupt)  # importing dask-jobqueue makes Ctrl-C exit with success
        return condor_cluster(load_condor_settings(Path(condor)), folder, plan.worker)
    if scheduler is not None:
        from colourtag.processors.dask_executor import on_cluster

        return on_cluster(scheduler, plan.worker)
    if (workers := workers or _useful_workers(plan)) == 1:
        return nullcontext(executors.InProcess(plan.worker))
    # Started at once, so that forks share neither the folder's lock nor its ledger.
    local = LocalWorkers(workers, plan.worker.processor)
    cleanup.callback(local.close)
    return closing(local)


def _useful_workers(plan: Plan) -> int:
    events = [(plan.expected_events(sample), sample.metadata.skim_jet_pt) for sample in plan.samples]
    seconds = PER_FILE * len(plan.files) + sum(n * (PER_SKIMMED_EVENT if skim else PER_EVENT) for n, skim in events)
    chunks = max(len(plan.files), -(-sum(n for n, _ in events) // plan.chunk_size))
    return min(CPU_COUNT, chunks) if seconds > (WORTH_FORKING if can_fork() else WORTH_FRESH_PROCESSES) else 1


def _work(
    plan: Plan, ledger: Ledger, cluster: AbstractContextManager[executors.Executor], folder: Path, progress: bool
) -> None:
    with closing(plan.missing_chunks(ledger)) as chunks, progress_bar(progress) as bar:
        if (first := next(chunks, None)) is None:
            return
        task = bar.add_task("Events", total=sum(map(plan.expected_events, plan.samples)))
        done = 0

        def record(result: Done | Failed) -> list[Chunk]:
            nonlocal done
            if isinstance(result, Done):
                done += result.chunk.stop - result.chunk.start
            elif progress:
                bar.console.print(f"Bad file: {result.message}", markup=False, highlight=False, soft_wrap=True)
            bar.update(task, completed=done + plan.reused_events)
            return plan.record(result, ledger)

        with cluster as executor:
            withdraw(folder)
            executor.submit(first)
            executors.work_through(chunks, executor, record)
        bar.update(task, total=done + plan.reused_events, completed=done + plan.reused_events)
