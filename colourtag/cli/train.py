"""`colourtag train`."""

from typing import Annotated

from typer import Option

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import Output, RunFolder, Seed, Workers, listed


def train(
    run_folder: RunFolder,
    output: Output,
    taggers: Annotated[str | None, Option(metavar="NAME,...", help="[default: all that the samples allow]")] = None,
    columns: Annotated[str | None, Option(metavar="COLUMN,...", help="Train a BDT of your own on these.")] = None,
    name: Annotated[str, Option(metavar="TEXT", help="That BDT's name.")] = "custom",
    seed: Seed = 1,
    folds: Annotated[int, Option(min=2, max=10, metavar="K", help="Each tagger is K models; see the docs.")] = 3,
    effort: Annotated[float, Option(min=0.001, metavar="X", help="Multiplies the networks' numbers of epochs.")] = 1.0,
    workers: Workers = None,
) -> None:
    """Train taggers on a run's jet tables, and export them to ONNX. The same command resumes."""
    figures = colourtag.train(
        run_folder,
        output,
        taggers=listed(taggers),
        columns=listed(columns),
        name=name,
        seed=seed,
        folds=folds,
        effort=effort,
        workers=workers,
    )
    terminal.show_training(figures, output)
