"""`colourtag report`."""

import colourtag
from colourtag.commands import terminal
from colourtag.commands.options import RunFolder


def report(run_folder: RunFolder) -> None:
    """Write the paper's figures and tables, and more, to RUN_DIR/report."""
    terminal.show_path("Report", colourtag.report(run_folder))
