"""One job: some events through the shower and the detector, into one ROOT file."""

import re
from pathlib import Path
from typing import NamedTuple

import uproot

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove
from colourtag.simulation import herwig, lhe, thinning
from colourtag.simulation.programs import DELPHES, card, find
from colourtag.simulation.recipe import Recipe

ATTEMPTS = 4
LEAST_SHOWERED = 0.95  # the shower gives up on a few events, and Delphes reports success however many it wrote
MINIMUM_BIAS_EVENTS = 5000
PB_PER_MB = 1e9


class Job(NamedTuple):
    recipe: Recipe
    number: int
    size: int
    header: str  # this and the events are empty if Pythia makes the hard process
    events: list[str]
    work: Path  # the sample's own folder for hard events and logs

    @property
    def log(self) -> Path:
        return self.work / f"job_{self.number}.log"


def stock_card(name: str = "delphes_card_ATLAS.tcl") -> Path:
    return find(DELPHES).prefix / "cards" / name


def _pythia_commands(process: str, count: int, seed: int, energy_tev: float) -> str:
    fixed = f"Beams:eCM = {1000 * energy_tev}\nMain:numberOfEvents = {count}\n"
    return f"{card('pythia.cmnd')}{process}{fixed}Random:setSeed = on\nRandom:seed = {seed}\n"


def _shower_commands(recipe: Recipe) -> str:
    source = recipe.source
    commands = source.text if source.kind == "pythia" else "Beams:frameType = 4\nBeams:LHEF = events.lhe\n"
    if recipe.shower == "vincia":
        commands += card("vincia.cmnd")
    elif source.built_in and source.built_in.enhance_b_pairs > 1 and recipe.cuts == "efficient":
        commands += card("enhance_b_pairs.cmnd").format(factor=source.built_in.enhance_b_pairs)
    if recipe.thins_in_shower:
        commands += thinning.COMMANDS
    if recipe.is_octet:
        commands += card("octet.cmnd")
    return commands


def make_minimum_bias(recipe: Recipe, work: Path, scratch: Path) -> None:
    """The collisions that Delphes draws pile-up from."""
    log, folder = work / "minimum_bias.log", scratch / f"{recipe.name}_minimum_bias"
    folder.mkdir()
    seed = recipe.seed_for("minimum bias")
    (folder / "job.cmnd").write_text(
        _pythia_commands(card("minimum_bias.cmnd"), MINIMUM_BIAS_EVENTS, seed, recipe.energy)
    )
    steps = {DELPHES: (stock_card("converter_card.tcl"), "job.cmnd", "job.root"), "root2pileup": ("made", "job.root")}
    if not all(find(name).succeeds(*arguments, folder=folder, log=log) for name, arguments in steps.items()):
        raise ColourtagError(f"{log}: no minimum-bias events were made; this log has the reasons")
    (folder / "made").replace(work / "minimum_bias.pileup")
    remove(folder)


def _attempt(job: Job, seed: int, folder: Path) -> bool:
    recipe = job.recipe
    (folder / "job.tcl").write_text(f"{recipe.detector_card}\nset RandomSeed {seed}\n")
    remove(folder / "job.root")
    if recipe.shower == "herwig":
        showered = herwig.shower(folder, job.size, seed, recipe.stand_in_pdfs, job.log)
        program, arguments = "DelphesHepMC2", ("job.tcl", "job.root", "job.hepmc")
    else:
        (folder / "job.cmnd").write_text(_pythia_commands(_shower_commands(recipe), job.size, seed, recipe.energy))
        showered, program, arguments = True, DELPHES, ("job.tcl", "job.cmnd", "job.root")
    if not (showered and find(program).succeeds(*arguments, folder=folder, log=job.log)):
        return False
    took_all = recipe.thins_in_shower and thinning.END_OF_EVENTS in job.log.read_text(errors="replace")
    with uproot.open(folder / "job.root") as file:
        return "Delphes" in file and (took_all or file["Delphes"].num_entries >= LEAST_SHOWERED * job.size)


def simulate(job: Job, card_folder: Path, folder: Path) -> Path:
    """Returns the file, which lies in the new `folder`. A crash is retried with other seeds."""
    folder.mkdir()
    remove(job.log)
    lhe.write(folder / "events.lhe", job.header, map(lhe.as_octet, job.events) if job.recipe.is_octet else job.events)
    (folder / "job.pileup").symlink_to(job.work / "minimum_bias.pileup")
    (folder / thinning.LIBRARY).symlink_to(job.work / thinning.LIBRARY)
    # A card finds the files that it names beside itself.
    for neighbour in card_folder.iterdir():
        if neighbour.name not in ("events.lhe", "pdf") and not neighbour.name.startswith("job."):
            (folder / neighbour.name).symlink_to(neighbour)
    if any(_attempt(job, job.recipe.seed_for("shower", job.number, attempt), folder) for attempt in range(ATTEMPTS)):
        return folder / "job.root"
    raise ColourtagError(f"{job.log}: the simulation failed {ATTEMPTS} times; this log has the reasons")


def pythia_cross_section_pb(log: Path) -> float:
    """From the table that Pythia prints as it ends. Delphes leaves `Event.CrossSection` unset."""
    return PB_PER_MB * float(re.findall(r"\| sum +\|.*\| +(\S+) +\S+ \|", log.read_text(errors="replace"))[-1])
