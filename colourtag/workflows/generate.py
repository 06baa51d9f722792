"""`colourtag generate`: what a list of samples still lacks is made, and samples.json is brought up to date."""

import dataclasses
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.common.locks import sole_writer
from colourtag.common.progress import progress_bar
from colourtag.common.validation import validated
from colourtag.processors.configuration import Config
from colourtag.processors.execution.workers import Workers
from colourtag.processors.inputs.samples import Metadata
from colourtag.simulation import delphes_card, herwig, jobs, listing, sources
from colourtag.simulation.built_in import BUILT_IN
from colourtag.simulation.programs import DELPHES, MADGRAPH, find
from colourtag.simulation.recipe import Choices, Recipe
from colourtag.simulation.sample_folder import SampleFolder
from colourtag.simulation.skimmer import Skimmer

# A job takes two seconds to start, which counts where thinning makes its events cheap. Whole files are large.
EVENTS_PER_JOB, EVENTS_PER_THINNED_SKIM = 2500, 10_000
DEFAULT_SEED = 1


def generate(
    process: PathLike,
    output: PathLike,
    events: int,
    *,
    masses: Sequence[float] = (),
    cuts: str = "efficient",
    energy: float | None = None,
    shower: str = "pythia",
    pythia_card: PathLike | None = None,
    stand_in_pdfs: bool = False,
    pileup: float = 0,
    card: PathLike | None = None,
    skim: bool = False,
    config: Config | Sequence[Config] = None,
    name: str | None = None,
    role: str | None = None,
    seed: int | None = None,
    events_per_job: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    condor: PathLike | None = None,
    progress: bool = True,
) -> Path:
    """Simulate a sample, or add to one, and list it in the folder's samples.json. The same call resumes.

    Args:
        process: A built-in process, or a file of MadGraph's commands, of Pythia's, or of hard events.
        output: The folder to write.
        events: The number of hard events, for each mass.
        masses: Those of a built-in resonance, in GeV. Each makes a sample.
        cuts: "efficient" weights a built-in process so that more events are selected, and "paper" does not.
        energy: Of the collisions, in TeV. By default a card's own, or else 13.
        shower: "pythia", "vincia" or "herwig".
        pythia_card: A file of further commands for Pythia.
        stand_in_pdfs: Give Herwig Pythia's PDF grids.
        pileup: The mean number of other collisions.
        card: The Delphes card. By default Delphes' own for ATLAS.
        skim: Keep only a skim of each file.
        config: The analysis, or analyses, that the skim serves. By default all the built-in ones.
        name: The sample's. By default that of the process or the file.
        role: The sample's, in samples.json.
        seed: By default a card's own, or else 1. Another seed adds its events to the sample.
        events_per_job: The hard events for each file.
        workers: The number of processes on this machine. By default one for each core.
        scheduler: A Dask cluster to use instead: its address, its client, or the cluster itself.
        condor: A file of HTCondor settings, to start the workers as batch jobs instead.
        progress: Show a progress bar.

    Returns:
        The path of samples.json.
    """
    if events < 1:
        raise ColourtagError("-n must be at least 1")
    if config and not skim:
        raise ColourtagError("--config says what a skim is for, so it needs --skim")
    role = validated(Metadata, {"role": role}, "generate").role if role else None
    options = {"cuts": cuts, "energy": energy, "shower": shower, "stand_in_pdfs": stand_in_pdfs, "pileup": pileup}
    shared = validated(Choices, options, "generate")

    sources_by_mass = _sources(os.fspath(process), masses, shared, user_path(pythia_card) if pythia_card else None)
    for source in sources_by_mass.values():
        _check_source(source, shared, events)
    skimmer = Skimmer(config) if skim else None
    detector = _detector(card, shared.pileup, skimmer)

    recipes = []
    for mass, source in sources_by_mass.items():
        recipe = Recipe(shared, source, detector, skimmer)
        recipes.append(_for_one_sample(recipe, name, mass, seed, events_per_job))

    folder = user_path(output).resolve()
    pool = Workers(workers, scheduler, condor, preload=jobs.__name__)
    with closing(pool), sole_writer(folder):
        samples = {recipe.choices.name: SampleFolder(folder, recipe, events) for recipe in recipes}
        _make_what_is_missing(samples, pool, folder, progress)
        for sample in samples.values():
            sample.publish(role)
    return folder / "samples.json"


def _sources(
    process: str, masses: Sequence[float], choices: Choices, pythia_card: Path | None
) -> dict[float | None, sources.Source]:
    """The source of each mass, or the only one."""
    if process in BUILT_IN:
        is_biased = choices.cuts == "efficient"
        wanted: list[float | None] = list(masses) or [None]
        return {mass: sources.built_in_source(process, mass, is_biased, pythia_card) for mass in wanted}
    source = sources.users_source(process, pythia_card)
    if masses:
        raise ColourtagError(f"{process}: only built-in processes take --mass; set the mass in the card")
    return {None: source}


def _check_source(source: sources.Source, choices: Choices, events: int) -> None:
    if source.event_file and source.event_file.events < events:
        raise ColourtagError(
            f"{source.event_file.path}: has only {source.event_file.events} events, and {events} were asked for"
        )
    if source.event_file:
        choices.require_energy(source.event_file.header.energy_tev, source.label)
    if choices.pileup and not choices.energy and source.is_pythia_process and source.pythia_card.sets("Beams:"):
        raise ColourtagError(f"{source.label}: sets its own beams, so --pileup needs their energy as --energy")
    if choices.shower == "herwig":
        is_octet = source.built_in and source.name == "octet"
        if source.is_pythia_process or source.pythia_card.commands or is_octet:
            raise ColourtagError(f"{source.label}: only Pythia can shower this, not Herwig")
        herwig.require_pdfs(choices.stand_in_pdfs)
    find(MADGRAPH if source.madgraph_card else DELPHES)


def _detector(card: PathLike | None, pileup: float, skimmer: Skimmer | None) -> delphes_card.DelphesCard:
    if skimmer and not skimmer.names_own_leaves and not card:
        return delphes_card.skim_card(pileup, skimmer.needs_towers)
    return delphes_card.read_delphes_card(user_path(card) if card else delphes_card.stock_card(), pileup)


def _for_one_sample(
    recipe: Recipe, name: str | None, mass: float | None, seed: int | None, events_per_job: int | None
) -> Recipe:
    """Fill in the choices that differ between the samples of one command, or whose defaults depend on the source."""
    shared, source = recipe.choices, recipe.source
    name = name or source.name + listing.variant_suffix(shared.shower, shared.pileup)
    if mass:
        name += f"_{mass:g}"
    if seed is None:
        seed = source.seed or DEFAULT_SEED
    if events_per_job is None:
        events_per_job = EVENTS_PER_THINNED_SKIM if recipe.thinning and recipe.skimmer else EVENTS_PER_JOB
    own = {"name": name, "mass": mass, "seed": seed, "events_per_job": events_per_job}
    return dataclasses.replace(recipe, choices=validated(Choices, shared.model_dump() | own, "generate"))


def _make_what_is_missing(samples: dict[str, SampleFolder], pool: Workers, folder: Path, progress: bool) -> None:
    """First all hard events, and then all files."""
    batches = {(name, batch.number): batch for name, sample in samples.items() for batch in sample.missing_batches()}
    job_sizes = {(name, job): size for name, sample in samples.items() for job, size in sample.missing_jobs().items()}
    if not job_sizes:
        return
    if len(job_sizes) > 1:
        pool.use_all_cores()

    with pool.executor(jobs.work, jobs.describe, folder) as do, progress_bar(progress) as bar:
        row = bar.add_task("Hard events", total=sum(batch.size for batch in batches.values()), visible=bool(batches))
        for outcome in do(batches.values()):
            samples[outcome.sample].store_batch(outcome)
            bar.advance(row, batches[outcome.sample, outcome.number].size)

        row = bar.add_task("Showering", total=sum(job_sizes.values()))
        for outcome in do(job for sample in samples.values() for job in sample.jobs_to_run()):
            samples[outcome.sample].store_job(outcome)
            bar.advance(row, job_sizes[outcome.sample, outcome.number])
