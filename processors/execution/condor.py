"""A Dask cluster whose scheduler runs here, and whose workers are HTCondor jobs."""

import logging
import random
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Security

from colourtag.common import internals
from colourtag.common.errors import ColourtagError
from colourtag.processors.execution.condor_job import CERTIFICATE, ENVIRONMENT, KEY, LOOPBACK, WorkerJob
from colourtag.processors.execution.condor_keeper import Keeper
from colourtag.processors.execution.condor_settings import CondorSettings

with internals.keeping_interrupts():
    from dask_jobqueue.htcondor import HTCondorCluster


@contextmanager
def condor_cluster(settings: CondorSettings, output: Path) -> Iterator[tuple[HTCondorCluster, Keeper]]:
    """Start a scheduler and submit its workers. Leaving the block removes the jobs and deletes their credentials.

    Args:
        settings: The user's HTCondor settings.
        output: The run's folder.

    Yields:
        The cluster, and the keeper that must be called often to replace lost jobs.
    """
    logs = log_folder(settings, output)
    logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".credentials.", suffix=".partial", dir=logs.parent) as temporary:
        input_folder = Path(temporary)
        if settings.environment:
            (input_folder / ENVIRONMENT).symlink_to(settings.environment)

        with _start_scheduler(settings, input_folder, logs) as cluster:
            cluster.sync(_submit_first_job, cluster)
            cluster.scale(settings.workers)
            yield cluster, Keeper(cluster, settings, logs)


def log_folder(settings: CondorSettings, output: Path) -> Path:
    """Where the jobs' logs go, for a run into the folder `output`."""
    if settings.job_folder:
        parent = settings.job_folder
    elif output.resolve().is_relative_to("/eos"):
        parent = Path("~/.colourtag")  # CERN's schedds refuse paths on EOS
    else:
        parent = output
    return parent.expanduser().resolve() / "condor_logs"


def _start_scheduler(settings: CondorSettings, input_folder: Path, logs: Path) -> HTCondorCluster:
    port = _free_port(settings.scheduler_port)
    scheduler_options = {"port": port, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    if settings.host:
        scheduler_options["host"] = settings.host
    try:
        return HTCondorCluster(
            job_cls=WorkerJob,
            security=_write_credentials(input_folder) if settings.tls else False,
            protocol="tls://" if settings.tls else "tcp://",
            scheduler_options=scheduler_options,
            silence_logs=logging.CRITICAL,
            # Dask passes the rest on to each WorkerJob.
            settings=settings,
            input_folder=input_folder,
            log_folder=logs,
        )
    except (RuntimeError, ValueError) as error:
        address = f"{settings.host or 'this machine'}, port {port}"
        cause = _first_cause(error)
        advice = "check `host` and `scheduler_port` in the HTCondor settings"
        raise ColourtagError(f"Dask's scheduler cannot listen on {address} ({cause}); {advice}") from None


def _first_cause(error: BaseException) -> BaseException:
    """Dask wraps the system's error, and then fails again as it cleans up."""
    while not isinstance(error, OSError) and error.__context__:
        error = error.__context__
    return error


def _free_port(allowed: int | tuple[int, int]) -> int:
    """One of the allowed ports that nothing listens on. Port 0 leaves the choice to the system."""
    first, last = allowed if isinstance(allowed, tuple) else (allowed, allowed)
    ports = list(range(first, last + 1))
    random.SystemRandom().shuffle(ports)  # so that runs which start together do not choose the same one
    for port in ports:
        if _is_free(port):
            return port

    cause = f"port {first} is" if first == last else f"all ports from {first} to {last} are"
    raise ColourtagError(
        f"scheduler_port: {cause} in use or reserved on this machine. "
        "Use another login node, or give a range of ports that your site opens, as scheduler_port = [first, last]"
    )


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as Dask does, to reuse an earlier run's port
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True


def _write_credentials(folder: Path) -> Security:
    """Make TLS credentials for this run, as files that can be sent with the jobs."""
    credentials = Security.temporary().get_tls_config_for_role("worker")
    certificate = folder / CERTIFICATE
    key = folder / KEY
    certificate.write_text(credentials["cert"])
    key.write_text(credentials["key"])

    files = {"tls_ca_file": str(certificate)}
    for role in ("client", "scheduler", "worker"):
        files[f"tls_{role}_cert"] = str(certificate)
        files[f"tls_{role}_key"] = str(key)
    return Security(require_encryption=True, **files)


async def _submit_first_job(cluster: HTCondorCluster) -> None:
    """Dask submits jobs in the background. Waiting for the first one lets HTCondor's refusal reach the user."""
    cluster.scale(1)
    await cluster
