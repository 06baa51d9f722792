"""Doing a task for each of many items on a Dask cluster: on this machine, a given one, or HTCondor's.

Coffea's DaskExecutor returns only the sum of all chunks, at the end, and its checkpoints are written by the workers.
Here each result comes home as it is done, so that the client can keep it, and workers need no access to the output.
"""

import gc
import itertools
import logging
import pickle
import uuid
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, WorkerPlugin

from colourtag.common.errors import ColourtagError
from colourtag.processors.provenance import code_version

DASK_CONFIG = {
    "distributed.scheduler.allowed-failures": 10,  # batch systems evict workers through no fault of the item
    "distributed.scheduler.http.routes": ["distributed.http.statics"],  # any user of this machine can reach them
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "10 minutes",  # FastJet holds the GIL
    "distributed.admin.large-graph-warning-threshold": "1 GB",  # a simulation job carries its hard events
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's own bookkeeping shares the workers' cores, and an item takes a second or more.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.active-memory-manager.start": False,
}
CONNECT_SECONDS = 10
POLL_SECONDS = 5
FETCH_SECONDS = 45
ITEMS_PER_THREAD = 3  # in the queue: few, so that the client's memory does not grow with the data


class TaskPlugin(WorkerPlugin):
    """Brings the task, with all that it holds, to every worker, also to those that join later."""

    def __init__(self, task: Callable[[Any], Any]) -> None:
        self.pickled_task = cloudpickle.dumps(task)
        self.version = code_version()
        self.task: Callable[[Any], Any] | None = None

    def __call__(self, packed_item: bytes) -> Any:
        if self.version != code_version():
            raise ColourtagError(f"a worker has colourtag {code_version()}, but this is colourtag {self.version}")
        if self.task is None:
            self.task = pickle.loads(self.pickled_task)
            gc.freeze()  # or opening each file would set off a collection over all the libraries' objects
        return self.task(pickle.loads(zlib.decompress(packed_item)))


class OnDask:
    """Runs the task of a registered `TaskPlugin`.

    Args:
        client: Connected to the cluster.
        plugin: The name that the plugin is registered under.
        describe: Names an item in a message.
        watch: Called every few seconds, with the addresses of any workers that cannot be reached.
    """

    def __init__(
        self, client: Client, plugin: str, describe: Callable[[Any], str], watch: Callable[[list[str]], None]
    ) -> None:
        self.client, self.plugin = client, plugin
        self.describe, self.watch = describe, watch

    def map(self, items: Iterable[Any]) -> Generator[Any, None, None]:
        """The result of each item, as soon as it is done."""

        def do_item(plugin: str, packed_item: bytes) -> Any:  # nested, for a scheduler that lacks colourtag
            from distributed import get_worker

            return get_worker().plugins[plugin](packed_item)

        waiting = iter(items)
        running: dict[Any, str] = {}  # the description of each future's item
        finished: SimpleQueue[Any] = SimpleQueue()
        while True:
            threads = max(sum(self.client.nthreads().values()), 2)
            room = max(ITEMS_PER_THREAD * threads - len(running), 0)
            for item in itertools.islice(waiting, room):
                packed_item = zlib.compress(cloudpickle.dumps(item), level=1)
                future = self.client.submit(do_item, self.plugin, packed_item, pure=False)
                running[future] = self.describe(item)
                future.add_done_callback(finished.put)
            if not running:
                return
            future, result = self._next(finished, running)
            del running[future]
            future.release()
            yield result

    def _next(self, finished: SimpleQueue[Any], running: dict[Any, str]) -> tuple[Any, Any]:
        while True:
            self.watch([])
            try:
                future = finished.get(timeout=POLL_SECONDS)
                return future, future.result(timeout=FETCH_SECONDS)
            except Empty:
                continue
            except TimeoutError:  # its worker was lost with the result, or does not let the scheduler in
                self.watch(self.unreachable())
                finished.put(future)
            except KilledWorker:
                cause = "every worker that took it died; they may lack memory"
                raise ColourtagError(f"{running[future]}: {cause}") from None
            except CancelledError:
                raise ColourtagError("the Dask scheduler went away; the same command resumes the work") from None

    def unreachable(self) -> list[str]:
        answers = self.client.run(int, on_error="return")
        return [address for address in self.client.nthreads() if isinstance(answers.get(address), OSError)]


def require_reachable(unreachable: list[str], last_words: str = "") -> None:
    if unreachable:
        raise ColourtagError(
            f"the scheduler cannot connect to the worker at {unreachable[0]}, so its results cannot be fetched. "
            f"The workers' ports must be open: under HTCondor, set `worker_ports` to a range that is.{last_words}"
        )


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for each lost connection, which it then recovers from."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with dask.config.set(DASK_CONFIG):
            yield
    finally:
        logger.setLevel(level)


@contextmanager
def on_cluster(
    cluster: Any,
    task: Callable[[Any], Any],
    describe: Callable[[Any], str],
    watch: Callable[[list[str]], None] = require_reachable,
    **options: Any,
) -> Iterator[OnDask]:
    """Bring a task to a cluster's workers, for as long as the block lasts.

    Args:
        cluster: A Dask client, a cluster object or a scheduler's address.
        task: What to do for each item.
        describe: As for `OnDask`.
        watch: As for `OnDask`.
        options: For Dask's `Client`.
    """
    try:
        is_given = isinstance(cluster, Client)
        connection = (
            nullcontext(cluster)
            if is_given
            else Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False, **options)
        )
    except (OSError, ValueError, TypeError) as error:
        raise ColourtagError(f"{cluster}: no Dask scheduler answers ({error})") from None
    plugin = f"colourtag-{uuid.uuid4().hex}"
    with connection as client:
        executor = OnDask(client, plugin, describe, watch)
        try:
            try:
                client.register_plugin(TaskPlugin(task), name=plugin)
            except OSError:
                watch(executor.unreachable())
                raise
            except Exception as error:  # Dask does not always keep the type of a worker's ImportError
                cause = f"a worker has no usable colourtag ({error})"
                raise ColourtagError(f"{client.scheduler.address}: {cause}") from None
            yield executor
        finally:
            with suppress(Exception):  # the scheduler may be gone, or the plugin never have arrived
                client.unregister_worker_plugin(plugin)
