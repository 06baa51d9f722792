"""MadGraph's `set mh 300` leaves the width as it was, so that a branching ratio can pass 1. Here the width follows."""

import re
from pathlib import Path
from typing import NamedTuple

from colourtag.simulation.madgraph_card import MadGraphCard


class Parameter(NamedTuple):
    """A mass or a width in a parameter card."""

    pdg_id: str
    value: float
    name: str


def width_commands(card: MadGraphCard, process_folder: Path) -> list[str]:
    """The commands that compute the width of each decaying particle whose mass the card sets, but not its width.

    Args:
        card: The user's card.
        process_folder: What `output` made of it. Its default parameter card gives the names of the parameters.
    """
    defaults = (process_folder / "Cards" / "param_card_default.dat").read_text().lower()
    mass_block = re.search(r"^block mass.*?(?=^block|^decay|\Z)", defaults, re.MULTILINE | re.DOTALL)
    masses = _parameters(r"^\s+(\d+)\s+(\S+)\s*# (\w+)", mass_block[0] if mass_block else "")
    widths = _parameters(r"^decay\s+(\d+)\s+(\S+)\s*# (\w+)", defaults)

    commands = []
    for pdg_id, width in widths.items():
        mass = masses.get(pdg_id)
        if not (mass and width.value and _is_changed(mass, ("mass",), card)):
            continue
        if _decays(width, card, process_folder) and not _is_set(width, card):
            commands.append(f"set width {pdg_id} auto")
    return commands


def _parameters(pattern: str, text: str) -> dict[str, Parameter]:
    matches = re.findall(pattern, text, re.MULTILINE)
    return {pdg_id: Parameter(pdg_id, float(value), name) for pdg_id, value, name in matches}


def _new_values(parameter: Parameter, blocks: tuple[str, ...], card: MadGraphCard) -> list[str]:
    """What `set mh 300` and `set mass 25 300` give it."""
    block = "|".join(blocks)
    pattern = rf"set (?:param_card )?(?:(?:(?:{block}) )?{parameter.name}|(?:{block}) {parameter.pdg_id})[ =]+(\S+)"
    matches = (re.match(pattern, edit.lower()) for edit in card.edits)
    return [match[1] for match in matches if match]


def _is_changed(mass: Parameter, blocks: tuple[str, ...], card: MadGraphCard) -> bool:
    return any(value != f"{mass.value:g}" for value in _new_values(mass, blocks, card))


def _is_set(width: Parameter, card: MadGraphCard) -> bool:
    return bool(_new_values(width, ("width", "decay"), card))


def _decays(width: Parameter, card: MadGraphCard, process_folder: Path) -> bool:
    """Whether MadGraph or MadSpin decays the particle. Otherwise Pythia does, with branching ratios of its own."""
    if any(switch.startswith("madspin") and switch != "madspin=off" for switch in card.switches):
        return True
    propagators = "".join(path.read_text().lower() for path in process_folder.glob("SubProcesses/P*/props.inc"))
    return bool(re.search(rf"\bmdl_{width.name}\b", propagators))
