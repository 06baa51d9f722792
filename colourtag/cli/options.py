"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
RunFolder = Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Processes on this machine. [default: all cores]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster.")]
Condor = Annotated[Path | None, Option(metavar="FILE.toml", help="Start workers as HTCondor jobs.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a different run in the folder.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="The seed of all random numbers.")]
SkimConfigs = Annotated[
    list[str] | None,
    Option(
        metavar="default|paper|vh|FILE.py|FILE.toml", help="What the skim serves; may be repeated. [default: all three]"
    ),
]


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
