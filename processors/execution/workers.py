"""Where a command's work is done: in this process, on this machine's cores, on a Dask cluster, or on HTCondor.

This knows nothing of the work itself. Local workers start while the command still loads its libraries, and Dask takes
half a second to import, so the imports here are late.
"""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.processors.execution.local_cluster import LocalCluster

if TYPE_CHECKING:
    from colourtag.processors.execution.condor_settings import CondorSettings

Item = TypeVar("Item")
Result = TypeVar("Result")
# It does one task for each item, and gives the results in any order. It takes only a few items ahead of time.
Executor = Callable[[Iterable[Item]], Generator[Result, None, None]]


class Workers:
    """The user's choice of --workers, --scheduler or --condor. `close` ends any processes on this machine.

    Args:
        count: The number of processes on this machine. Where none of the three is given, one for each core.
        scheduler: A Dask cluster: its scheduler's address, its client, or the cluster itself.
        condor: A file of HTCondor settings.
        preload: A module that this machine's workers will need. They share one import of it.
    """

    def __init__(self, count: int | None, scheduler: Any, condor: PathLike | None, preload: str) -> None:
        choices = [choice for choice in (count, scheduler, condor) if choice is not None]
        if len(choices) > 1:
            raise ColourtagError("give only one of --workers, --scheduler and --condor")
        if count is not None and count < 1:
            raise ColourtagError("--workers must be at least 1")
        self.cores = count or (1 if choices else _machine_cores())
        self.scheduler = scheduler
        self.condor = _condor_settings(user_path(condor)) if condor else None
        self._preload = preload
        self._local_cluster: LocalCluster | None = None

    def use_all_cores(self) -> None:
        """Start a process for each of `cores`, without waiting for them. Only the caller knows if that repays."""
        if self.cores > 1 and not self._local_cluster:
            self._local_cluster = LocalCluster(self.cores, self._preload)

    def close(self) -> None:
        if self._local_cluster:
            self._local_cluster.close()

    @contextmanager
    def executor(
        self, task: Callable[[Item], Result], describe: Callable[[Item], str], output: Path
    ) -> Iterator[Executor[Item, Result]]:
        """Connect to the workers or submit them, for as long as the block lasts.

        Args:
            task: What to do for each item. It is sent to each worker once, so it may be large, and may keep state.
            describe: Names an item in a message.
            output: The command's folder, for the logs of HTCondor's jobs. No worker touches it.
        """
        if not self._local_cluster and self.scheduler is None and not self.condor:
            yield lambda items: (task(item) for item in items)
            return
        from distributed import Security

        from colourtag.processors.execution.on_dask import on_cluster, quiet_dask

        with quiet_dask(), ExitStack() as stack:
            if self._local_cluster:
                contact = self._local_cluster.contact()
                if contact["dashboard"]:
                    print(f"Dashboard: {contact['dashboard']}", file=sys.stderr)
                connection = on_cluster(contact["address"], task, describe, security=Security(**contact["security"]))
            elif self.condor:
                from colourtag.processors.execution.condor import condor_cluster

                cluster, keeper = stack.enter_context(condor_cluster(self.condor, output))
                connection = on_cluster(cluster, task, describe, watch=keeper)
            else:
                connection = on_cluster(self.scheduler, task, describe)
            yield stack.enter_context(connection).map


def _machine_cores() -> int:
    from dask.system import CPU_COUNT

    return CPU_COUNT


def _condor_settings(path: Path) -> "CondorSettings":
    from colourtag.processors.execution.condor_settings import load_condor_settings

    return load_condor_settings(path)
