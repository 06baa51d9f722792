"""Les Houches event files, as text."""

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from colourtag.common.errors import ColourtagError, blaming

HIGGS, OCTET = "25", "5100021"
PID, STATUS, COLOUR, ANTICOLOUR = 0, 1, 4, 5  # columns of a particle's line


def _opened(path: Path) -> TextIO:
    return gzip.open(path, "rt", errors="replace") if path.suffix == ".gz" else path.open(errors="replace")


def header(path: Path) -> str:
    """The text before the first event."""
    lines = []
    with blaming(str(path), "cannot be read"), _opened(path) as file:
        for line in file:
            lines.append(line)
            if line.strip() == "</init>":
                return "".join(lines)
    raise ColourtagError(f"{path}: not a Les Houches event file: it has no <init> block")


def events(path: Path) -> Iterator[str]:
    lines: list[str] = []
    with blaming(str(path), "cannot be read"), _opened(path) as file:
        for line in file:
            if lines or re.match(r"\s*<event[ >]", line):
                lines.append(line)
            if lines and line.strip() == "</event>":
                yield "".join(lines)
                lines = []


def write(path: Path, header: str, events: Iterable[str]) -> None:
    path.write_text("".join([header, *events, "</LesHouchesEvents>\n"]))


def _init_rows(header: str) -> list[list[str]]:
    block = re.split(r"<init(?: [^>]*)?>", header)[-1]
    return [line.split() for line in block.splitlines() if re.match(r"\s*[-+\d]", line)]


def energy_tev(header: str) -> float:
    beams = _init_rows(header)[0]
    return 2 * (float(beams[2]) * float(beams[3])) ** 0.5 / 1000


def cross_section_pb(header: str) -> float:
    beams, *processes = _init_rows(header)
    return sum(float(row[0]) for row in processes[: int(beams[-1])])


def run_card(header: str) -> dict[str, float]:
    """The numbers of the run card that MadGraph copies into its files."""
    pairs = re.findall(r"^\s*([-+]?\d[-+.\de]*)\s*=\s*(\w+)", header, re.MULTILINE)
    return {name.lower(): float(value) for value, name in pairs}


def as_octet(event: str) -> str:
    """A q q̄ → ZH event in which the Higgs boson, and so b and b̄, carry the colours of the incoming quarks."""
    colour, anticolour = "601", "602"
    lines = event.split("\n")
    particles = int(lines[1].split()[0])
    for number in range(2, 2 + particles):
        row = lines[number].split()
        if row[PID] == HIGGS:
            row[PID], row[COLOUR], row[ANTICOLOUR] = OCTET, colour, anticolour
        elif row[COLOUR] != "0":
            row[COLOUR] = colour
        elif row[ANTICOLOUR] != "0":
            row[ANTICOLOUR] = anticolour
        lines[number] = " ".join(row)
    return "\n".join(lines)
