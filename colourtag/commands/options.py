"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
RunFolder = Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Processes on this machine. [default: all cores]")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="The seed of all random numbers.")]
