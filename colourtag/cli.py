"""The `colourtag` program."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer
from typer import Option

import colourtag
from colourtag.commands import demo, fit, generate, report, run, train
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


for command in (demo.demo, run.run, train.train, report.report, fit.fit, generate.generate):
    app.command()(command)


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
