"""Doing chunks on a Dask cluster."""

import gc
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, WorkerPlugin

from colourtag.common.errors import ColourtagError
from colourtag.processors.chunks import Chunk, Done, Failed, Worker
from colourtag.processors.provenance import code_version

DASK_CONFIG = {
    "distributed.scheduler.allowed-failures": 10,  # batch systems evict workers through no fault of the chunk
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "10 minutes",  # FastJet holds the GIL
    "distributed.admin.system-monitor.gil.enabled": False,
}
CONNECT_SECONDS = 10
POLL_SECONDS = 5


class Analysis(WorkerPlugin):
    """Brings the settings, taggers and observables to every worker, also to those that join later."""

    def __init__(self, worker: Worker) -> None:
        self.pickled_processor = cloudpickle.dumps(worker.processor)
        self.worker: Worker | None = None

    def __call__(self, pickled_chunk: bytes) -> Done | Failed:
        if self.worker is None:
            self.worker = Worker(pickle.loads(self.pickled_processor))
            gc.freeze()  # or opening each file would set off a collection over all the libraries' objects
        return self.worker(pickle.loads(pickled_chunk))


def _remote_functions() -> tuple[Callable[[], str], Callable[..., Any]]:
    """Nested functions are pickled whole, so they run where colourtag is not installed, as on the scheduler."""

    def installed() -> str:
        try:
            from colourtag.processors.provenance import code_version
        except ImportError as error:
            return f"no usable colourtag ({error})"
        return f"colourtag {code_version()}"

    def do_chunk(plugin: str, version: str, pickled_chunk: bytes) -> Any:
        from distributed import get_worker

        found = installed()
        return get_worker().plugins[plugin](pickled_chunk) if found == version else found

    return installed, do_chunk


class OnDask:
    """Keeps a few chunks queued for each worker, so that the client's memory does not grow with the data."""

    def __init__(self, client: Client, worker: Worker, check_cluster: Callable[[], None]) -> None:
        self.client, self.check_cluster, self.plugin = client, check_cluster, f"colourtag-{uuid.uuid4().hex}"
        self.version, (installed, self._do_chunk) = f"colourtag {code_version()}", _remote_functions()
        for found in client.run(installed).values():
            self._require_version(found)
        client.register_plugin(Analysis(worker), name=self.plugin)
        self._futures: dict[Any, Chunk] = {}
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._room, self._counted_at = 0, -float(POLL_SECONDS)

    def _require_version(self, found: str) -> None:
        if found != self.version:
            raise ColourtagError(f"{self.client.scheduler.address}: a worker has {found}, but this is {self.version}")

    @property
    def running(self) -> int:
        return len(self._futures)

    def has_room(self) -> bool:
        if time.monotonic() - self._counted_at > POLL_SECONDS:
            self._room, self._counted_at = 3 * sum(self.client.nthreads().values()) + 8, time.monotonic()
        return self.running < self._room

    def submit(self, chunk: Chunk) -> None:
        future = self.client.submit(self._do_chunk, self.plugin, self.version, pickle.dumps(chunk), pure=False)
        self._futures[future] = chunk
        future.add_done_callback(self._finished.put)

    def next_result(self) -> Done | Failed:
        while True:
            try:
                future = self._finished.get(timeout=POLL_SECONDS)
                result = future.result(timeout=POLL_SECONDS * 12)
                break
            except Empty:
                self.check_cluster()
            except TimeoutError:  # its worker was lost with the result, and Dask is doing it again
                self.check_cluster()
                self._finished.put(future)
            except KilledWorker:
                raise self._futures[future].killed_its_workers() from None
            except CancelledError:
                raise ColourtagError("the Dask scheduler went away; the same command resumes the run") from None
        del self._futures[future]
        future.release()
        if isinstance(result, str):
            self._require_version(result)
        return result

    def close(self) -> None:
        if (
            self.client.status == "running"
            and self.client.scheduler_comm
            and not self.client.scheduler_comm.comm.closed()
        ):
            self.client.cancel(list(self._futures))
            self.client.unregister_worker_plugin(self.plugin)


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
def on_cluster(cluster: Any, worker: Worker, check_cluster: Callable[[], None] = lambda: None) -> Iterator[OnDask]:
    """`cluster` is a Dask client, a cluster object or a scheduler's address."""
    try:
        client = (
            cluster if isinstance(cluster, Client) else Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
        )
    except (OSError, ValueError, TypeError) as error:
        raise ColourtagError(f"{cluster}: no Dask scheduler answers ({error})") from None
    try:
        executor = OnDask(client, worker, check_cluster)
        try:
            yield executor
        finally:
            executor.close()
    finally:
        if client is not cluster:
            client.close()
