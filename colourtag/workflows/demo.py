"""`colourtag demo`."""

from pathlib import Path

from colourtag.analysis.statistics.results import FitResults
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike
from colourtag.common.validation import suggestion
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit import fit
from colourtag.workflows.report import report
from colourtag.workflows.run import run

EVENTS = Path(__file__).parent.parent / "demo_events"
# For each analysis its events, and the levels that they serve.
DEMOS = {"default": (EVENTS, "both"), "paper": (EVENTS, "both"), "vh": (EVENTS / "vh", "reco")}


def demo(
    output: PathLike = "colourtag-demo", *, analysis: str = "default", overwrite: bool = False
) -> tuple[Run, FitResults, Path]:
    """Run, fit and report on the bundled events. Returns what each of the three returns."""
    if analysis not in DEMOS:
        raise ColourtagError(f"there is no demo '{analysis}'; {suggestion(analysis, DEMOS)}")
    folder, level = DEMOS[analysis]
    finished = run(folder / "samples.json", output, config=analysis, level=level, workers=1, overwrite=overwrite)
    return finished, fit(finished), report(finished)
