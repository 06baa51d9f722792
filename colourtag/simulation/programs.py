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


def card(name: str) -> str:
    return (CARDS / name).read_text(encoding="utf-8")


class Program(NamedTuple):
    path: Path
    environment: Mapping[str, str]

    @property
    def prefix(self) -> Path:
        """Where it is installed: its own folder in a source build, the one above in conda's."""
        folder = self.path.resolve().parent
        return folder.parent if folder.name == "bin" else folder

    def succeeds(self, *arguments: object, folder: Path, log: Path, **variables: str) -> bool:
        with log.open("a") as output:
            done = subprocess.run(
                [self.path, *map(str, arguments)],
                cwd=folder,
                env={**self.environment, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return done.returncode == 0


@functools.cache
def _activated(conda_environment: str, micromamba: str) -> dict[str, str]:
    """The variables of an environment, for shells that have no hook to activate one."""
    done = subprocess.run([micromamba, "run", "-n", conda_environment, "env", "-0"], capture_output=True, text=True)
    return dict(line.split("=", 1) for line in done.stdout.split("\0") if "=" in line)


def find(name: str) -> Program:
    """On PATH, or else in the environment that install.sh makes."""
    environment = dict(os.environ)
    if not shutil.which(name) and (micromamba := shutil.which("micromamba")):
        environment = _activated("colourtag-herwig" if name == HERWIG else "colourtag-simulation", micromamba)
    if path := shutil.which(name, path=environment.get("PATH", "")):
        return Program(Path(path), environment)
    option = " herwig" if name == HERWIG else ""
    raise ColourtagError(f"{name} is not installed. With micromamba on PATH, run: bash {CARDS / 'install.sh'}{option}")
