"""One Dask worker as an HTCondor job: its submit file, and how it starts and ends."""

import shlex
import sys
from pathlib import Path
from typing import Any

from distributed.deploy.spec import ProcessInterface

from colourtag.common import internals
from colourtag.common.errors import ColourtagError
from colourtag.processors.execution import condor_queue
from colourtag.processors.execution.condor_settings import CondorSettings

with internals.keeping_interrupts():
    from dask_jobqueue.htcondor import HTCondorJob

LOOPBACK = "127.0.0.1"
# The files that travel with a job.
CERTIFICATE = "cert.pem"
KEY = "key.pem"
ENVIRONMENT = "environment.tar.gz"
# A held or completed job leaves the queue by itself after ten minutes, in case colourtag was killed.
IS_ABANDONED = "time() - EnteredCurrentStatus > 600"


class WorkerJob(HTCondorJob):
    """dask-jobqueue writes the submit file. Its own commands know neither several schedds nor spooled logs.

    Args:
        scheduler: The address that the worker connects to.
        name: Dask's name for the worker.
        settings: The user's HTCondor settings.
        input_folder: Holds the files that travel with the job.
        log_folder: Receives the job's standard output and error.
        cluster_options: What dask-jobqueue passes to every job.
    """

    def __init__(
        self,
        scheduler: str,
        name: str,
        settings: CondorSettings,
        input_folder: Path,
        log_folder: Path,
        **cluster_options: Any,
    ) -> None:
        self.settings = settings
        self.log_folder = log_folder
        self.id: condor_queue.JobId | None = None

        # The worker takes its credentials from the files sent with it, not from a path that its node may not see.
        cluster_options.pop("security", None)
        # Two schedds may give out the same number, so the logs carry the worker's name too.
        log_stem = f"{_literal(log_folder)}/$(ClusterId).{name}"
        super().__init__(
            scheduler,
            name=name,
            cores=1,
            processes=1,
            memory=settings.memory,
            disk=settings.disk,
            nanny=False,  # a worker that dies takes its job with it, and the job is replaced
            local_directory='"$HOME"',
            python="exec " + _literal(shlex.quote(_python(settings))),
            job_script_prologue=[_literal(line) for line in _setup_lines(settings)],
            worker_extra_args=_worker_arguments(settings),
            job_extra_directives=_submit_lines(settings, input_folder, log_stem),
            **cluster_options,
        )

    async def start(self) -> None:
        """Submit the job."""
        with self.job_file() as submit_file:
            self.id = await condor_queue.submit(submit_file, self.settings)
        await ProcessInterface.start(self)

    async def close(self) -> None:
        """Remove the job from its queue. That deletes a spooled job's logs, so they are fetched first."""
        if self.id:
            if self.settings.is_spooled:
                await condor_queue.fetch_logs(self.id)
            await condor_queue.remove(self.id)
        await ProcessInterface.close(self)

    def error_lines(self) -> list[str]:
        """What the job wrote to its standard error, as far as that has reached this machine."""
        if not self.id:
            return []
        log = self.log_folder / f"{self.id.number}.{self.name}.err"
        if not log.exists():
            return []
        return log.read_text(errors="replace").splitlines()


def _literal(text: str | Path) -> str:
    """Text that a submit file does not expand."""
    if "\n" in str(text):
        raise ColourtagError(f"{text!r}: HTCondor cannot take a path with a line break")
    return str(text).replace("$", "$(DOLLAR)")


def _python(settings: CondorSettings) -> str:
    if settings.python:
        return settings.python
    if settings.environment:
        return "environment/bin/python"
    if settings.container_image:
        return "python3"
    return sys.executable


def _setup_lines(settings: CondorSettings) -> list[str]:
    # Jobs inherit neither HOME nor PATH. They start in the input folder, or in their scratch folder if files were sent.
    lines = ['export HOME="${_CONDOR_SCRATCH_DIR:-$PWD}" PATH="${PATH:-/usr/bin:/bin}"']
    if settings.environment:
        lines.append(f"mkdir environment && tar -xzf {ENVIRONMENT} -C environment")
    return [*lines, *settings.setup]


def _worker_arguments(settings: CondorSettings) -> list[str]:
    arguments = ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    if settings.tls:
        arguments += ["--tls-ca-file", CERTIFICATE, "--tls-cert", CERTIFICATE, "--tls-key", KEY]
    if settings.host in (LOOPBACK, "localhost"):
        arguments += ["--host", LOOPBACK]
    if settings.worker_ports:
        first, last = settings.worker_ports
        arguments += ["--worker-port", f"{first}:{last}"]
    return arguments


def _submit_lines(settings: CondorSettings, input_folder: Path, log_stem: str) -> dict[str, str]:
    """The submit file's lines, as {command: value}: ours, and then the user's."""
    must_send_files = settings.environment or settings.is_spooled
    lines = {
        "batch_name": "colourtag",
        "initialdir": _literal(input_folder),
        "should_transfer_files": "YES" if must_send_files else "IF_NEEDED",
        "transfer_executable": "False",
        "transfer_output_files": '""',
        "encrypt_input_files": KEY,
        "output": f"{log_stem}.out",
        "error": f"{log_stem}.err",
        "job_max_vacate_time": "10",  # seconds until a removed job is killed; a Dask worker can hang as it shuts down
        "periodic_remove": f"JobStatus == {condor_queue.HELD} && {IS_ABANDONED}",
    }
    if settings.is_spooled:
        # By default a completed job would wait ten days for its logs to be fetched, and keep the credentials.
        lines["leave_in_queue"] = f"JobStatus == {condor_queue.COMPLETED} && !({IS_ABANDONED})"
    if settings.container_image:
        lines["universe"] = "container"
        lines["container_image"] = _literal(settings.container_image)

    input_files = []
    if settings.tls:
        input_files += [CERTIFICATE, KEY]
    if settings.environment:
        input_files.append(ENVIRONMENT)

    # HTCondor ignores the case of a command.
    for command, value in settings.submit.items():
        if command.lower() == "transfer_input_files":
            input_files.append(str(value))
        elif command.lower() in lines:
            lines[command.lower()] = str(value)
        else:
            lines[command] = str(value)
    if input_files:
        lines["transfer_input_files"] = ",".join(input_files)
    return lines
