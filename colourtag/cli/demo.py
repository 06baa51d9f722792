"""`colourtag demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import colourtag
from colourtag.cli import terminal
from colourtag.cli.fit import show_fit
from colourtag.cli.options import Output, Overwrite


def demo(
    analysis: Annotated[str, Argument(metavar="[paper|vh]", help="[default: the default analysis]")] = "default",
    output: Output = Path("colourtag-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Run, fit and report on the bundled events, with the shipped taggers."""
    finished, results, page = colourtag.demo(output, analysis=analysis, overwrite=overwrite)
    terminal.show_run(finished)
    show_fit(results, output)
    terminal.show_path("Report", page)
