"""Doing chunks on a Dask cluster: on this machine, a given one, or HTCondor's.

Coffea's DaskExecutor returns only the sum of all chunks, at the end, and its checkpoints are written by the workers.
Here each result comes home as it is done, so that the client can keep it, and workers need no access to the output.
"""

import gc
import itertools
import logging
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, WorkerPlugin

from colourtag.common.errors import ColourtagError
from colourtag.processors.execution.chunks import Chunk, Done, Failed, Worker
from colourtag.processors.processor import JetProcessor
from colourtag.processors.provenance import code_version

DASK_CONFIG = {
    "distributed.scheduler.allowed-failures": 10,  # batch systems evict workers through no fault of the chunk
    "distributed.scheduler.http.routes": ["distributed.http.statics"],  # any user of this machine can reach them
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "10 minutes",  # FastJet holds the GIL
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's own bookkeeping shares the workers' cores, and a chunk takes a second or more.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.active-memory-manager.start": False,
}
CONNECT_SECONDS = 10
POLL_SECONDS = 5
FETCH_SECONDS = 45
CHUNKS_PER_THREAD = 3  # in the queue: few, so that the client's memory does not grow with the data


class Analysis(WorkerPlugin):
    """Brings the settings, taggers and observables to every worker, also to those that join later."""

    def __init__(self, processor: JetProcessor) -> None:
        self.pickled_processor, self.version = cloudpickle.dumps(processor), code_version()
        self.worker: Worker | None = None

    def __call__(self, pickled_chunk: bytes) -> Done | Failed:
        if self.version != code_version():
            raise ColourtagError(f"a worker has colourtag {code_version()}, but this is colourtag {self.version}")
        if self.worker is None:
            self.worker = Worker(pickle.loads(self.pickled_processor))
            gc.freeze()  # or opening each file would set off a collection over all the libraries' objects
        return self.worker(pickle.loads(pickled_chunk))


class OnDask:
    """`watch` is called every few seconds, with the addresses of any workers that cannot be reached."""

    def __init__(self, client: Client, plugin: str, watch: Callable[[list[str]], None]) -> None:
        self.client, self.plugin, self.watch = client, plugin, watch

    def map(self, chunks: Iterator[Chunk]) -> Iterator[Done | Failed]:
        def do_chunk(plugin: str, pickled_chunk: bytes) -> Any:  # nested, for a scheduler that lacks colourtag
            from distributed import get_worker

            return get_worker().plugins[plugin](pickled_chunk)

        running: dict[Any, Chunk] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        while True:
            room = CHUNKS_PER_THREAD * max(sum(self.client.nthreads().values()), 2)
            for chunk in itertools.islice(chunks, max(room - len(running), 0)):
                future = self.client.submit(do_chunk, self.plugin, pickle.dumps(chunk), pure=False)
                running[future] = chunk
                future.add_done_callback(finished.put)
            if not running:
                return
            future, result = self._next(finished, running)
            del running[future]
            future.release()
            yield result

    def _next(self, finished: SimpleQueue[Any], running: dict[Any, Chunk]) -> tuple[Any, Done | Failed]:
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
                path = running[future].source.path
                raise ColourtagError(f"{path}: every worker that read it died; they may lack memory") from None
            except CancelledError:
                raise ColourtagError("the Dask scheduler went away; the same command resumes the run") from None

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
    cluster: Any, processor: JetProcessor, watch: Callable[[list[str]], None] = require_reachable, **options: Any
) -> Iterator[OnDask]:
    """`cluster` is a Dask client, a cluster object or a scheduler's address."""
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
        executor = OnDask(client, plugin, watch)
        try:
            try:
                client.register_plugin(Analysis(processor), name=plugin)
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
