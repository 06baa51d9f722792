"""What the commands print."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from colourtag.processors.storage.run_folder import Run


def show_table(title: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, justify="right" if number else "left") for number, name in enumerate(header)]
    table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, width=200).print(table)


def show_path(what: str, path: Path) -> None:
    typer.echo(f"{what}: {path}")


def show_run(run: "Run") -> None:
    flows = {(sample, level): flow for sample, levels in run.cutflow.items() for level, flow in levels.items()}
    rows = ([*place, *(f"{count['raw']:,}" for count in flow.values())] for place, flow in flows.items())
    show_table("Cutflow", ["sample", "level", *next(iter(flows.values()))], rows)
    notes = [f"skipped {file['path']}: {file['cause']}" for file in run.info["skipped_files"]]
    notes += [f"{file['path']} is a copy of {file['copy_of']}, and counts once" for file in run.info["duplicate_files"]]
    for note in notes + run.info["warnings"]:
        typer.echo(f"warning: {note}", err=True)
    timing = run.info["timing"]
    if timing["is_unchanged"]:
        typer.echo("This run was finished already, and nothing was written.")
    elif timing["chunks_reused"]:
        typer.echo(f"{timing['chunks_reused']} of {timing['chunks']} chunks were done before.")
    show_path("Run", run.path)


def show_training(figures: dict[str, dict[str, Any]], folder: Path) -> None:
    rows = (
        [tagger, level, "{:.4f} ± {:.4f}".format(*found["auc"]), "{:.1f} ± {:.1f}".format(*found["rej50"])]
        for level, taggers in figures.items()
        for tagger, found in taggers.items()
    )
    show_table("On events that each model was not trained on", ["tagger", "level", "AUC", "rej50"], rows)
    show_path("Models", folder)
