"""`colourtag run`: where the work is done. Workers start before the libraries are loaded, so imports are late."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.processors.execution.local_cluster import LocalCluster

if TYPE_CHECKING:
    from colourtag.models.tagger import Models
    from colourtag.processors.configuration import Config
    from colourtag.processors.execution.condor_settings import CondorSettings
    from colourtag.processors.execution.plan import Plan
    from colourtag.processors.inputs.samples import SampleSource
    from colourtag.processors.inputs.user_observables import Observables
    from colourtag.processors.runner import Executor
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
    chosen = [choice for choice in (workers, scheduler, condor) if choice is not None]
    if len(chosen) > 1:
        raise ColourtagError("give only one of --workers, --scheduler and --condor")
    if any(number is not None and number < 1 for number in (workers, limit_files, limit_events)):
        raise ColourtagError("--workers, --limit-files and --limit-events must be at least 1")
    with ExitStack() as cleanup:
        cores = workers or (1 if chosen else _cores())
        local = functools.cache(lambda: cleanup.enter_context(closing(LocalCluster(cores))))
        if workers and cores > 1:
            local()
        from colourtag.processors.inputs.samples import load_samples, local_bytes

        samples = [sample._replace(files=sample.files[:limit_files]) for sample in load_samples(inputs)]
        size, files = local_bytes(samples, must_exist=not skip_bad_files), sum(len(sample.files) for sample in samples)
        if cores > 1 and not limit_events and PER_FILE * files + PER_STOCK_BYTE * size > WORTH_STARTING_EARLY:
            local()
        from colourtag.processors.execution.chunks import Worker
        from colourtag.processors.execution.plan import Plan
        from colourtag.processors.inputs.coverage import require_samples_cover
        from colourtag.processors.processor import JetProcessor
        from colourtag.processors.runner import carry_out
        from colourtag.processors.storage.ownership import require_own_folder

        pool = _condor_settings(user_path(condor)) if condor else None
        processor = JetProcessor(level, models, config, observables, keep_jets=True)
        require_samples_cover({sample.name: sample.metadata for sample in samples}, processor.settings)
        require_own_folder(user_path(output))
        plan = Plan(samples, cleanup.enter_context(closing(Worker(processor))), limit_events)
        plan.try_first_files()
        is_long = plan.expected_events() > max(WORTH_STARTING_LATE / PER_EVENT, plan.chunk_size)
        uses_local = cores > 1 and (local.cache_info().currsize or is_long)
        executor = _executor(plan, local if uses_local else None, scheduler, pool, user_path(output))
        return carry_out(plan, executor, user_path(output), skip_bad_files, overwrite, progress)


def _condor_settings(path: Path) -> "CondorSettings":
    from colourtag.processors.execution.condor_settings import load_condor_settings

    return load_condor_settings(path)


def _cores() -> int:
    from dask.system import CPU_COUNT

    return CPU_COUNT


@contextmanager
def _executor(
    plan: "Plan",
    local: Callable[[], LocalCluster] | None,
    scheduler: Any,
    condor: "CondorSettings | None",
    folder: Path,
) -> Iterator["Executor"]:
    """Entered only if there is work to do. Dask takes half a second to import, so one core goes without."""
    if not (local or scheduler is not None or condor):
        yield lambda chunks: (plan.worker(chunk) for chunk in chunks)
        return
    cluster = local and local()
    from distributed import Security

    from colourtag.processors.execution.on_dask import on_cluster, quiet_dask

    with quiet_dask(), ExitStack() as stack:
        options: dict[str, Any] = {}
        if cluster:
            contact = cluster.contact()
            scheduler, options = contact["address"], {"security": Security(**contact["security"])}
            if contact["dashboard"]:
                print(f"Dashboard: {contact['dashboard']}", file=sys.stderr)
        elif condor:
            from colourtag.processors.execution.condor import condor_cluster

            scheduler, options["watch"] = stack.enter_context(condor_cluster(condor, folder))
        yield stack.enter_context(on_cluster(scheduler, plan.worker.processor, **options)).map
