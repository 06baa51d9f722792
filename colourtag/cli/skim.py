"""`colourtag skim`."""

from typing import Annotated

from typer import Argument, Option

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import Output, SkimConfigs, Workers


def skim(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="samples.json files, or ROOT files, globs or URLs.")
    ],
    output: Output,
    config: SkimConfigs = None,
    level: Annotated[str, Option(metavar="truth|reco|both", help="The levels that it serves.")] = "both",
    rounded: Annotated[bool, Option("--rounded", help="Round momenta to 0.05%, for half the size.")] = False,
    workers: Workers = None,
) -> None:
    """Write small files that give the same jets and yields, and DIR/samples.json. The same command resumes."""
    terminal.show_path(
        "Samples", colourtag.skim(inputs, output, config=config, level=level, rounded=rounded, workers=workers)
    )
