"""`colourtag report`: which parts a run gets."""

from collections.abc import Sequence
from pathlib import Path

from colourtag.analysis.observables import COLOUR_SENSITIVE
from colourtag.common.files import PathLike
from colourtag.common.typed_files import read_json
from colourtag.processors.storage.ownership import derived_from
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting import distributions, labels, performance, tables
from colourtag.reporting.findings import findings, is_the_papers
from colourtag.reporting.page import Page
from colourtag.reporting.study import BASELINES, SIGNAL, Study
from colourtag.reporting.style import plot_style, save_table

KINEMATICS = ("jet_mass", "jet_softdrop_mass", "mbb", "jet_pt", "n_constituents")
FIGURES_OF_A_FIT = {
    "comparison": "The expected significance with each tagger, and with none.",
    "reach": "The expected significance against the luminosity.",
    "ranking": "The nuisances, by their effect on the signal strength.",
}
STACKS = {"templates": "The templates before the fit, and the data.", "post_fit": "The same after the fit."}


def _selection(page: Page, run: Run) -> None:
    page.section("Selection")
    tagging = "by weights" if run.outline.tags_by_flavour else "perfect"
    expected = f"expected at {run.settings.normalisation.luminosity_fb:g}/fb"
    caption = f"Events left after each step, and {expected}. The efficiency is weighted, and b-tagging is {tagging}."
    page.table("cutflow", tables.cutflow(run), caption)
    caption = f"Events {expected} in each region, at any mass. V+jets includes V+bb, which the fit counts once."
    page.table("regions", tables.regions(run), caption)
    if "preselection" in next(iter(run.cutflow.values()))[run.levels[0]]:
        page.text(
            "The pre-selection drops events that cannot pass, so the jet_pt and jet_rapidity columns count fewer "
            "events than those cuts alone keep. The selected events are the same. Set preselection = false to see all."
        )
    if skims := [name for name, metadata in run.samples.items() if metadata.skim_jet_pt]:
        page.text(
            f"These samples hold only events likely to pass, so their cutflows are not whole: {', '.join(skims)}."
        )
    skipped = "Bad files that were skipped. Yields are normalised to the events read."
    page.table("skipped_files", run.info["skipped_files"], skipped)
    page.table("duplicate_files", run.info["duplicate_files"], "Files that are copies of others, and count once.")


def _distributions(page: Page, run: Run, studies: list[Study]) -> None:
    page.section("Distributions")
    known = {name for study in studies for name in run.columns(study.level)}
    own = list(run.info["observables"])
    for name, columns, caption in (
        (
            "observables",
            COLOUR_SENSITIVE,
            "The colour-sensitive observables. Each curve is normalised to all its jets.",
        ),
        ("kinematics", KINEMATICS, "Masses and kinematics."),
        ("baselines", [name for name in BASELINES if name in known and name not in own], "The usual baselines."),
        ("own_observables", own, "Your own observables."),
        ("scores", sorted(name for name in known if name.startswith("score_")), "Each tagger's score."),
    ):
        if columns:
            page.figure(name, distributions.spectra(studies, columns), caption)
    page.figure("lund_images", distributions.lund_images(studies), "Mean primary Lund images.")


def _performance(page: Page, studies: list[Study]) -> None:
    page.section("Performance")
    page.figure("roc", performance.roc_curves(studies), "ROC curves, drawn where at least ten background jets pass.")
    page.table(
        "performance",
        tables.merits(studies, beside_paper=is_the_papers(page.run)),
        "Figures of merit, with statistical errors. rej50 and JSD are at 50% signal efficiency; a JSD of zero means "
        "that the cut leaves the background's mass as it was, and few jets alone raise it above zero.",
    )
    caption = "The taggers in other simulations. What is kept is at the cut for 50% of the nominal signal."
    page.table("variants", tables.variants(studies), caption)
    if tagged := [study for study in studies if study.taggers]:
        caption = "Efficiency against jet pT, at each tagger's cut for 50% of all signal."
        page.figure("efficiency_pt", performance.efficiency_against_pt(tagged), caption)


def _sculpting(page: Page, studies: list[Study]) -> None:
    page.section("Mass sculpting")
    for study in studies:
        caption = (
            f"The background's mass in three equally filled ranges of D2 and of each score, at {study.level} level."
        )
        page.figure(f"sculpting_{study.level}", distributions.sculpting(study, "mbb"), caption)
    caption = "Rejection against sculpting: the upper left is best."
    page.figure("rejection_sculpting", performance.rejection_against_sculpting(studies), caption)


def _each_process(page: Page, studies: list[Study]) -> None:
    page.section("Each process")
    study = studies[-1]
    if SIGNAL in study.classes and study.taggers and len(study.rivals) > study.comparable:
        page.figure("roc_by_process", performance.roc_by_process(study), "The signal against each other process.")
    page.table("transfer", tables.transfer(studies), "Each other process taken as the signal, against the background.")


def _inside_taggers(page: Page, studies: list[Study]) -> None:
    page.section("Inside the taggers")
    page.table("ranking", tables.ranking(studies), "The inputs of cs_lund, by the loss that their splits remove.")
    columns = list(COLOUR_SENSITIVE)
    if all("lund_cnn" in study.taggers for study in studies):
        columns.append("score_lund_cnn")
    matrices = {
        f"{name}, {study.level}": performance.correlation(group, columns)
        for study in studies
        for name, group in study.shown.items()
        if group.is_enough()
    }
    if matrices:
        names = [labels.column(page.run, column).split(" [")[0] for column in columns]
        caption = "Correlations between the inputs of cs_lund, with the −1 placeholders. Blank is below 5%."
        page.figure("correlations", performance.correlations(matrices, names), caption)
        rows = [
            {"jets": title, "input": column, **dict(zip(columns, row.tolist(), strict=True))}
            for title, matrix in matrices.items()
            for column, row in zip(columns, matrix, strict=True)
        ]
        save_table(page.folder / "correlations.csv", rows)
    for study in studies:
        if carded := [name for name in study.taggers if "score_shapes" in study.card(name)["figures"]]:
            caption = f"Scores of jets that a model was and was not trained on, from the cards, at {study.level} level."
            page.figure(f"train_test_{study.level}", performance.train_against_test(study, carded), caption)


def _fit(page: Page, folder: Path) -> None:
    page.section("Fit")
    results = read_json(folder / "results.json")
    if "scope" not in results:
        page.text(
            "This run's fit was made by an earlier release, which overstated some results. Repeat `colourtag fit`."
        )
        return
    page.text(results["summary"])
    for name, caption in FIGURES_OF_A_FIT.items():
        page.image(folder / f"{name}.png", f"../fit/{name}", caption)
    rows = [{"tagger": name, "expected significance": value} for name, value in results["comparison"].items()]
    page.table("significance", rows, f"A dash marks too few simulated events for a fit. {results['scope']}")
    yields = [{"category": name, **by_process} for name, by_process in results["yields"].items()]
    page.table("yields", yields, "Expected events in the fitted mass range, before the fit.")
    for suffix in [f"_{region.name}" for region in page.run.outline.regions] or [""]:
        for name, caption in STACKS.items():
            if (png := folder / f"{name}{suffix}.png").exists():  # a region may be empty
                page.image(png, f"../fit/{png.stem}", caption)


def report(run: Run | PathLike, *, columns: Sequence[str] = ()) -> Path:
    """Do what `colourtag report` does, and return the path of the page."""
    run = Run(run.path if isinstance(run, Run) else run)
    studies = [study for study in (Study(run, level, columns) for level in run.levels) if study.shown]
    comparable = [study for study in studies if study.comparable]
    with derived_from(run, "report") as folder, plot_style():
        page = Page(run, folder)
        if is_the_papers(run):
            page.section("The paper's findings")
            caption = "What Cavallini et al. (arXiv:2112.09650) report, held against this run."
            page.table("findings", findings(studies), caption)
        _selection(page, run)
        if (run.path / "fit" / "results.json").exists():
            _fit(page, run.path / "fit")
        if comparable:
            _performance(page, comparable)
            _sculpting(page, comparable)
        if studies:
            _each_process(page, studies)
            _distributions(page, run, studies)
            _inside_taggers(page, studies)
        page.write()
    return run.path / "report" / "index.html"
