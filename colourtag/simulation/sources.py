"""What a sample's hard events come from: a built-in process, or a user's card or event file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from colourtag.common.errors import ColourtagError
from colourtag.common.files import user_path
from colourtag.common.validation import suggestion
from colourtag.simulation.built_in import BUILT_IN, BuiltIn
from colourtag.simulation.cache import fingerprint
from colourtag.simulation.card_files import Line, numbered_lines
from colourtag.simulation.event_file import EventFile, survey_event_file
from colourtag.simulation.madgraph_card import MadGraphCard, read_madgraph_card
from colourtag.simulation.pythia_card import PythiaCard, read_pythia_card

MADGRAPH_SUFFIXES, PYTHIA_SUFFIXES, LHE_SUFFIXES = (".mg5", ".dat", ".txt"), (".cmnd",), (".lhe", ".lhe.gz")


@dataclass(frozen=True)
class Source:
    """Hard events come from `madgraph_card`, or from `event_file`, or with neither from Pythia itself."""

    name: str
    label: str  # what the user gave, for messages
    built_in: BuiltIn | None = None
    madgraph_card: MadGraphCard | None = None
    event_file: EventFile | None = None
    pythia_card: PythiaCard = field(default_factory=PythiaCard)

    @property
    def is_pythia_process(self) -> bool:
        return not (self.madgraph_card or self.event_file)

    @property
    def seed(self) -> int | None:
        """The one that a card asks for."""
        return (self.madgraph_card and self.madgraph_card.seed) or self.pythia_card.seed

    @property
    def fingerprint(self) -> str:
        """The same for two sources of the same process, so that their events can be added."""
        hard_events = self.madgraph_card or self.event_file
        return fingerprint(hard_events and hard_events.fingerprint, self.pythia_card.commands)


def built_in_source(name: str, mass: float | None, is_biased: bool, pythia_card: Path | None) -> Source:
    """A process of cards/processes.toml.

    Args:
        name: Its name there.
        mass: That of its resonance, if it has one.
        is_biased: Whether its events are weighted, so that more of them are selected.
        pythia_card: Further commands for the shower.
    """
    process = BUILT_IN[name]
    _check_mass(name, process, mass)
    shower_lines = numbered_lines(pythia_card) if pythia_card else []
    if process.program == "madgraph":
        return Source(name, name, process, process.madgraph_card(mass, is_biased), None, _shower_card(shower_lines))
    commands = process.commands.format(mass=mass).splitlines()
    process_lines = [Line(Path(name), number, text) for number, text in enumerate(commands, start=1)]
    return Source(name, name, process, pythia_card=_shower_card(process_lines + shower_lines))


def _check_mass(name: str, process: BuiltIn, mass: float | None) -> None:
    lightest, heaviest = process.mass_range
    if process.resonance and mass is None:
        raise ColourtagError(f"{name} needs --mass")
    if mass is not None and not process.resonance:
        raise ColourtagError(f"{name} takes no --mass")
    if mass is not None and not lightest <= mass <= heaviest:
        raise ColourtagError(f"the mass of {name} must be from {lightest:g} to {heaviest:g} GeV, not {mass:g}")


def users_source(file: str, pythia_card: Path | None) -> Source:
    """A user's file, whose kind its suffix gives.

    Args:
        file: MadGraph's commands, Pythia's commands, or hard events.
        pythia_card: Further commands for the shower.
    """
    path = user_path(file)
    suffixes = MADGRAPH_SUFFIXES + PYTHIA_SUFFIXES + LHE_SUFFIXES
    if not file.lower().endswith(suffixes):
        raise ColourtagError(
            f"'{file}' is no file ending in {', '.join(suffixes)}, and no process; {suggestion(file, BUILT_IN)}"
        )
    name = re.sub(r"[^\w+-]", "_", path.name.split(".")[0], flags=re.ASCII)
    shower_lines = numbered_lines(pythia_card) if pythia_card else []

    if file.lower().endswith(MADGRAPH_SUFFIXES):
        card = read_madgraph_card(path)
        return Source(name, file, madgraph_card=card, pythia_card=_shower_card(card.pythia_lines + shower_lines))
    if file.lower().endswith(LHE_SUFFIXES):
        return Source(name, file, event_file=survey_event_file(path), pythia_card=_shower_card(shower_lines))
    commands = read_pythia_card(numbered_lines(path) + shower_lines)
    event_file = survey_event_file(commands.lhe_file) if commands.lhe_file else None
    return Source(name, file, event_file=event_file, pythia_card=commands)


def _shower_card(lines: list[Line]) -> PythiaCard:
    """The hard events are given already, and take the place of any file that the card names."""
    return read_pythia_card(line for line in lines if not re.match(r"\s*Beams:LHEF\b", line.text, re.IGNORECASE))
