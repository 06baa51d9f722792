"""`colourtag generate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import colourtag
from colourtag.commands import terminal
from colourtag.commands.options import Output, Seed, Workers
from colourtag.common.errors import ColourtagError


def generate(
    process: Annotated[str, Argument(metavar="zh|zbb|zz|singlet")],
    output: Output,
    events: Annotated[int, Option("--events", "-n", min=1, metavar="N", help="Events to make (for each mass).")],
    mass: Annotated[str, Option(metavar="GEV,...", help="The singlet's mass, or masses.")] = "",
    cuts: Annotated[str, Option(metavar="efficient|paper", help="The generator cuts.")] = "efficient",
    shower: Annotated[str, Option(metavar="pythia|vincia", help="The parton shower.")] = "pythia",
    card: Annotated[Path | None, Option(metavar="FILE.tcl", help="The Delphes card. [default: ATLAS]")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="The sample's name. [default: the process]")] = None,
    seed: Seed = 1,
    events_per_job: Annotated[int, Option(min=1, metavar="N", help="Events in each file.")] = 2500,
    workers: Workers = None,
) -> None:
    """Simulate a sample with MadGraph, Pythia 8 and Delphes. The same command resumes."""
    try:
        masses = [float(text) for text in mass.split(",") if text.strip()]
    except ValueError:
        raise ColourtagError(f"--mass takes numbers with commas between them, not '{mass}'") from None
    choices = {"cuts": cuts, "shower": shower, "card": card, "name": name, "seed": seed, "workers": workers}
    samples = colourtag.generate(process, output, events, masses=masses, events_per_job=events_per_job, **choices)  # type: ignore[arg-type]
    terminal.show_path("Samples", samples)
