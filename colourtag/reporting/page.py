"""`colourtag report`: which parts a run gets, and the page that holds them."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from colourtag.common.files import PathLike, whole
from colourtag.common.locks import sole_writer
from colourtag.common.typed_files import read_json
from colourtag.models.recipes import CS
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting import distributions, performance, tables
from colourtag.reporting.findings import findings
from colourtag.reporting.study import Study
from colourtag.reporting.style import LABELS, Rows, plot_style, save_figure, save_table


def _cell(value: Any, error: float | None) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if error and math.isfinite(error):
        digits = min(max(1 - math.floor(math.log10(error)), 0), 4)
        return f"{value:.{digits}f} ± {error:.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else str(value)


class Page:
    """Collects the parts of the page, and saves each as a file of its own too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sections: dict[str, list[dict[str, Any]]] = {}

    def section(self, title: str) -> None:
        self.parts = self.sections[title] = []

    def text(self, text: str) -> None:
        self.parts.append({"text": text})

    def image(self, png: Path, link: str, caption: str) -> None:
        self.parts.append({"png": base64.b64encode(png.read_bytes()).decode(), "link": link, "caption": caption})

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        save_figure(self.folder / name, figure)
        self.image(self.folder / f"{name}.png", name, caption)

    def table(self, name: str, rows: Rows, caption: str) -> None:
        if rows:
            save_table(self.folder / f"{name}.csv", rows)
            header = [key for key in dict.fromkeys(key for row in rows for key in row) if not key.endswith(" error")]
            cells = [[_cell(row.get(key), row.get(f"{key} error")) for key in header] for row in rows]
            self.parts.append({"header": header, "rows": cells, "link": name, "caption": caption})


def _selection(page: Page, run: Run) -> None:
    page.section("Selection")
    caption = (
        "Events left after each step (the paper's Table 1), and expected at "
        f"{run.settings.normalisation.luminosity_fb:g}/fb."
    )
    page.table("cutflow", tables.cutflow(run), caption + " The efficiency is weighted; b-tagging is taken as perfect.")
    if run.settings.selection.preselection:
        page.text(
            "The pre-selection drops events that cannot pass, so the jet_pt and jet_rapidity columns count "
            "fewer events "
            "than the paper's steps. The selected events are the same. Set preselection = false for the paper's steps."
        )
    if skims := [name for name, metadata in run.samples.items() if metadata.skim_jet_pt]:
        page.text(
            "Skims, which hold only events likely to pass, have efficiencies far above the paper's: "
            f"{', '.join(skims)}."
        )
    page.table(
        "skipped_files",
        run.info["skipped_files"],
        "Bad files that were skipped. Yields are normalised to the events read.",
    )
    page.table("duplicate_files", run.info["duplicate_files"], "Files that are copies of others, and count once.")


def _distributions(page: Page, run: Run, studies: list[Study]) -> None:
    page.section("Distributions")
    own = {name: axis[-1].replace("$", r"\$") for name, axis in run.info["observables"].items()}
    scores = list(dict.fromkeys(f"score_{name}" for study in studies for name in study.taggers))
    for name, columns, caption in (
        (
            "observables",
            CS,
            "The eight colour-sensitive observables (Fig. 2). Each curve is normalised to all its jets.",
        ),
        ("kinematics", ("jet_mass", "jet_softdrop_mass", "mbb", "jet_pt", "n_constituents"), "Masses and kinematics."),
        ("own_observables", list(own), "Your own observables."),
        ("scores", scores, "Each tagger's score (Fig. 2)."),
    ):
        if columns:
            page.figure(name, distributions.spectra(studies, columns, LABELS | own), caption)
    page.figure("lund_images", distributions.lund_images(studies), "Mean primary Lund images (Fig. 3).")


def _performance(page: Page, studies: list[Study]) -> None:
    page.section("Performance")
    page.figure(
        "roc", performance.roc_curves(studies), "ROC curves (Fig. 4), drawn where at least ten background jets pass."
    )
    page.table(
        "performance",
        tables.merits(studies),
        "Figures of merit (Table 2), with statistical errors. rej50 and JSD are at 50% signal efficiency; a JSD of "
        "zero means that the cut leaves the background's mass as it was, and few jets alone raise it above zero.",
    )
    if tagged := [study for study in studies if study.taggers]:
        page.figure(
            "efficiency_pt",
            performance.efficiency_against_pt(tagged),
            "Efficiency against jet pT, at each tagger's cut for 50% of all signal.",
        )
    page.section("Mass sculpting")
    for study in studies:
        caption = (
            "The background's mass in three equally filled ranges of D2 and of each score (Fig. 5), at "
            f"{study.level} level."
        )
        page.figure(f"sculpting_{study.level}", distributions.sculpting(study, "mbb"), caption)
    page.figure(
        "rejection_sculpting",
        performance.rejection_against_sculpting(studies),
        "Rejection against sculpting: the upper left is best.",
    )


def _taggers(page: Page, studies: list[Study]) -> None:
    page.section("Inside the taggers")
    page.table(
        "ranking", tables.ranking(studies), "The inputs of cs_lund, by the loss that their splits remove (Table 3)."
    )
    columns = [*CS, *["score_lund_cnn"] * all("lund_cnn" in study.taggers for study in studies)]
    groups = {
        f"{name}, {study.level}": group for study in studies for name, group in study.shown.items() if group.is_enough()
    }
    if matrices := {title: performance.correlation(group, columns) for title, group in groups.items()}:
        caption = (
            "Correlations between the inputs of cs_lund, with the −1 placeholders as the BDT sees them. "
            "Blank is below 5%."
        )
        page.figure("correlations", performance.correlations(matrices, columns), caption)
        rows = [
            {"jets": title, "input": column, **dict(zip(columns, row.tolist(), strict=True))}
            for title, matrix in matrices.items()
            for column, row in zip(columns, matrix, strict=True)
        ]
        save_table(page.folder / "correlations.csv", rows)
    page.table(
        "transfer", tables.transfer(studies), "Transfer: each other sample taken as the signal, against the background."
    )
    for study in studies:
        if carded := [name for name in study.taggers if "score_shapes" in study.card(name)["figures"]]:
            caption = f"Scores of jets that a model was and was not trained on, from the cards, at {study.level} level."
            page.figure(f"train_test_{study.level}", performance.train_against_test(study, carded), caption)


def _fit(page: Page, folder: Path) -> None:
    page.section("Fit")
    results = read_json(folder / "results.json")
    page.text(results["summary"])
    for name, caption in (
        ("templates", "The templates before the fit, the data, and the fitted total."),
        ("ranking", "The nuisances, by their effect on the signal strength."),
        (
            "comparison",
            f"The expected significance with each tagger at {results['settings']['signal_efficiency']:.0%} "
            "signal efficiency, and with none.",
        ),
    ):
        page.image(folder / f"{name}.png", f"../fit/{name}", caption)
    rows = [{"tagger": name, "expected significance": value} for name, value in results["comparison"].items()]
    page.table(
        "significance", rows, "The same in numbers; a dash where too little simulated background is left for a fit."
    )


def report(run: Run | PathLike) -> Path:
    """Do what `colourtag report` does, and return the path of the page."""
    run = Run(run.path if isinstance(run, Run) else run)
    studies = [study for study in (Study(run, level) for level in run.levels) if study.shown]
    with sole_writer(run.path), whole(run.path / "report") as folder, plot_style():
        folder.mkdir()
        page = Page(folder)
        page.section("The paper's findings")
        page.table(
            "findings", findings(studies), "What Cavallini et al. (arXiv:2112.09650) report, held against this run."
        )
        _selection(page, run)
        if studies:
            _distributions(page, run, studies)
            if comparable := [study for study in studies if study.comparable]:
                _performance(page, comparable)
            _taggers(page, studies)
        if (run.path / "fit" / "results.json").exists():
            _fit(page, run.path / "fit")
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        sections = {title: parts for title, parts in page.sections.items() if parts}
        html = templates.get_template("page.html").render(
            name=run.path.resolve().name, info=run.info, sections=sections
        )
        (folder / "index.html").write_text(html, encoding="utf-8")
    return run.path / "report" / "index.html"
