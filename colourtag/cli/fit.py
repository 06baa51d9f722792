"""`colourtag fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, echo

import colourtag
from colourtag.cli import terminal
from colourtag.cli.options import RunFolder
from colourtag.common.errors import ColourtagError

if TYPE_CHECKING:
    from colourtag.analysis.statistics.results import FitResults
    from colourtag.analysis.statistics.scan import Scan
    from colourtag.analysis.statistics.validation import Check


def fit(
    run_folder: RunFolder,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings that differ from the run's.")] = None,
    level: Annotated[str | None, Option(metavar="truth|reco", help="[default: reco]")] = None,
    mass: Annotated[
        str | None, Option(metavar="COLUMN", help="Any jet or event column. [default: jet_softdrop_mass]")
    ] = None,
    tagger: Annotated[str | None, Option(metavar="NAME|none", help="Or a column. [default: the run's]")] = None,
    signal_efficiency: Annotated[
        list[float] | None, Option(metavar="X", help="Of the tagger's cut; may be repeated.")
    ] = None,
    cut: Annotated[list[float] | None, Option(metavar="SCORE", help="Cut here instead; may be repeated.")] = None,
    bins: Annotated[
        str | None, Option(metavar="N|EDGE,EDGE,...", help="Before merging. [default: 15 for a jet's mass]")
    ] = None,
    mass_range: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="[default: 50 200 for a jet's mass]")
    ] = None,
    signal_mass: Annotated[
        float | None, Option(metavar="GEV", help="In a scan, that of the main fit. [default: the lowest]")
    ] = None,
    luminosity: Annotated[float | None, Option(metavar="FB", help="In 1/fb. [default: 139]")] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE.root", help="A histogram for each category. [default: Asimov]")
    ] = None,
    inject: Annotated[float | None, Option(metavar="MU", help="The signal in the Asimov data. [default: 1]")] = None,
    unblind: Annotated[bool, Option("--unblind", help="Use the run's data in the signal regions too.")] = False,
    validate: Annotated[bool, Option("--validate", help="Also run the checks of the fit.")] = False,
) -> None:
    """Fit the signal strength; write a pyhf workspace, a cabinetry configuration and a datacard to RUN_DIR/fit."""
    choices: dict[str, Any] = {
        "level": level,
        "mass": mass,
        "tagger": tagger,
        "signal_efficiency": _one_or_several(signal_efficiency),
        "cut": _one_or_several(cut),
        "bins": _one_or_several(bins.split(",") if bins else None),
        "mass_range": mass_range,
        "signal_mass": signal_mass,
    }
    given = {name: value for name, value in choices.items() if value is not None}
    results = colourtag.fit(
        run_folder,
        config=config,
        luminosity=luminosity,
        data=data,
        inject=inject,
        unblind=unblind,
        validate=validate,
        **given,
    )
    show_fit(results, run_folder)


def _one_or_several(values: list[float] | list[str] | None) -> object:
    if not values:
        return None
    return values[0] if len(values) == 1 else values


def show_fit(results: "FitResults", folder: Path) -> None:
    """Print a fit's results, and fail if the model does not describe the data or a check did not pass."""
    errors = results["comparison_mc_errors"]
    rows = [
        [name, "no fit" if value is None else f"{value:.2f} ± {errors[name]:.2f}"]
        for name, value in results["comparison"].items()
    ]
    terminal.show_table("Expected significance", ["tagger", "σ ± MC error"], rows)
    if results["scan"]:
        _show_scan(results["scan"])
    echo(results["summary"])
    checks = results["validation"] or []
    _show_checks(checks)
    terminal.show_path("Fit", folder / "fit")

    if not results["goodness_of_fit"]["describes_data"]:
        raise ColourtagError(f"{results['data']}: the model does not describe these data; see the plots of the fit")
    if failed := [check["name"] for check in checks if not check["passes"]]:
        raise ColourtagError(f"{folder / 'fit' / 'validation.json'}: these checks fail: {', '.join(failed)}")


def _show_scan(scan: "Scan") -> None:
    header = ["mass [GeV]", "−2σ", "−1σ", "expected", "+1σ", "+2σ", "observed", "local p"]
    rows = []
    for point in scan["points"]:
        numbers = [*point["expected_limits_pb"], point["observed_limit_pb"], point["local_p_value"]]
        rows.append([f"{point['mass_gev']:g}", *("–" if number is None else f"{number:.3g}" for number in numbers)])
    terminal.show_table("95% CL limits on σ × BR [pb]", header, rows)


def _show_checks(checks: "list[Check]") -> None:
    for check in checks:
        verdict = "pass" if check["passes"] else "FAIL"
        figure = "" if check["figure"] is None else f" {check['figure']:.3f} (at most {check['limit']:g});"
        echo(f"{verdict}  {check['name']}:{figure} {check['detail']}")
