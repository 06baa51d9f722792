"""The file that `--condor` names. condor/settings.toml explains each key."""

import shutil
from pathlib import Path
from typing import Annotated

from dask.utils import parse_bytes
from pydantic import AfterValidator, Field

from colourtag.common.errors import ColourtagError
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import Strict, validated

SMALLEST_SIZE_BYTES = 10**8


def _check_size(size: str) -> str:
    if parse_bytes(size) < SMALLEST_SIZE_BYTES:
        raise ValueError("give a size with its unit, such as '2 GB'")
    return size


def _check_port_range(ports: tuple[int, int]) -> tuple[int, int]:
    first, last = ports
    if first > last:
        raise ValueError("give the ports as [first, last]")
    return ports


Size = Annotated[str, AfterValidator(_check_size)]
Port = Annotated[int, Field(ge=0, lt=2**16)]
PortRange = Annotated[tuple[Port, Port], AfterValidator(_check_port_range)]
Line = Annotated[str, Field(pattern=r"^[^\r\n]*$")]


class CondorSettings(Strict, frozen=True):
    """How to start Dask workers on an HTCondor pool."""

    workers: int = Field(default=20, gt=0)
    memory: Size = "2 GB"
    disk: Size = "4 GB"
    wait_minutes: float = Field(default=120, gt=0)
    host: Line | None = None
    scheduler_port: PortRange | Port = 0
    worker_ports: PortRange | None = None
    tls: bool = True
    spool: bool = False
    job_folder: Path | None = None
    environment: Path | None = None
    container_image: Line | None = None
    python: Line | None = None
    setup: tuple[Line, ...] = ()
    submit: dict[Line, Line | int | bool] = {}
    submit_arguments: tuple[str, ...] = ()

    @property
    def is_spooled(self) -> bool:
        """Whether the schedd keeps its own copy of a job's files. condor_submit's `-remote` implies that too."""
        return self.spool or "-spool" in self.submit_arguments or "-remote" in self.submit_arguments

    def submit_option(self, option: str) -> str | None:
        """The value that follows `option`, such as "-name", in `submit_arguments`."""
        if option not in self.submit_arguments[:-1]:
            return None
        position = self.submit_arguments.index(option)
        return self.submit_arguments[position + 1]


def load_condor_settings(path: Path) -> CondorSettings:
    """Read and check the TOML file at `path`. Its `environment` is taken relative to that file."""
    settings = validated(CondorSettings, read_toml(path), path)
    if not shutil.which("condor_submit"):
        raise ColourtagError(f"{path}: condor_submit is not on PATH; run this on a submit node")
    if not settings.environment:
        return settings

    archive = (path.parent / settings.environment.expanduser()).resolve()
    if not archive.is_file():
        raise ColourtagError(f"{path}: environment: no file {archive}")
    return settings.model_copy(update={"environment": archive})
