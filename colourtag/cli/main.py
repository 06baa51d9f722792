"""The `colourtag` program."""

import signal
import sys
from typing import Annotated

import typer
from typer import Option

import colourtag
from colourtag.cli import demo, fit, generate, report, run, skim, train
from colourtag.common import internals
from colourtag.common.errors import ColourtagError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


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


for command in (demo.demo, run.run, train.train, report.report, fit.fit, generate.generate, skim.skim):
    app.command()(command)


def main() -> None:
    internals.tune_own_process()
    for name in (signal.SIGTERM, signal.SIGHUP):  # clean up as after Ctrl-C, unless nohup says to carry on
        if signal.getsignal(name) == signal.SIG_DFL:
            signal.signal(name, signal.default_int_handler)
    try:
        app(prog_name="colourtag")
    except ColourtagError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror or error}" if error.filename else f"error: {error}")
