"""Les Houches event files.

pylhe reads their lines. Its own reader and writer are not used, since the shower has to get each event as it was
written, with the tags that merging needs, and since generators' headers are often not valid XML.
"""

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from pylhe import LHEEventInfo, LHEInitInfo, LHEParticle, LHEProcInfo

from colourtag.common.errors import ColourtagError, blaming

HIGGS, OCTET = 25, 5100021
PROCESS_COLUMN, WEIGHT_COLUMN = 1, 2  # of an event's first line
CLOSING_TAG = "</LesHouchesEvents>\n"
GZIP_START = b"\x1f\x8b"


class Header(NamedTuple):
    """The text before the first event."""

    text: str

    @property
    def _init_lines(self) -> list[str]:
        block = re.split(r"<init(?: [^>]*)?>", self.text)[-1]
        return [_without_fortran_exponents(line) for line in block.splitlines() if re.match(r"\s*[-+.\d]", line)]

    @property
    def beams(self) -> LHEInitInfo:
        return LHEInitInfo.fromstring(self._init_lines[0])

    @property
    def processes(self) -> list[LHEProcInfo]:
        return [LHEProcInfo.fromstring(line) for line in self._init_lines[1 : 1 + self.beams.numProcesses]]

    @property
    def energy_tev(self) -> float:
        return 2 * (self.beams.energyA * self.beams.energyB) ** 0.5 / 1000

    def block(self, tag: str) -> str:
        """The text between <tag> and </tag>, or none."""
        match = re.search(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", self.text, re.DOTALL | re.IGNORECASE)
        return match[1] if match else ""


def _without_fortran_exponents(line: str) -> str:
    return line.replace("D", "E").replace("d", "e")


def _opened(path: Path) -> TextIO:
    with path.open("rb") as file:
        is_compressed = file.read(len(GZIP_START)) == GZIP_START
    opener = gzip.open if is_compressed else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def read_header(path: Path) -> Header:
    """The header of a plain or gzipped file."""
    lines = []
    with blaming(str(path), "cannot be read"), _opened(path) as file:
        for line in file:
            lines.append(line)
            if line.strip() == "</init>":
                return _checked(Header("".join(lines)), path)
    raise ColourtagError(f"{path}: not a Les Houches event file: it has no <init> block")


def _checked(header: Header, path: Path) -> Header:
    with blaming(str(path), "its <init> block cannot be read"):
        if len(header.processes) < header.beams.numProcesses:
            raise ValueError("it lists too few processes")
    return header


def read_events(path: Path) -> Iterator[str]:
    """The text of each whole event of a plain or gzipped file."""
    lines: list[str] = []
    with blaming(str(path), "cannot be read"), _opened(path) as file:
        for line in file:
            if lines or re.match(r"\s*<event[ >]", line):
                lines.append(line)
            if lines and "</event>" in line:
                yield "".join(lines)
                lines = []


def file_text(header: Header, events: Iterable[str]) -> str:
    """A whole file."""
    return "".join([header.text, *events, CLOSING_TAG])


def _event_info(event: str) -> LHEEventInfo:
    first_line = event.split("\n", 2)[1]
    return LHEEventInfo.fromstring(_without_fortran_exponents(first_line))


def weight(event: str) -> float:
    """An event's weight."""
    return _event_info(event).weight


def relabelled(event: str, process_id: int, new_weight: float) -> str:
    """The same event, in another process and with another weight."""
    tag, first_line, rest = event.split("\n", 2)
    columns = first_line.split()
    columns[PROCESS_COLUMN] = str(process_id)
    columns[WEIGHT_COLUMN] = f"{new_weight:.7e}"
    return "\n".join([tag, " ".join(columns), rest])


def particles(event: str) -> list[LHEParticle]:
    """An event's particles."""
    lines = event.split("\n")[2 : 2 + _event_info(event).nparticles]
    return [LHEParticle.fromstring(_without_fortran_exponents(line)) for line in lines]


def as_octet(event: str) -> str:
    """A q q̄ → ZH event in which the Higgs boson, and so b and b̄, carry the colours of the incoming quarks."""
    colour, anticolour = 601, 602
    lines = event.split("\n")
    for row, particle in enumerate(particles(event), start=2):
        if particle.id == HIGGS:
            particle.id, particle.color1, particle.color2 = OCTET, colour, anticolour
        elif particle.color1:
            particle.color1 = colour
        elif particle.color2:
            particle.color2 = anticolour
        lines[row] = particle.tolhe()
    return "\n".join(lines)
