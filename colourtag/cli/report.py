"""`colourtag report`."""

from typing import Annotated

from typer import Option

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import RunFolder, listed


def report(
    run_folder: RunFolder,
    columns: Annotated[str, Option(metavar="COLUMN,...", help="Further columns to set beside the taggers.")] = "",
) -> None:
    """Write figures and tables, and a page that shows them, to RUN_DIR/report."""
    terminal.show_path("Report", colourtag.report(run_folder, columns=listed(columns) or ()))
