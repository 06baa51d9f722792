"""Running MadGraph on a card, as a user would."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from colourtag.simulation import cache, widths
from colourtag.simulation.madgraph_card import MadGraphCard
from colourtag.simulation.programs import MADGRAPH, SimulationError, find

PROCESS_FOLDER, RUN_NAME = "process", "events"
# One core, so that the events do not depend on the machine. The batches of a sample run side by side.
QUIET = [
    "set automatic_html_opening False --no_save",
    "set auto_update 0 --no_save",
    "set notification_center False --no_save",
    "set run_mode 2 --no_save",
    "set nb_core 1 --no_save",
]
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
# With each of these MadGraph goes on, without the line that it did not understand.
PASSED_OVER = re.compile(
    r"invalid set command.*|.*is not a valid (?:argument|answer|option).*|Invalid (?:set command|answer|input).*|"
    r".*can ?not be mapped to.*|Command \".*\" not recognized.*|.*Fail to set.*",
    re.IGNORECASE,
)


class Launch(NamedTuple):
    """What colourtag adds to a card."""

    events: int
    seed: int
    energy_tev: float | None


def launch(card: MadGraphCard, request: Launch, folder: Path, log: Path, keep_weights: bool = False) -> Path:
    """Make events, and return the process folder that MadGraph has left them in.

    Args:
        card: The process, and the changes to its cards.
        request: How many events to make, and how.
        folder: An empty folder to work in.
        log: The file that MadGraph's output is added to.
        keep_weights: Compile the process so that it does not unweight the events of its channels.
    """
    card.files.put_into(folder)
    process_folder = folder / PROCESS_FOLDER
    key = cache.fingerprint(find(MADGRAPH).installation, card.process, card.output_options, keep_weights)
    compiled = cache.entry_path("madgraph", key)
    if compiled.exists():
        compiled.touch()
        shutil.copytree(compiled, process_folder, symlinks=True)
    else:
        _run([*card.process, " ".join([f"output {PROCESS_FOLDER} -nojpeg", *card.output_options])], card, folder, log)
        if not (process_folder / "SubProcesses" / "subproc.mg").exists():
            raise _failure(card, log, "MadGraph could not build the process")
        if keep_weights:
            _switch_off_unweighting(process_folder)
    first_cards = shutil.copytree(process_folder / "Cards", folder / "first_cards")

    _run(_launch_commands(card, request, process_folder), card, folder, log)
    if not (process_folder / "Events" / RUN_NAME / "unweighted_events.lhe.gz").exists():
        raise _failure(card, log, "MadGraph made no events")
    cache.cached("madgraph", key, lambda entry: _copy_compiled_code(process_folder, first_cards, entry))
    return process_folder


def event_file(card: MadGraphCard, process_folder: Path, log: Path) -> Path:
    """The gzipped LHE file of a launch, after MadSpin if the card asks for it."""
    uses_madspin = any(switch.startswith("madspin") and switch != "madspin=off" for switch in card.switches)
    decayed = process_folder / "Events" / f"{RUN_NAME}_decayed_1" / "unweighted_events.lhe.gz"
    if decayed.exists():
        return decayed
    if uses_madspin:
        raise _failure(card, log, "MadSpin made no events")
    return process_folder / "Events" / RUN_NAME / "unweighted_events.lhe.gz"


def _launch_commands(card: MadGraphCard, request: Launch, process_folder: Path) -> list[str]:
    commands = [f"launch {PROCESS_FOLDER} -n {RUN_NAME}", *card.switches, "done"]

    # These come first, so that the card can overrule them.
    commands.append("set use_syst False")
    if request.energy_tev:
        commands += [f"set ebeam{beam} {500 * request.energy_tev}" for beam in (1, 2)]

    # MadGraph looks for some files from its process folder.
    commands += [edit.replace("./named/", f"{process_folder.parent}/named/") for edit in card.edits]
    commands += widths.width_commands(card, process_folder)
    return [*commands, f"set nevents {request.events}", f"set iseed {request.seed}", "set gridpack False", "done"]


def _run(commands: list[str], card: MadGraphCard, folder: Path, log: Path) -> None:
    (folder / "commands.mg5").write_text("\n".join([*QUIET, *commands]) + "\n")
    find(MADGRAPH).run("commands.mg5", folder=folder, log=log)
    output = COLOUR_CODE.sub("", log.read_text(errors="replace"))
    complaint = PASSED_OVER.search(output)
    if complaint:
        raise _blame(card, output[: complaint.start()], f"MadGraph passed over this: {complaint[0].strip():.200}")


def _failure(card: MadGraphCard, log: Path, otherwise: str) -> SimulationError:
    """The error for a run that stopped, with MadGraph's own reason where it gives one."""
    output = COLOUR_CODE.sub("", log.read_text(errors="replace"))
    if "zero cross section" in output or "ZeroResult" in output:
        return SimulationError("the cross section is zero; the cuts may leave no events")
    interruptions = list(re.finditer(r"with error:\n\s*(?!.*with error:)(.+(?:\n\t.+)?)", output))
    if not interruptions:
        return SimulationError(otherwise)
    reason = " ".join(interruptions[0][1].split())
    return _blame(card, output[: interruptions[0].start()], f"{otherwise}: {reason:.300}")


def _blame(card: MadGraphCard, output_so_far: str, cause: str) -> SimulationError:
    """MadGraph repeats each command before it runs it, so the last one that it printed is at fault."""
    for printed in reversed(output_so_far.splitlines()):
        command = re.sub(r"\S*/named/", "./named/", printed.strip())
        if command in card.lines:
            return SimulationError(str(card.lines[command].refusal(cause)))
        if printed.startswith(("set nevents", "output ")):
            break
    return SimulationError(cause)


def _switch_off_unweighting(process_folder: Path) -> None:
    """`trunc_max` is the share of the cross section that may lie in events above the common weight."""
    path = process_folder / "Source" / "run_config.inc"
    text, replaced = re.subn(r"trunc_max\s*=\s*[\d.]+", "trunc_max=1.0", path.read_text())
    if not replaced:
        raise SimulationError("this version of MadGraph has no `trunc_max`; `--cuts paper` does without it")
    path.write_text(text)


def _copy_compiled_code(process_folder: Path, first_cards: Path, entry: Path) -> None:
    """The folder as `output` left it, but compiled. Nothing of this launch may reach the next."""

    def results(folder: str, names: list[str]) -> list[str]:
        if Path(folder).name in ("Events", "HTML", "Cards"):
            return names
        if Path(folder).parent.name == "SubProcesses":
            return [name for name in names if re.fullmatch(r"G[\d.]+\w*|Hel", name)]
        return [name for name in names if name in ("RunWeb", "madevent.tar.gz")]

    shutil.copytree(process_folder, entry, symlinks=True, ignore=results, dirs_exist_ok=True)
    shutil.copytree(first_cards, entry / "Cards", dirs_exist_ok=True)

    # `custom_fcts` edits source files. MadGraph would restore them with their old dates, which `make` would not notice.
    for original in entry.glob("SubProcesses/*.f.orig"):
        shutil.copyfile(original, original.with_suffix(""))
