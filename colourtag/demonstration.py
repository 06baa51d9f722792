"""`colourtag demo`."""

from pathlib import Path
from typing import Any

from colourtag.common.files import PathLike
from colourtag.fitting.command import fit
from colourtag.processors.runner import run
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting.page import report

SAMPLES = Path(__file__).parent / "demo_events" / "samples.json"


def demo(output: PathLike = "colourtag-demo") -> tuple[Run, dict[str, Any], Path]:
    """Run, fit and report on the bundled events. Returns what each of the three returns."""
    finished = run(SAMPLES, output, workers=1)
    return finished, fit(finished), report(finished)
