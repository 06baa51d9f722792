"""`colourtag generate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import Condor, Output, Scheduler, SkimConfigs, Workers
from colourtag.common.errors import ColourtagError


def generate(
    process: Annotated[str, Argument(metavar="PROCESS|FILE", help="zh, zbb, ttbar, …; or a .mg5, .cmnd or .lhe file.")],
    output: Output,
    events: Annotated[int, Option("--events", "-n", min=1, metavar="N", help="Events to make (for each mass).")],
    mass: Annotated[str, Option(metavar="GEV,...", help="The mass, or masses, of a built-in resonance.")] = "",
    cuts: Annotated[str, Option(metavar="efficient|paper", help="The generator cuts.")] = "efficient",
    energy: Annotated[
        float | None, Option(metavar="TEV", help="Of the collisions. [default: the card's, or 13]")
    ] = None,
    shower: Annotated[str, Option(metavar="pythia|vincia|herwig", help="The parton shower.")] = "pythia",
    pythia_card: Annotated[Path | None, Option(metavar="FILE.cmnd", help="Further commands for Pythia.")] = None,
    stand_in_pdfs: Annotated[bool, Option("--stand-in-pdfs", help="Give Herwig Pythia's PDF grids.")] = False,
    pileup: Annotated[float, Option(min=0, metavar="N", help="The mean number of other collisions.")] = 0,
    skim: Annotated[bool, Option("--skim", help="Keep only a skim of each file.")] = False,
    config: SkimConfigs = None,
    role: Annotated[str | None, Option(metavar="signal|background|other", help="[default: the process's]")] = None,
    card: Annotated[Path | None, Option(metavar="FILE.tcl", help="The Delphes card. [default: ATLAS]")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="The sample's name. [default: the process]")] = None,
    seed: Annotated[
        int | None,
        Option(min=0, max=2**31 - 1, metavar="N", help="Another one adds events. [default: the card's, or 1]"),
    ] = None,
    events_per_job: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Hard events for each file. [default: 2500, or 10000 for a thinned skim]"),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    condor: Condor = None,
) -> None:
    """Simulate a sample with MadGraph, Pythia 8 or Herwig 7, and Delphes. The same command resumes."""
    try:
        masses = [float(text) for text in mass.split(",") if text.strip()]
    except ValueError:
        raise ColourtagError(f"--mass takes numbers with commas between them, not '{mass}'") from None
    samples = colourtag.generate(
        process,
        output,
        events,
        masses=masses,
        cuts=cuts,
        energy=energy,
        shower=shower,
        pythia_card=pythia_card,
        stand_in_pdfs=stand_in_pdfs,
        pileup=pileup,
        card=card,
        skim=skim,
        config=config,
        name=name,
        role=role,
        seed=seed,
        events_per_job=events_per_job,
        workers=workers,
        scheduler=scheduler,
        condor=condor,
    )
    terminal.show_path("Samples", samples)
