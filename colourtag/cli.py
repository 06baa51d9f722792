"""The commands. Each is a thin layer over the function of the same name, imported only when it is needed."""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import colourtag
from colourtag import terminal
from colourtag.analysis.errors import ColourtagError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
RunFolder = Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Processes on this machine. [default: all cores]")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="The seed of all random numbers.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"colourtag {colourtag.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tell boosted H→bb jets from g→bb by their colour flow, in Delphes files."""


@app.command()
def demo(output: Output = Path("colourtag-demo")) -> None:
    """Run, fit and report on the bundled events, with the shipped taggers."""
    finished, results, page = colourtag.demo(output)
    terminal.show_run(finished)
    terminal.show_fit(results, output)
    terminal.show_path("Report", page)


@app.command()
def run(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="samples.json files, or ROOT files, globs or URLs.")
    ],
    output: Output,
    level: Annotated[str, Option(metavar="truth|reco|both", help="Generator particles, or the detector's.")] = "both",
    models: Annotated[
        list[str] | None, Option(metavar="DIR|shipped|none", help="Taggers; may be repeated. [default: shipped]")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings that differ from the defaults.")] = None,
    observables: Annotated[Path | None, Option(metavar="FILE.py", help="A file that defines Observables.")] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
    condor: Annotated[Path | None, Option(metavar="FILE.toml", help="Start workers as HTCondor jobs.")] = None,
    limit_files: Annotated[int | None, Option(min=1, metavar="N", help="The first N files of each sample.")] = None,
    limit_events: Annotated[int | None, Option(min=1, metavar="N", help="The first N events of each sample.")] = None,
    skip_bad_files: Annotated[bool, Option("--skip-bad-files", help="Finish without unreadable files.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a different run in the folder.")] = False,
) -> None:
    """Select and tag jets; write tables, histograms and a cutflow. The same command resumes."""
    from colourtag.processors.user_observables import observables_in

    finished = colourtag.run(
        inputs,
        output,
        level=level,
        models=models or "shipped",
        config=config,
        observables=observables_in(observables) if observables else (),
        workers=workers,
        scheduler=scheduler,
        condor=condor,
        limit_files=limit_files,
        limit_events=limit_events,
        skip_bad_files=skip_bad_files,
        overwrite=overwrite,
    )
    terminal.show_run(finished)


@app.command()
def train(
    run_folder: RunFolder,
    output: Output,
    taggers: Annotated[str | None, Option(metavar="NAME,...", help="[default: all that the samples allow]")] = None,
    seed: Seed = 1,
    folds: Annotated[int, Option(min=2, max=10, metavar="K", help="Each tagger is K models; see the docs.")] = 3,
    effort: Annotated[float, Option(min=0.001, metavar="X", help="Multiplies the networks' numbers of epochs.")] = 1.0,
    workers: Workers = None,
) -> None:
    """Train taggers on a run's jet tables, and export them to ONNX. The same command resumes."""
    names = None if taggers is None else [name.strip() for name in taggers.split(",") if name.strip()]
    figures = colourtag.train(run_folder, output, taggers=names, seed=seed, folds=folds, effort=effort, workers=workers)
    terminal.show_training(figures, output)


@app.command()
def report(run_folder: RunFolder) -> None:
    """Write the paper's figures and tables, and more, to RUN_DIR/report."""
    terminal.show_path("Report", colourtag.report(run_folder))


@app.command()
def fit(
    run_folder: RunFolder,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings that differ from the run's.")] = None,
    level: Annotated[str | None, Option(metavar="truth|reco", help="[default: reco]")] = None,
    mass: Annotated[str | None, Option(metavar="jet_softdrop_mass|jet_mass|mbb", help="[default: the first]")] = None,
    tagger: Annotated[str | None, Option(metavar="NAME|none", help="[default: mass_blind]")] = None,
    signal_efficiency: Annotated[float | None, Option(metavar="X", help="Of the tagger's cut. [default: 0.5]")] = None,
    cut: Annotated[float | None, Option(metavar="SCORE", help="Cut at this score instead.")] = None,
    bins: Annotated[int | None, Option(metavar="N", help="Mass bins, before merging. [default: 15]")] = None,
    mass_range: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="[default: 50 200]")] = None,
    luminosity: Annotated[float | None, Option(metavar="FB", help="In 1/fb. [default: 139]")] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE.root", help="Histograms `pass` and `fail`. [default: Asimov]")
    ] = None,
    inject: Annotated[float, Option(min=0, metavar="MU", help="The signal strength in the Asimov data.")] = 1.0,
) -> None:
    """Fit the signal strength; write a pyhf workspace, a cabinetry configuration and a datacard to RUN_DIR/fit."""
    choices = {"level": level, "mass": mass, "tagger": tagger, "signal_efficiency": signal_efficiency, "cut": cut}
    given = {
        name: value for name, value in (choices | {"bins": bins, "mass_range": mass_range}).items() if value is not None
    }
    results = colourtag.fit(run_folder, config=config, luminosity=luminosity, data=data, inject=inject, **given)
    terminal.show_fit(results, run_folder)


@app.command()
def generate(
    process: Annotated[str, Argument(metavar="zh|zbb|zz|singlet")],
    output: Output,
    events: Annotated[int, Option("--events", "-n", min=1, metavar="N", help="Events to make (for each mass).")],
    mass: Annotated[str, Option(metavar="GEV,...", help="The singlet's mass, or masses.")] = "",
    cuts: Annotated[str, Option(metavar="efficient|paper", help="The generator cuts.")] = "efficient",
    shower: Annotated[str, Option(metavar="pythia|vincia", help="The parton shower.")] = "pythia",
    card: Annotated[Path | None, Option(metavar="FILE.tcl", help="The Delphes card. [default: ATLAS]")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="The sample's name. [default: the process]")] = None,
    seed: Seed = 1,
    events_per_job: Annotated[int, Option(min=1, metavar="N", help="Events in each file.")] = 2500,
    workers: Workers = None,
) -> None:
    """Simulate a sample with MadGraph, Pythia 8 and Delphes. The same command resumes."""
    try:
        masses = [float(text) for text in mass.split(",") if text.strip()]
    except ValueError:
        raise ColourtagError(f"--mass takes numbers with commas between them, not '{mass}'") from None
    choices = {"cuts": cuts, "shower": shower, "card": card, "name": name, "seed": seed, "workers": workers}
    samples = colourtag.generate(process, output, events, masses=masses, events_per_job=events_per_job, **choices)  # type: ignore[arg-type]
    terminal.show_path("Samples", samples)


def main() -> None:
    # The matrices here are small, and idle BLAS threads would spin on the other workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would start a thread, and only a process without any can safely fork its workers.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    # The libraries' million objects make a full garbage collection cost as much as a thousand events.
    gc.set_threshold(200_000, 10, 100)
    atexit.register(gc.freeze)  # or the interpreter would make several more as it ends
    for name in (signal.SIGTERM, signal.SIGHUP):  # clean up as after Ctrl-C, unless nohup says to carry on
        if signal.getsignal(name) == signal.SIG_DFL:
            signal.signal(name, signal.default_int_handler)
    try:
        app(prog_name="colourtag")
    except ColourtagError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror or error}" if error.filename else f"error: {error}")
