"""The whole chain for a list of samples: what is still missing is made, and samples.json is brought up to date."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from dask.system import CPU_COUNT

from colourtag.analysis.settings import LEVELS, Settings
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, remove, write_json
from colourtag.common.locks import sole_writer
from colourtag.common.processes import own_processes
from colourtag.common.progress import progress_bar
from colourtag.common.typed_files import read_json, read_text
from colourtag.common.validation import validated
from colourtag.processors.configuration import Config, analyses_to_skim_for
from colourtag.processors.inputs.samples import Metadata
from colourtag.processors.inputs.skims import write_skim
from colourtag.simulation import herwig, jobs, lhe, listing, madgraph, thinning
from colourtag.simulation.processes import Source, source_of
from colourtag.simulation.programs import MADGRAPH, card, find
from colourtag.simulation.recipe import Recipe, thins_in_shower

EVENTS_PER_BATCH = 50_000  # MadGraph falls short of much larger requests
EVENTS_PER_JOB, THINNED_PER_JOB = 2500, 25_000
DEFAULT_TEV = 13.0


def generate(
    process: PathLike,
    output: PathLike,
    events: int,
    *,
    masses: Sequence[float] = (),
    cuts: str = "efficient",
    energy: float | None = None,
    shower: str = "pythia",
    stand_in_pdfs: bool = False,
    pileup: float = 0,
    card: PathLike | None = None,
    skim: bool = False,
    config: Config | Sequence[Config] = None,
    name: str | None = None,
    role: str | None = None,
    seed: int = 1,
    events_per_job: int | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Path:
    """Simulate `events` events of a process (for each mass, of a singlet). Returns the samples file."""
    source = source_of(os.fspath(process))
    _check_request(source, bool(masses), shower, stand_in_pdfs)
    given = validated(Metadata, {"role": role} if role else {}, "generate").model_dump(exclude_unset=True)
    given_events = Path(process).resolve() if source.kind == "lhe" else None
    folder, card_path = Path(output).resolve(), Path(card).resolve() if card else jobs.stock_card()
    choices = {"source": source, "cuts": cuts, "shower": shower, "stand_in_pdfs": stand_in_pdfs, "pileup": pileup}
    if events_per_job is None:
        events_per_job = THINNED_PER_JOB if thins_in_shower(source, cuts, shower) else EVENTS_PER_JOB
    choices |= {"energy": energy or DEFAULT_TEV, "seed": seed, "events_per_job": events_per_job}
    if config and not skim:
        raise ColourtagError("--config says what a skim is for, so it needs --skim")
    targets = analyses_to_skim_for(config) if skim else []
    analyses = [target.settings for target in targets]
    choices["skim"] = [settings.model_dump(mode="json") for settings in analyses]
    choices["detector_card"] = _detector_card(card_path, pileup, skim_for=[] if card else analyses)
    if given_events:
        choices["energy"] = lhe.energy_tev(lhe.header(given_events))
    stem = name or source.name + listing.variant(shower, pileup)
    named: dict[str, float | None] = {f"{stem}_{mass:g}": mass for mass in masses}
    named = named or {stem: None}
    recipes = [validated(Recipe, {"name": name, "mass": mass, **choices}, "generate") for name, mass in named.items()]
    if given_events:
        _check_given_events(given_events, events, energy, recipes[0].energy)

    cores = workers or CPU_COUNT
    write = functools.partial(write_skim, analyses=targets, levels=LEVELS, at_best=not config, rounded=False)
    with sole_writer(folder), progress_bar(progress) as bar, own_processes(cores if skim else 1) as skimmers:

        def keep(made: Path, target: Path) -> object:
            return skimmers.submit(write, str(made), None, target).result() if skim else made.replace(target)

        batches = [_claim(folder, recipe, events) for recipe in recipes]
        scratch = folder / "work" / ".scratch"
        remove(scratch)  # what an interrupted MadGraph leaves cannot be trusted
        scratch.mkdir()
        task = bar.add_task("Simulating", total=events * len(recipes))
        for recipe, sizes in zip(recipes, batches, strict=True):
            maker = SampleMaker(recipe, folder, card_path.parent, cores, given_events, keep)
            files, metadata = maker.make(sizes, lambda count: bar.advance(task, count))
            listing.list_sample(folder, recipe.name, files, metadata | given)
        remove(scratch)
    return folder / "samples.json"


def _check_request(source: Source, has_masses: bool, shower: str, stand_in_pdfs: bool) -> None:
    if (source == Source(kind="built-in", name="singlet")) != has_masses:
        raise ColourtagError("a singlet needs --mass, and no other process takes it")
    if source.kind in ("built-in", "madgraph"):
        find(MADGRAPH)
    if shower == "herwig":
        if source.kind == "pythia" or source == Source(kind="built-in", name="octet"):
            raise ColourtagError(f"{source.name}: only Pythia can shower this, not Herwig")
        herwig.require_pdfs(stand_in_pdfs)


def _check_given_events(path: Path, wanted: int, asked_energy: float | None, energy: float) -> None:
    if asked_energy and not np.isclose(asked_energy, [energy, 1000 * energy]).any():
        raise ColourtagError(f"{path}: its events are at {energy:g} TeV, which --energy cannot change")
    if (found := sum(1 for _ in itertools.islice(lhe.events(path), wanted))) < wanted:
        raise ColourtagError(f"{path}: has only {found} events, and {wanted} were asked for")


def _detector_card(path: Path, pileup: float, skim_for: Sequence[Settings]) -> str:
    text = read_text(path) + "\n"
    if skim_for:
        text += card("for_skims.tcl")
    if any(settings.reco.constituents == "towers" for settings in skim_for):
        text += "lappend TreeWriter::Branch Calorimeter/towers Tower Tower\n"
    if pileup and "module PileUpMerger" not in text:
        text += card("pileup.tcl")
    if pileup:
        text += f"set PileUpMerger::PileUpFile job.pileup\nset PileUpMerger::MeanPileUp {pileup}\n"
    return text


def _claim(folder: Path, recipe: Recipe, events: int) -> list[int]:
    """Record the recipe, refusing to resume files that another one made. Returns the size of each batch."""
    path, wanted = folder / "work" / recipe.name / "recipe.json", recipe.model_dump(mode="json")
    batches: list[int] = []
    if path.exists():
        earlier = read_json(path)
        if changed := [key for key in wanted if earlier.get(key) != wanted[key]]:
            raise ColourtagError(
                f"{folder}: already holds '{recipe.name}', which differs in {', '.join(changed)}. "
                "Choose another folder, or another --name."
            )
        batches = earlier["batches"]
    elif any(folder.glob(f"{recipe.name}_[0-9][0-9][0-9][0-9].root")) or recipe.name in listing.listed(folder):
        raise ColourtagError(f"{folder}: already holds a sample '{recipe.name}' that this command did not make")
    if events < sum(batches):
        raise ColourtagError(f"{folder}: '{recipe.name}' was begun with {sum(batches)} events; ask for at least those")
    while missing := events - sum(batches):
        batches.append(min(missing, EVENTS_PER_BATCH))
    write_json(path, wanted | {"batches": batches})
    return batches


class SampleMaker:
    """Makes the files of one sample that are still missing. `keep` turns a job's file into the sample's."""

    def __init__(
        self,
        recipe: Recipe,
        folder: Path,
        card_folder: Path,
        cores: int,
        given_events: Path | None,
        keep: Callable[[Path, Path], object],
    ) -> None:
        self.recipe, self.folder, self.card_folder, self.cores = recipe, folder, card_folder, cores
        self.work, self.scratch = folder / "work" / recipe.name, folder / "work" / ".scratch"
        self.given_events, self.keep = given_events, keep

    def make(self, batches: list[int], advance: Callable[[int], None]) -> tuple[list[str], dict[str, Any]]:
        """Returns the files' names and the sample's metadata."""
        if self.recipe.pileup and not (self.work / "minimum_bias.pileup").exists():
            jobs.make_minimum_bias(self.recipe, self.work, self.scratch)
        if self.recipe.thins_in_shower:
            thinning.build(self.work)
        files: list[str] = []
        cross_section = 0.0
        for batch, count in enumerate(batches):
            header, hard_events = self._hard_events(batch, sum(batches[:batch]), count)
            todo = list(self._jobs(len(files), count, header, hard_events))
            threads = ThreadPoolExecutor(self.cores)
            try:
                for job, name in zip(todo, threads.map(self._file, todo), strict=True):
                    found = lhe.cross_section_pb(header) if header else jobs.pythia_cross_section_pb(job.log)
                    cross_section += found * job.size / sum(batches)
                    files.append(name)
                    advance(job.size)
            finally:
                threads.shutdown(cancel_futures=True)
        cuts = listing.generator_cuts(self.recipe, lhe.run_card(header))
        return files, listing.metadata(self.recipe, cross_section, cuts)

    def _hard_events(self, batch: int, first: int, count: int) -> tuple[str, list[str]]:
        if self.recipe.source.kind == "pythia":
            return "", []
        if self.given_events:
            chosen = itertools.islice(lhe.events(self.given_events), first, first + count)
            return lhe.header(self.given_events), list(chosen)
        path = self.work / f"hard_{batch}.lhe.gz"
        if not path.exists():
            madgraph.make_hard_events(self.recipe, batch, count, path, self.scratch, self.cores)
        return lhe.header(path), list(lhe.events(path))

    def _jobs(self, first_number: int, count: int, header: str, hard_events: list[str]) -> Iterator[jobs.Job]:
        size = self.recipe.events_per_job
        for number, start in enumerate(range(0, count, size), first_number):
            stop = min(start + size, count)
            yield jobs.Job(self.recipe, number, stop - start, header, hard_events[start:stop], self.work)

    def _file(self, job: jobs.Job) -> str:
        target = self.folder / f"{self.recipe.name}_{job.number:04d}.root"
        if not target.exists():
            made = jobs.simulate(job, self.card_folder, self.scratch / target.stem)
            self.keep(made, target)
            remove(made.parent)
        return target.name
