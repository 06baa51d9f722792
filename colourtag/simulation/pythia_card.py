"""Reading a user's Pythia commands. Each line is passed on, or is refused by its number."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from colourtag.simulation.card_files import Line, NamedFiles

READS_LHE_FILE = "4"  # as Beams:frameType
# What cannot work when a sample is split into jobs, by the setting's name in lower case.
REFUSED = {
    r"main:(subrun|numberofsubruns)|beams:newlhefsameinit": "a card makes one sample; give each subrun a card",
    r"beams:(nskiplhefatinit|lhefheader)": "each job gets its own part of the LHE file, with the file's own header",
    r"main:spareflag1": "Delphes' particle gun cannot be run here",
    r"merging:do(umeps|nl3|unlops)\w+": "this merging needs several passes over the events, and one is made here",
    r"alpgen:file": "give the hard events as an LHE file",
    r"include": "put the file's commands into this card",
}
SWITCHED_OFF = ("off", "no", "false", "0", "void")


@dataclass
class PythiaCard:
    """What Pythia is told, besides colourtag's own commands."""

    commands: list[str] = field(default_factory=list)
    files: NamedFiles = field(default_factory=NamedFiles)
    lhe_file: Path | None = None
    seed: int | None = None
    lines: dict[str, Line] = field(default_factory=dict)  # the user's line that each command came from

    def sets(self, pattern: str) -> bool:
        """Whether a command starts with this regular expression, in any case."""
        return any(re.match(pattern, command, re.IGNORECASE) for command in self.commands)


def read_pythia_card(lines: Iterable[Line]) -> PythiaCard:
    """From the lines of a .cmnd file."""
    card = PythiaCard()
    frame_type = lhe_line = None
    for line in _without_comments(lines):
        written_name, value = _name_and_value(line)
        name = written_name.lower().replace("::", ":")
        _refuse_if_unsupported(line, name, value)
        if name in ("main:numberofevents", "random:setseed"):
            continue  # -n gives the number, and each job has a seed of its own
        if name == "random:seed":
            card.seed = int(value) if value.isdecimal() and int(value) > 0 else None
        elif name == "beams:lhef":
            lhe_line, card.lhe_file = line, line.locate(value)
        elif name == "beams:frametype" and value == READS_LHE_FILE:
            frame_type = line
        else:
            card.commands.append(f"{written_name} = {_with_file_taken_along(line, value, card.files)}")
            card.lines[card.commands[-1]] = line

    if lhe_line and not frame_type:
        raise lhe_line.refusal("Pythia reads this file only with `Beams:frameType = 4`")
    if lhe_line and not card.lhe_file:
        raise lhe_line.refusal("there is no such file beside the card")
    return card


def _without_comments(lines: Iterable[Line]) -> Iterator[Line]:
    """To Pythia, a line is a comment unless it starts with a letter or a digit. A list in braces may go on."""
    in_comment_block = False
    begun: Line | None = None
    for line in lines:
        text = re.split(r"\s*[!#]", line.text.strip())[0]
        if text.startswith(("/*", "*/")):
            in_comment_block = text.startswith("/*")
        if begun:
            line, text = begun, f"{begun.text} {text}"
        if in_comment_block or not text[:1].isalnum():
            continue
        begun = line._replace(text=text) if text.count("{") > text.count("}") else None
        if not begun:
            yield line._replace(text=text)
    if begun:
        raise begun.refusal("the brace is never closed")


def _name_and_value(line: Line) -> tuple[str, str]:
    """Pythia takes a blank in place of the equals sign."""
    parts = re.split(r"\s*=\s*|\s+", line.text, maxsplit=1)
    if len(parts) < 2 or not parts[1]:
        raise line.refusal("a command has the form `name = value`")
    return parts[0], parts[1]


def _refuse_if_unsupported(line: Line, name: str, value: str) -> None:
    if name == "merging:process" and "guess" in value:
        raise line.refusal("Pythia cannot guess by itself; name the process, or leave this line out")
    for pattern, cause in REFUSED.items():
        is_harmless = value.lower() in SWITCHED_OFF and name != "main:subrun"
        if re.fullmatch(pattern, name) and not is_harmless:
            raise line.refusal(cause)


def _with_file_taken_along(line: Line, value: str, files: NamedFiles) -> str:
    """A value such as that of SLHA:file names a file."""
    looks_like_file = re.search(r"/|\.[A-Za-z]", value) or "file" in line.text.split("=")[0].lower()
    path = line.locate(value) if looks_like_file else None
    return files.add(path, as_text=True) if path and path.is_file() else value
