"""Hard events from MadGraph."""

import re
import shutil
from pathlib import Path

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, whole
from colourtag.simulation import lhe
from colourtag.simulation.processes import BuiltIn
from colourtag.simulation.programs import MADGRAPH, card, find
from colourtag.simulation.recipe import Recipe

HIGGS_MASS, HIGGS_WIDTH = 125.0, 6.382339e-3
OWN_CUT = "leptons_pt"  # made by cards/sampling.f
QUIET = ["set automatic_html_opening False", "set auto_update 0", "set notification_center False", "set run_mode 2"]


def _built_in_commands(process: BuiltIn, recipe: Recipe, scratch: Path) -> tuple[list[str], list[str]]:
    sampling = scratch / "sampling.f"
    switches = {"thinned": recipe.cuts == "efficient", "b_pair": process.b_pair}
    in_fortran = {name: f".{value}." for name, value in switches.items()}
    in_fortran |= {OWN_CUT: f"{process.cuts.get(OWN_CUT, 0)}d0", "steepness": str(process.steepness)}
    sampling.write_text(card("sampling.f").format(**in_fortran))
    choices = [card("no_cuts.mg5"), f"set custom_fcts {sampling}"]
    choices += [f"set {name} {value}" for name, value in process.cuts.items() if name != OWN_CUT]
    if recipe.mass:
        # The width to bb grows as the mass does, so scaling the total width keeps the branching ratio.
        choices += [f"set mh {recipe.mass}", f"set wh {HIGGS_WIDTH * recipe.mass / HIGGS_MASS}"]
    return [f"import model {process.model}", card("particles.mg5"), process.commands], choices


def _users_commands(text: str) -> tuple[list[str], list[str]]:
    """The lines that define the process, and the `set` lines after them. Launching it is left to colourtag."""
    lines = [line.strip() for line in text.splitlines()]
    last = max(number for number, line in enumerate(lines) if line.startswith(("generate", "add process")))
    return lines[: last + 1], [line for line in lines[last:] if line.startswith("set ")]


def make_hard_events(recipe: Recipe, batch: int, count: int, target: Path, scratch: Path, cores: int) -> None:
    """Write `count` events to the gzipped LHE file `target`. Compiled code in `scratch` is reused."""
    built_in, compiled = recipe.source.built_in, scratch / f"madgraph_{recipe.source.name}"
    process, choices = (
        _built_in_commands(built_in, recipe, scratch) if built_in else _users_commands(recipe.source.text)
    )
    commands = [*QUIET, f"set nb_core {cores}"]
    if not compiled.exists():
        commands += [*process, f"output {compiled.name}"]
    commands += [f"launch {compiled.name} -n events", "done", "set use_syst False", *choices]
    commands += [f"set ebeam{beam} {500 * recipe.energy}" for beam in (1, 2)]
    commands += [f"set nevents {count}", f"set iseed {recipe.hard_seed(batch)}", "done"]
    (scratch / "commands.mg5").write_text("\n".join(command.strip() for command in commands) + "\n")

    log, made = target.with_name(f"madgraph_{batch}.log"), compiled / "Events" / "events" / "unweighted_events.lhe.gz"
    remove(log)
    remove(made.parent)
    if not (find(MADGRAPH).succeeds("commands.mg5", folder=scratch, log=log) and made.exists()):
        raise ColourtagError(f"{log}: MadGraph made no events; this log has its reasons")
    if ignored := re.search("invalid set command .*", log.read_text(errors="replace")):
        raise ColourtagError(f"{log}: MadGraph passed over an {ignored[0].removesuffix(chr(27) + '[0m')}")
    if (found := sum(1 for _ in lhe.events(made))) < count:
        raise ColourtagError(f"{log}: MadGraph made only {found} of {count} events")
    with whole(target) as partial:
        shutil.move(made, partial)
