"""`colourtag demo`."""

from pathlib import Path
from typing import Any

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike
from colourtag.common.validation import suggestion
from colourtag.fitting.command import fit
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting.command import report
from colourtag.running import run

SAMPLES = Path(__file__).parent / "demo_events" / "samples.json"
ANALYSES = ("default", "paper")


def demo(
    output: PathLike = "colourtag-demo", *, analysis: str = "default", overwrite: bool = False
) -> tuple[Run, dict[str, Any], Path]:
    """Run, fit and report on the bundled events. Returns what each of the three returns."""
    if analysis not in ANALYSES:
        raise ColourtagError(f"there is no demo '{analysis}'; {suggestion(analysis, ANALYSES)}")
    finished = run(SAMPLES, output, config=analysis, workers=1, overwrite=overwrite)
    return finished, fit(finished), report(finished)
