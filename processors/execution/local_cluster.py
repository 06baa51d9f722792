"""A Dask cluster on this machine, in a process that loads the libraries while the client does.

Dask's LocalCluster starts only once the client has loaded them, loads them again in each worker, and runs the user's
script again there. This one loads them once, and forks its scheduler and workers. It ends when its client does.
"""

import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from colourtag.common import internals
from colourtag.common.errors import ColourtagError

LOOPBACK = "127.0.0.1"
ATTEMPTS = 3  # at one item, by workers that die


class LocalCluster:
    """Starts `workers` processes, which share one import of the module `preload`."""

    def __init__(self, workers: int, preload: str) -> None:
        # The workers are killed at the end, so they cannot remove their own temporary files.
        self.temporary_folder = tempfile.mkdtemp(prefix="colourtag-workers-")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(workers), preload],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": self.temporary_folder},
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def contact(self) -> dict[str, Any]:
        """The scheduler's `address`, the `security` that lets this user alone in, and any `dashboard`."""
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise ColourtagError("the workers on this machine did not start; try --workers 1")
        return json.loads(line)

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        shutil.rmtree(self.temporary_folder, ignore_errors=True)


def _fork(serve: Callable[[], Any]) -> int:
    import asyncio

    if not (pid := os.fork()):
        try:
            asyncio.run(serve())
        finally:
            os._exit(1)
    return pid


def _main(workers: int, preload: str) -> None:
    internals.tune_own_process()
    to_client = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what an observable prints must not fill the pipe
    import select
    from importlib.util import find_spec

    import dask
    import distributed

    from colourtag.processors.execution.on_dask import quiet_dask

    importlib.import_module(preload)

    keys = distributed.Security.temporary().get_tls_config_for_role("worker")
    credentials = {"require_encryption": True, "tls_ca_file": keys["ca_file"]}
    credentials |= {
        f"tls_{role}_{kind}": keys[kind] for role in ("client", "scheduler", "worker") for kind in ("cert", "key")
    }
    common = {"host": LOOPBACK, "protocol": "tls", "security": distributed.Security(**credentials)}
    from_scheduler, to_workers = os.pipe()

    async def scheduler() -> None:
        has_dashboard = find_spec("bokeh") is not None
        async with distributed.Scheduler(
            dashboard=has_dashboard, dashboard_address=f"{LOOPBACK}:0", **common
        ) as server:
            dashboard = f"http://{LOOPBACK}:{server.http_server.port}/status" if has_dashboard else None
            print(
                json.dumps({"address": server.address, "security": credentials, "dashboard": dashboard}),
                file=to_client,
                flush=True,
            )
            os.write(to_workers, server.address.encode())
            await server.finished()

    async def worker() -> None:
        options = {"nthreads": 1, "memory_limit": 0, "dashboard_address": f"{LOOPBACK}:0"}
        async with distributed.Worker(address, **options, **common) as server:
            await server.finished()

    with quiet_dask(), dask.config.set({"distributed.scheduler.allowed-failures": ATTEMPTS - 1}):
        scheduler_pid = _fork(scheduler)
        to_client.close()
        os.close(to_workers)
        address = os.read(from_scheduler, 1024).decode()
        for _ in range(workers if address else 0):
            _fork(worker)
        while not select.select([sys.stdin], [], [], 0.2)[0]:  # it becomes readable when the client has gone
            if (ended := os.waitpid(-1, os.WNOHANG)[0]) == scheduler_pid:
                break
            if ended:
                _fork(worker)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2])
