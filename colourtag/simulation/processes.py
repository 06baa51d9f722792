"""What a sample's hard events come from: a built-in process, or a user's own file."""

import hashlib
import re
import tomllib
from pathlib import Path
from typing import Literal

from colourtag.common.errors import ColourtagError
from colourtag.common.typed_files import read_text
from colourtag.common.validation import Strict, suggestion
from colourtag.simulation import lhe
from colourtag.simulation.programs import card

MADGRAPH_SUFFIXES, PYTHIA_SUFFIXES, LHE_SUFFIXES = (".mg5", ".dat", ".txt"), (".cmnd",), (".lhe", ".lhe.gz")


class BuiltIn(Strict, frozen=True):
    """An entry of cards/processes.toml."""

    commands: str
    model: str = "sm"
    role: str = "other"
    process: str | None = None
    overlaps: str | None = None  # the entry that has the same events, under other cuts
    k_factor: float = 1.0
    cuts: dict[str, float]
    b_pair: bool = False  # the hard process has just one, which the jet is to hold
    steepness: int = 5  # of the thinning at low pT(V): high where the shower seldom lifts the boson
    enhance_b_pairs: float = 1  # how much more often the shower's gluons split to b quarks
    thin_in_shower: bool = False
    needs_channels: bool = False  # its cuts suit only a selection that asks for a hard vector boson


class Source(Strict, frozen=True):
    kind: Literal["built-in", "madgraph", "pythia", "lhe"]
    name: str
    text: str = ""  # a user's commands, or the hash of an event file

    @property
    def built_in(self) -> BuiltIn | None:
        return BUILT_IN[self.name] if self.kind == "built-in" else None


BUILT_IN = {name: BuiltIn(**entry) for name, entry in tomllib.loads(card("processes.toml")).items()}


def source_of(process: str) -> Source:
    if process in BUILT_IN:
        return Source(kind="built-in", name=process)
    path, lowered = Path(process), process.lower()
    name = re.sub(r"[^\w+-]", "_", path.name.split(".")[0], flags=re.ASCII)
    if lowered.endswith(LHE_SUFFIXES):
        lhe.header(path)
        with path.open("rb") as file:
            return Source(kind="lhe", name=name, text=hashlib.file_digest(file, "sha256").hexdigest())
    if lowered.endswith(PYTHIA_SUFFIXES):
        return Source(kind="pythia", name=name, text=read_text(path) + "\n")
    if lowered.endswith(MADGRAPH_SUFFIXES):
        text = read_text(path)
        if not re.search(r"^\s*generate\s", text, re.MULTILINE):
            raise ColourtagError(f"{path}: has no `generate` line, so it is not MadGraph's commands")
        return Source(kind="madgraph", name=name, text=text)
    suffixes = ", ".join(MADGRAPH_SUFFIXES + PYTHIA_SUFFIXES + LHE_SUFFIXES)
    raise ColourtagError(
        f"'{process}' is no file ending in {suffixes}, and no process; {suggestion(process, BUILT_IN)}"
    )
