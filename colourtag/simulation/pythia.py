"""Pythia 8 with Delphes: compiling cards/simulate.cc, running it, and reading its report."""

import functools
import re
import shlex
from pathlib import Path

from pydantic import BaseModel

from colourtag.simulation import cache
from colourtag.simulation.programs import CARDS, DELPHES, Program, SimulationError, bundled_card, find
from colourtag.simulation.pythia_card import PythiaCard

BAD_CARD = 2  # the program's exit status for a fault that another seed would not cure
SOURCES = ("simulate.cc", "thinning.h")
LIBRARIES = ("Delphes", "pythia8", "Core", "RIO", "Tree", "EG", "Physics")
# Pythia gives the line that it does not understand on the line after its complaint.
UNKNOWN_COMMAND = re.compile(r"PYTHIA (?:Error|Warning): (.*?):*\n\s+(\S.*)")
FATAL_ERROR = re.compile(r"(?:PYTHIA (?:Abort from|Error in) \S+|Delphes Error:) *(.*)")


class Report(BaseModel, frozen=True):
    """What Pythia really ran."""

    is_complete: bool
    is_merged: bool
    hard_events: int
    failed_events: int
    hard_weight: float  # the sum over the hard events
    showered_weight: float  # the sum over the events that were written
    cross_section_pb: float  # Pythia's own, which is right for its own processes
    energy_gev: float
    phase_space: dict[str, float]  # the settings that differ from the defaults, by their names in lower case

    @property
    def cuts(self) -> dict[str, float]:
        names = {name: name.removeprefix("phasespace:") for name in self.phase_space if re.search("min|max", name)}
        return {short_name: self.phase_space[name] for name, short_name in names.items()}


def simulate(commands: str, users_card: PythiaCard, folder: Path, log: Path) -> Report | None:
    """Make job.root, with the Delphes card job.tcl. Returns None if the program crashed.

    Args:
        commands: All of Pythia's commands.
        users_card: Those of them that the user gave, so that a wrong one can be named.
        folder: Where the files are.
        log: The file that the program's output is added to.
    """
    (folder / "job.cmnd").write_text(commands)
    status = _program(log).run("job.tcl", "job.cmnd", "job.root", "report.json", folder=folder, log=log)
    if status == BAD_CARD:
        raise _refusal(log.read_text(errors="replace"), users_card)
    if status != 0:
        return None
    return Report.model_validate_json((folder / "report.json").read_text())


def _refusal(output: str, users_card: PythiaCard) -> SimulationError:
    for cause, command in UNKNOWN_COMMAND.findall(output):
        if command.strip() in users_card.lines:
            return SimulationError(str(users_card.lines[command.strip()].refusal(f"Pythia says: {cause}")))
    if "Delphes Error:" in output:
        reason = " ".join(output.split("Delphes Error:")[-1].split())
        return SimulationError(f"Delphes refused its card: {reason:.300}")
    reasons = "; ".join(reason.strip() for reason in FATAL_ERROR.findall(output)[:2])
    return SimulationError(f"Pythia could not start: {reasons:.300}")


def _program(log: Path) -> Program:
    delphes = find(DELPHES)
    key = cache.fingerprint(delphes.installation, *map(bundled_card, SOURCES))
    entry = cache.cached("simulate", key, functools.partial(_compile, log=log))
    return Program(entry / "simulate", delphes.environment)


def _compile(folder: Path, log: Path) -> None:
    """Against the libraries that DelphesPythia8 uses, whether from conda or from a source build."""
    delphes, pythia = find(DELPHES).prefix, find("pythia8-config", beside=DELPHES).prefix
    root_config = find("root-config", beside=DELPHES)
    header_folders = [delphes / "include", delphes, delphes / "external", pythia / "include"]
    library_folders = [delphes / "lib", delphes, pythia / "lib", root_config.answer("--libdir")]

    # The time goes into the libraries, so optimising this file would only make it slower to compile.
    arguments = [
        *shlex.split(root_config.answer("--cflags")),
        "-Og",
        "-w",
        str(CARDS / "simulate.cc"),
        "-o",
        "simulate",
    ]
    arguments += [f"-I{path}" for path in header_folders]
    arguments += [flag for path in library_folders for flag in (f"-L{path}", f"-Wl,-rpath,{path}")]
    arguments += [f"-l{name}" for name in LIBRARIES]
    if find("c++", beside=DELPHES).run(*arguments, folder=folder, log=log) != 0:
        raise SimulationError("the program that joins Pythia and Delphes did not compile")


def commonest_error(log: Path) -> str:
    """From the table of errors that Pythia prints as it ends."""
    rows = re.findall(r"\|\s+(\d+)\s+((?:Error|Abort) .*?)\s*\|", log.read_text(errors="replace"))
    return max(rows, key=lambda row: int(row[0]))[1] if rows else "it names no cause"
