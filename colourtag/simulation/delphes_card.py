"""The Delphes card of a sample: the user's or the stock one, with the files that it names and what colourtag adds."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from colourtag.simulation.card_files import Line, NamedFiles, numbered_lines
from colourtag.simulation.programs import DELPHES, bundled_card, find

PILEUP_FILE = "minimum_bias.pileup"
DEEPEST_NESTING = 20


@dataclass
class DelphesCard:
    """A card that stands alone: those that it sources are written into it, so a change in them changes `text`."""

    text: str = ""
    files: NamedFiles = field(default_factory=NamedFiles)
    needs_whole_record: bool = True  # a user's modules may follow particles to their mothers


def stock_card(name: str = "delphes_card_ATLAS.tcl") -> Path:
    """One of the cards that come with Delphes."""
    return find(DELPHES).prefix / "cards" / name


def read_delphes_card(path: Path, pileup: float) -> DelphesCard:
    """From a Tcl file.

    Args:
        path: The card. The files that it names are looked for beside it.
        pileup: The mean number of other collisions, or 0 to leave the card as it is.
    """
    card = DelphesCard()
    card.text = "\n".join(_expanded(path, path, card.files, has_own_pileup=not pileup, depth=0)) + "\n"
    if pileup and "module PileUpMerger" not in card.text:
        card.text += bundled_card("pileup.tcl")
    if pileup:
        card.text += f"set PileUpMerger::PileUpFile {PILEUP_FILE}\nset PileUpMerger::MeanPileUp {pileup}\n"
    return card


def skim_card(pileup: float, with_towers: bool) -> DelphesCard:
    """The stock card without the jet finders and the branches that a skim drops."""
    card = read_delphes_card(stock_card(), pileup)
    card.text += bundled_card("for_skims.tcl")
    if with_towers:
        card.text += "lappend TreeWriter::Branch Calorimeter/towers Tower Tower\n"
    card.needs_whole_record = False
    return card


def _expanded(path: Path, top_card: Path, files: NamedFiles, has_own_pileup: bool, depth: int) -> list[str]:
    texts = []
    for line in numbered_lines(path):
        sourced = re.fullmatch(r"\s*source\s+(.+?)\s*(?:;.*)?", line.text)
        names_file = re.fullmatch(r"(\s*set\s+(\S*File\w*)\s+)(.+?)\s*", line.text)
        if sourced and depth >= DEEPEST_NESTING:
            raise line.refusal("the cards source each other in a circle")
        if sourced:
            texts += _expanded(_named_file(line, sourced[1], top_card), top_card, files, has_own_pileup, depth + 1)
        elif names_file and (has_own_pileup or "PileUpFile" not in names_file[2]):
            texts.append(names_file[1] + files.add(_named_file(line, names_file[3], top_card)))
        elif re.match(r"[^#]*[;{\[]\s*source\s", line.text):
            raise line.refusal("give `source` a line of its own, so that its file can be sent with each job")
        else:
            texts.append(line.text)
    return texts


def _named_file(line: Line, name: str, top_card: Path) -> Path:
    """Delphes looks beside the first card, even from a card that it sources."""
    name = name.strip('"{}')
    path = line._replace(path=top_card).locate(name) or line.locate(name)
    if path is None or not path.is_file():
        raise line.refusal("there is no such file beside the card")
    return path
