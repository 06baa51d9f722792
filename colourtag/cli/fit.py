"""`colourtag fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import RunFolder
from colourtag.common.errors import ColourtagError


def fit(
    run_folder: RunFolder,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings that differ from the run's.")] = None,
    level: Annotated[str | None, Option(metavar="truth|reco", help="[default: reco]")] = None,
    mass: Annotated[str | None, Option(metavar="jet_softdrop_mass|jet_mass|mbb", help="[default: the first]")] = None,
    tagger: Annotated[str | None, Option(metavar="NAME|none", help="Or a column. [default: the run's]")] = None,
    signal_efficiency: Annotated[
        list[float] | None, Option(metavar="X", help="Of the tagger's cut; may be repeated.")
    ] = None,
    cut: Annotated[list[float] | None, Option(metavar="SCORE", help="Cut here instead; may be repeated.")] = None,
    bins: Annotated[int | None, Option(metavar="N", help="Mass bins, before merging. [default: 15]")] = None,
    mass_range: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="[default: 50 200]")] = None,
    luminosity: Annotated[float | None, Option(metavar="FB", help="In 1/fb. [default: 139]")] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE.root", help="Histograms `pass` and `fail`. [default: Asimov]")
    ] = None,
    inject: Annotated[float | None, Option(metavar="MU", help="The signal in the Asimov data. [default: 1]")] = None,
) -> None:
    """Fit the signal strength; write a pyhf workspace, a cabinetry configuration and a datacard to RUN_DIR/fit."""
    choices: dict[str, Any] = {"level": level, "mass": mass, "tagger": tagger, "bins": bins, "mass_range": mass_range}
    for name, values in (("signal_efficiency", signal_efficiency), ("cut", cut)):
        choices[name] = values[0] if values and len(values) == 1 else values or None
    given = {name: value for name, value in choices.items() if value is not None}
    results = colourtag.fit(run_folder, config=config, luminosity=luminosity, data=data, inject=inject, **given)
    show_fit(results, run_folder)


def show_fit(results: dict[str, Any], folder: Path) -> None:
    rows = ([name, "no fit" if value is None else f"{value:.2f}"] for name, value in results["comparison"].items())
    terminal.show_table("Expected significance", ["tagger", "σ"], rows)
    echo(results["summary"])
    terminal.show_path("Fit", folder / "fit")
    if not results["goodness_of_fit"]["describes_data"]:
        raise ColourtagError(f"{results['data']}: the model does not describe these data; see the plots of the fit")
