"""The two kinds of work that a worker does: a batch of hard events, and a job that showers some of them into a file.

Both get all that they need as an argument, work in a temporary folder, and return their file. So a worker needs no
access to the user's folders.
"""

import gzip
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove
from colourtag.common.validation import Strict
from colourtag.simulation import channels, herwig, lhe, madgraph, pileup, pythia
from colourtag.simulation.delphes_card import PILEUP_FILE
from colourtag.simulation.programs import SimulationError, bundled_card
from colourtag.simulation.recipe import DEFAULT_TEV, Recipe, code_fingerprint

ATTEMPTS = 4
COMPLAINT = re.compile(r"^.*(?:\bError\b|ERROR|[Ee]xception|\*\*\* Break).*", re.MULTILINE)
MOST_FAILED = 0.05  # of a job's events; the shower gives up on a few
HEAVIEST_SHARE = 0.01  # thinning gives no event more than this share of a job's weight


class Batch(NamedTuple):
    """Hard events to be made by MadGraph."""

    recipe: Recipe
    number: int
    size: int


class HardEvents(NamedTuple):
    """A job's share of an LHE file."""

    header: lhe.Header
    events: list[str]
    cross_section_pb: float  # before any merging
    weight_factor: float
    merging_commands: list[str]


class Job(NamedTuple):
    """Events to be put through the shower and the detector."""

    recipe: Recipe
    number: int
    size: int
    hard_events: HardEvents | None  # None where Pythia makes the hard process


class JobSummary(Strict, frozen=True):
    """What the programs really ran."""

    cross_section_pb: float
    energy_tev: float
    pythia_cuts: dict[str, float] = {}


class Outcome(NamedTuple):
    """What a worker returns: a file's content, or else why there is none."""

    sample: str
    number: int  # of the batch or the job
    log: str
    content: bytes = b""
    summary: JobSummary | None = None
    failure: str | None = None


def describe(task: Batch | Job) -> str:
    """Name a batch or a job in a message."""
    kind = "batch" if isinstance(task, Batch) else "job"
    return f"{kind} {task.number} of '{task.recipe.choices.name}'"


def work(task: Batch | Job) -> Outcome:
    """Do a batch or a job. A failure is returned, not raised, so that its log comes back too."""
    if task.recipe.code != code_fingerprint():
        raise ColourtagError("a worker has another version of colourtag's simulation than this machine")
    sample = task.recipe.choices.name
    with tempfile.TemporaryDirectory(prefix="colourtag-") as name:
        folder = Path(name)
        log = folder / "output.log"
        log.touch()
        try:
            if isinstance(task, Batch):
                content, summary = _make_hard_events(task, folder, log), None
            else:
                content, summary = _make_file(task, folder, log)
        except ColourtagError as error:
            return Outcome(sample, task.number, log.read_text(errors="replace"), failure=str(error))
        return Outcome(sample, task.number, log.read_text(errors="replace"), content, summary)


def _make_hard_events(batch: Batch, folder: Path, log: Path) -> bytes:
    """A gzipped LHE file."""
    recipe, card = batch.recipe, batch.recipe.source.madgraph_card
    assert card
    energy_tev = recipe.choices.energy or (DEFAULT_TEV if recipe.source.built_in else None)
    request = madgraph.Launch(batch.size, recipe.hard_seed(batch.number), energy_tev)
    if recipe.is_weighted:
        text = channels.hard_events(card, request, folder, log)
        return gzip.compress(text.encode(), compresslevel=1, mtime=0)

    process_folder = madgraph.launch(card, request, folder, log)
    path = madgraph.event_file(card, process_folder, log)
    made = sum(1 for _ in lhe.read_events(path))
    if made < batch.size:
        raise SimulationError(f"MadGraph made only {made} of {batch.size} events")
    return path.read_bytes()


def _make_file(job: Job, folder: Path, log: Path) -> tuple[bytes, JobSummary]:
    summary = simulate(job, folder, log)
    if not job.recipe.skimmer:
        return (folder / "job.root").read_bytes(), summary
    job.recipe.skimmer.skim(folder / "job.root", folder / "skim.root")
    return (folder / "skim.root").read_bytes(), summary


def simulate(job: Job, folder: Path, log: Path) -> JobSummary:
    """Make job.root in `folder`. A crash is tried again with other seeds, but a card that is refused is not."""
    recipe = job.recipe
    recipe.detector.files.put_into(folder)
    recipe.source.pythia_card.files.put_into(folder)
    energy_tev = recipe.choices.energy or DEFAULT_TEV
    if job.hard_events:
        events = map(lhe.as_octet, job.hard_events.events) if recipe.is_octet else job.hard_events.events
        (folder / "events.lhe").write_text(lhe.file_text(job.hard_events.header, events))
        energy_tev = job.hard_events.header.energy_tev
    if recipe.choices.pileup:
        (folder / PILEUP_FILE).symlink_to(pileup.minimum_bias_file(energy_tev, log))

    attempt_once: Callable[[Job, int, Path, Path], JobSummary | None]
    attempt_once = _with_herwig if recipe.choices.shower == "herwig" else _with_pythia
    for attempt in range(ATTEMPTS):
        seed = recipe.shower_seed(job.number, attempt)
        (folder / "job.tcl").write_text(f"{recipe.detector.text}\nset RandomSeed {seed}\n")
        remove(folder / "job.root")
        summary = attempt_once(job, seed, folder, log)
        if summary:
            return summary
    complaints = COMPLAINT.findall(log.read_text(errors="replace")) or ["it names no cause"]
    raise SimulationError(f"the simulation failed with {ATTEMPTS} different seeds: {complaints[-1].strip():.200}")


def _with_herwig(job: Job, seed: int, folder: Path, log: Path) -> JobSummary | None:
    assert job.hard_events
    written = herwig.simulate(folder, job.size, seed, job.recipe.choices.stand_in_pdfs, log)
    if written < (1 - MOST_FAILED) * job.size:
        return None
    return JobSummary(cross_section_pb=job.hard_events.cross_section_pb, energy_tev=job.hard_events.header.energy_tev)


def _with_pythia(job: Job, seed: int, folder: Path, log: Path) -> JobSummary | None:
    report = pythia.simulate(_pythia_commands(job, seed), job.recipe.source.pythia_card, folder, log)
    if report is None:
        return None
    if not report.is_complete or report.failed_events > max(1, MOST_FAILED * job.size):
        raise SimulationError(f"Pythia gave up on {report.failed_events} events: {pythia.commonest_error(log)}")
    if not job.hard_events:
        energy_tev = report.energy_gev / 1000
        return JobSummary(cross_section_pb=report.cross_section_pb, energy_tev=energy_tev, pythia_cuts=report.cuts)

    # A merged sample's cross section is known only now that the shower has vetoed events.
    surviving_share = report.showered_weight / report.hard_weight if report.is_merged else 1.0
    cross_section_pb = surviving_share * job.hard_events.cross_section_pb
    return JobSummary(cross_section_pb=cross_section_pb, energy_tev=job.hard_events.header.energy_tev)


def _pythia_commands(job: Job, seed: int) -> str:
    """The user's commands come after our defaults, so that they overrule them, and before what a job must decide."""
    recipe = job.recipe
    commands = [bundled_card("pythia.cmnd"), f"Beams:eCM = {1000 * (recipe.choices.energy or DEFAULT_TEV)}"]
    if recipe.choices.shower == "vincia":
        commands.append(bundled_card("vincia.cmnd"))
    if recipe.is_octet:
        commands.append(bundled_card("octet.cmnd"))
    if job.hard_events:
        commands += job.hard_events.merging_commands
    commands += _thinning_commands(job)

    commands += recipe.source.pythia_card.commands

    if job.hard_events:
        commands += ["Beams:frameType = 4", "Beams:LHEF = events.lhe"]
        commands.append(f"Output:weightFactor = {job.hard_events.weight_factor}")
    commands += [f"Main:numberOfEvents = {job.size}", "Random:setSeed = on", f"Random:seed = {seed}"]
    commands.append(f"Output:forSkim = {bool(recipe.skimmer)}")
    commands.append(f"Output:slimRecord = {not recipe.detector.needs_whole_record}")
    return "\n".join(commands) + "\n"


def _thinning_commands(job: Job) -> list[str]:
    thinning, process = job.recipe.thinning, job.recipe.source.built_in
    if not (thinning and process and job.hard_events):
        return []
    weights = np.array([lhe.weight(event) for event in job.hard_events.events])
    settings = thinning.model_dump()
    settings["unit_weight"] = weights.min()
    settings["heaviest_weight"] = HEAVIEST_SHARE * weights.sum()
    settings["flat_up_to"] = process.bias.flat_up_to
    settings["flattening"] = process.bias.flattening

    commands = ["Thinning:on = on", *(f"Thinning:{name} = {float(value)}" for name, value in settings.items())]
    if process.enhance_b_pairs > 1:
        commands.append(bundled_card("enhance_b_pairs.cmnd").format(factor=process.enhance_b_pairs))
    return commands
