"""The report's section on a run's fit."""

from pathlib import Path

from colourtag.analysis.statistics.results import FitResults
from colourtag.common.typed_files import read_json
from colourtag.workflows.report.page import Page

FIGURES = {
    "scan": "The limit on σ × BR at each mass of the signal.",
    "comparison": "The expected significance with each tagger, and with none. The bars show MC errors.",
    "reach": "The expected significance against the luminosity, with the same simulated events.",
    "ranking": "The nuisances, by their effect on the signal strength.",
}
STACKS = {"templates": "The templates before the fit, and the data.", "post_fit": "The same after the fit."}


def add_fit(page: Page, folder: Path) -> None:
    """Add the results and the figures that `colourtag fit` wrote to a folder."""
    page.section("Fit")
    results: FitResults = read_json(folder / "results.json")
    if "expected_significance_mc_error" not in results:
        page.text(
            "This run's fit was made by an earlier release, which overstated its results. Repeat `colourtag fit`."
        )
        return
    page.text(results["summary"])
    for name, caption in FIGURES.items():
        _add_figure(page, folder, name, caption)

    errors = results["comparison_mc_errors"]
    significances = [
        {"tagger": name, "expected significance": value, "expected significance error": errors[name]}
        for name, value in results["comparison"].items()
    ]
    caption = f"With MC errors. A dash marks a tagger that allows no sound fit. {results['scope']}"
    page.table("significance", significances, caption)
    checks = [{**check, "passes": "yes" if check["passes"] else "NO"} for check in results["validation"] or ()]
    page.table("validation", checks, "The checks of the fit. One passes if its figure is at most its limit.")
    yields = [{"category": name, **by_process} for name, by_process in results["yields"].items()]
    page.table("yields", yields, "Expected events in the fitted range, before the fit.")

    suffixes = [f"_{region.name}" for region in page.run.outline.regions] or [""]
    for suffix in suffixes:
        for name, caption in STACKS.items():
            _add_figure(page, folder, name + suffix, caption)


def _add_figure(page: Page, folder: Path, name: str, caption: str) -> None:
    """If the fit has it: a region may be empty, and only some fits scan a mass."""
    png = folder / f"{name}.png"
    if png.exists():
        page.image(png, f"../fit/{name}", caption)
