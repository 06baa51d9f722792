"""`colourtag run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import Condor, Output, Overwrite, Scheduler, Workers


def run(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="samples.json files, or ROOT files, globs or URLs.")
    ],
    output: Output,
    level: Annotated[str, Option(metavar="truth|reco|both", help="Generator particles, or the detector's.")] = "both",
    models: Annotated[
        list[str] | None, Option(metavar="DIR|shipped|none", help="Taggers; may be repeated. [default: shipped]")
    ] = None,
    config: Annotated[
        str | None, Option(metavar="paper|vh|FILE.py|FILE.toml", help="The analysis, or your settings.")
    ] = None,
    observables: Annotated[Path | None, Option(metavar="FILE.py", help="A file that defines Observables.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    condor: Condor = None,
    limit_files: Annotated[int | None, Option(min=1, metavar="N", help="The first N files of each sample.")] = None,
    limit_events: Annotated[int | None, Option(min=1, metavar="N", help="The first N events of each sample.")] = None,
    skip_bad_files: Annotated[bool, Option("--skip-bad-files", help="Finish without unreadable files.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Select and tag jets; write tables, histograms and a cutflow. The same command resumes."""
    finished = colourtag.run(
        inputs,
        output,
        level=level,
        models=models or "shipped",
        config=config,
        observables=observables or (),
        workers=workers,
        scheduler=scheduler,
        condor=condor,
        limit_files=limit_files,
        limit_events=limit_events,
        skip_bad_files=skip_bad_files,
        overwrite=overwrite,
    )
    terminal.show_run(finished)
