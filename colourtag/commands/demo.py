"""`colourtag demo`."""

from pathlib import Path

import colourtag
from colourtag.commands import terminal
from colourtag.commands.fit import show_fit
from colourtag.commands.options import Output


def demo(output: Output = Path("colourtag-demo")) -> None:
    """Run, fit and report on the bundled events, with the shipped taggers."""
    finished, results, page = colourtag.demo(output)
    terminal.show_run(finished)
    show_fit(results, output)
    terminal.show_path("Report", page)
