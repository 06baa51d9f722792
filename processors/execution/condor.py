"""Dask workers as HTCondor jobs, through dask-jobqueue."""

import logging
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from dask.utils import parse_bytes
from distributed import Security
from pydantic import AfterValidator, Field

from colourtag.common import internals
from colourtag.common.errors import ColourtagError
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import Strict, validated
from colourtag.processors.execution.condor_queue import Keeper

with internals.keeping_interrupts():
    from dask_jobqueue.htcondor import HTCondorCluster, HTCondorJob

LOOPBACK = "127.0.0.1"


def _size(text: str) -> str:
    if parse_bytes(text) < 10**8:
        raise ValueError("give a size with its unit, such as '2 GB'")
    return text


Size = Annotated[str, AfterValidator(_size)]
Port = Annotated[int, Field(ge=0, lt=2**16)]
Line = Annotated[str, Field(pattern=r"^[^\r\n]*$")]


class CondorSettings(Strict, frozen=True):
    """condor/settings.toml describes each."""

    workers: int = Field(default=20, gt=0)
    memory: Size = "2 GB"
    disk: Size = "4 GB"
    wait_minutes: float = Field(default=120, gt=0)
    host: Line | None = None
    scheduler_port: Port = 0
    worker_ports: tuple[Port, Port] | None = None
    tls: bool = True
    job_folder: Path | None = None
    environment: Path | None = None
    container_image: Line | None = None
    python: Line | None = None
    setup: tuple[Line, ...] = ()
    submit: dict[Line, Line | int | bool] = {}
    submit_arguments: tuple[str, ...] = ()


def load_condor_settings(path: Path) -> CondorSettings:
    settings = validated(CondorSettings, read_toml(path), path)
    if not shutil.which("condor_submit"):
        raise ColourtagError(f"{path}: condor_submit is not on PATH; run this on a submit node")
    if settings.environment:
        archive = (path.parent / settings.environment.expanduser()).resolve()
        if not archive.is_file():
            raise ColourtagError(f"{path}: environment: no file {archive}")
        return settings.model_copy(update={"environment": archive})
    return settings


class _Job(HTCondorJob):
    """Takes its credentials from the files sent with it, not from a path that the node may not see."""

    def __init__(self, *arguments: Any, security: Any = None, **options: Any) -> None:
        super().__init__(*arguments, **options)


def _credentials(private: Path) -> Security:
    """Dask's temporary credentials, as files that jobs can be sent."""
    temporary = Security.temporary().get_tls_config_for_role("worker")
    files: dict[str, str] = {}
    for kind in ("cert", "key"):
        (private / f"{kind}.pem").write_text(temporary[kind])
        files |= {f"tls_{role}_{kind}": str(private / f"{kind}.pem") for role in ("client", "scheduler", "worker")}
    return Security(require_encryption=True, tls_ca_file=str(private / "cert.pem"), **files)


def _literal(text: object) -> str:
    """Text that a submit file does not expand."""
    if "\n" in str(text):
        raise ColourtagError(f"{text!r}: HTCondor cannot take a path with a line break")
    return str(text).replace("$", "$(DOLLAR)")


def job_options(settings: CondorSettings, private: Path, logs: Path) -> dict[str, Any]:
    """The arguments of dask-jobqueue's jobs. What travels with them is put in the folder `private`."""
    # Jobs inherit neither HOME nor PATH. They start in `private`, or in their scratch folder if files were sent.
    setup = ['export HOME="${_CONDOR_SCRATCH_DIR:-$PWD}" PATH="${PATH:-/usr/bin:/bin}"']
    python = settings.python or ("python3" if settings.container_image else sys.executable)
    arguments, sent = ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"], []
    if settings.tls:
        sent += ["cert.pem", "key.pem"]
        arguments += ["--tls-ca-file", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    if settings.environment:
        (private / "environment.tar.gz").symlink_to(settings.environment)
        sent.append("environment.tar.gz")
        setup.append("mkdir environment && tar -xzf environment.tar.gz -C environment")
        python = settings.python or "environment/bin/python"
    if settings.host in (LOOPBACK, "localhost"):
        arguments += ["--host", LOOPBACK]
    if settings.worker_ports:
        arguments += ["--worker-port", "{}:{}".format(*settings.worker_ports)]
    directives = {
        "batch_name": "colourtag",
        "initialdir": _literal(private),
        "should_transfer_files": "YES" if settings.environment else "IF_NEEDED",
        "transfer_executable": "False",
        "transfer_output_files": '""',
        "encrypt_input_files": "key.pem",
        "output": f"{_literal(logs)}/$(ClusterId).out",
        "error": f"{_literal(logs)}/$(ClusterId).err",
        "periodic_remove": "JobStatus == 5 && time() - EnteredCurrentStatus > 600",  # if the client is gone
    }
    if settings.container_image:
        directives |= {"universe": "container", "container_image": _literal(settings.container_image)}
    own = {name.lower() if name.lower() in directives else name: str(value) for name, value in settings.submit.items()}
    if sent := [*sent, *(own.pop(name) for name in list(own) if name.lower() == "transfer_input_files")]:
        directives["transfer_input_files"] = ",".join(sent)
    return {
        "cores": 1,
        "processes": 1,
        "memory": settings.memory,
        "disk": settings.disk,
        "nanny": False,  # a worker that dies takes its job with it, and the job is replaced
        "local_directory": '"$HOME"',
        "python": "exec " + _literal(shlex.quote(python)),
        "job_script_prologue": [_literal(line) for line in (*setup, *settings.setup)],
        "worker_extra_args": arguments,
        "job_extra_directives": directives | own,
        "submit_command_extra": list(settings.submit_arguments),
    }


def log_folder(settings: CondorSettings, output: Path) -> Path:
    """It also holds the credentials while jobs run. CERN's schedds refuse paths on EOS."""
    default = Path("~/.colourtag") if output.resolve().is_relative_to("/eos") else output
    return (settings.job_folder or default).expanduser().resolve() / "condor_logs"


@contextmanager
def condor_cluster(settings: CondorSettings, output: Path) -> Iterator[tuple[HTCondorCluster, Keeper]]:
    logs = log_folder(settings, output)
    logs.mkdir(parents=True, exist_ok=True)
    scheduler = {"port": settings.scheduler_port, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with (
        tempfile.TemporaryDirectory(".partial", ".credentials.", logs.parent) as private,
        HTCondorCluster(
            job_cls=_Job,
            security=_credentials(Path(private)) if settings.tls else False,
            protocol="tls://" if settings.tls else "tcp://",
            scheduler_options=scheduler | ({"host": settings.host} if settings.host else {}),
            silence_logs=logging.CRITICAL,
            **job_options(settings, Path(private), logs),
        ) as cluster,
    ):

        async def first_job() -> None:
            cluster.scale(1)
            await cluster

        try:
            cluster.sync(first_job)
        except (RuntimeError, ValueError) as error:
            cause = " ".join(str(error).split("stderr:")[-1].split())
            raise ColourtagError(f"HTCondor refused the job: {cause}") from None
        cluster.scale(settings.workers)
        yield cluster, Keeper(cluster, settings.workers, logs, settings.wait_minutes)
