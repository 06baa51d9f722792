"""Finding the simulation programs, and calling them."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from colourtag.common.errors import ColourtagError

CARDS = Path(__file__).parent / "cards"
MADGRAPH, DELPHES, HERWIG = "mg5_aMC", "DelphesPythia8", "Herwig"


class SimulationError(ColourtagError):
    """A program refused its input, or failed. The message gives the cause, and the program's log has the details."""


def bundled_card(name: str) -> str:
    """The text of a file in cards/."""
    return (CARDS / name).read_text(encoding="utf-8")


class Program(NamedTuple):
    """An executable, with the environment variables that it needs."""

    path: Path
    environment: Mapping[str, str]

    @property
    def prefix(self) -> Path:
        """Where it is installed: its own folder in a source build, the one above in conda's."""
        folder = self.path.resolve().parent
        return folder.parent if folder.name == "bin" else folder

    @property
    def installation(self) -> str:
        """Text that changes when the program is installed anew, or elsewhere."""
        return f"{self.path.resolve()} {self.path.stat().st_mtime_ns}"

    def run(self, *arguments: object, folder: Path, log: Path, answers: str = "", **variables: str) -> int:
        """Run the program to its end, and return its exit status.

        Args:
            arguments: Its command line.
            folder: Where it runs.
            log: The file that its output is added to.
            answers: Its standard input.
            variables: Further environment variables.
        """
        with log.open("a") as output:
            finished = subprocess.run(
                [self.path, *map(str, arguments)],
                cwd=folder,
                env={**self.environment, **variables},
                input=answers.encode(),
                stdout=output,
                stderr=output,
            )
        return finished.returncode

    def answer(self, *arguments: str) -> str:
        """What a program such as root-config prints."""
        return subprocess.check_output([self.path, *arguments], env=self.environment, text=True).strip()


@functools.cache
def _activated(conda_environment: str, micromamba: str) -> dict[str, str]:
    """The variables of an environment, for shells that have no hook to activate one."""
    command = [micromamba, "run", "-n", conda_environment, "env", "-0"]
    variables = subprocess.run(command, capture_output=True, text=True).stdout.split("\0")
    return dict(variable.split("=", 1) for variable in variables if "=" in variable)


def find(name: str, beside: str | None = None) -> Program:
    """A program on PATH, or else in the environment that install.sh makes.

    Args:
        name: The executable's name.
        beside: Another program, in whose environment to look. A compiler has to be the one that built Delphes.
    """
    anchor = beside or name
    environment = dict(os.environ)
    micromamba = shutil.which("micromamba")
    if micromamba and not shutil.which(anchor):
        environment = _activated("colourtag-herwig" if anchor == HERWIG else "colourtag-simulation", micromamba)

    path = shutil.which(name, path=environment.get("PATH", ""))
    if path:
        return Program(Path(path), environment)
    option = " herwig" if anchor == HERWIG else ""
    raise ColourtagError(f"{name} is not installed. With micromamba on PATH, run: bash {CARDS / 'install.sh'}{option}")
