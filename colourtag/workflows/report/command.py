"""`colourtag report`: which parts a run gets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from colourtag.analysis.observables import COLOUR_SENSITIVE
from colourtag.analysis.statistics.study import SIGNAL, Study
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike
from colourtag.plots import distributions, labels, performance, stacks
from colourtag.plots.distributions import Variable
from colourtag.plots.style import plot_style
from colourtag.processors.storage.ownership import derived_from
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit.saving import save_table
from colourtag.workflows.report import cards, tables
from colourtag.workflows.report.findings import findings, is_the_papers
from colourtag.workflows.report.fit_section import add_fit
from colourtag.workflows.report.jets import BASELINES, LevelReader
from colourtag.workflows.report.page import Page
from colourtag.workflows.report.regions import RegionYields

KINEMATICS = ("jet_mass", "jet_softdrop_mass", "mbb", "jet_pt", "n_constituents")


def report(run: Run | PathLike, *, columns: Sequence[str] = ()) -> Path:
    """Write figures and tables, and a page that shows them, to the run's folder `report`.

    Args:
        run: a finished run, or its folder.
        columns: further columns to set beside the taggers.

    Returns:
        The path of the page.
    """
    run = Run(run.path if isinstance(run, Run) else run)
    readers = [LevelReader(run, level, columns) for level in run.levels]
    readers = [reader for reader in readers if reader.study.shown]
    studies = [reader.study for reader in readers]
    comparable = [reader for reader in readers if reader.study.is_comparable]

    with derived_from(run, "report") as folder, plot_style():
        page = Page(run, folder)
        if is_the_papers(run):
            page.section("The paper's findings")
            caption = "What Cavallini et al. (arXiv:2112.09650) report, held against this run."
            page.table("findings", findings(run, studies), caption)
        _add_selection(page)
        if run.outline.regions:
            _add_regions(page)
        if (run.path / "fit" / "results.json").exists():
            add_fit(page, run.path / "fit")
        if comparable:
            _add_performance(page, comparable)
            _add_sculpting(page, [reader.study for reader in comparable])
        if readers:
            _add_each_process(page, studies)
            _add_distributions(page, readers)
            _add_inside_taggers(page, studies)
        page.write()
    return run.path / "report" / "index.html"


def _expected_at(run: Run) -> str:
    return f"expected at {run.settings.normalisation.luminosity_fb:g}/fb"


def _add_selection(page: Page) -> None:
    run = page.run
    page.section("Selection")
    tagging = "by weights" if run.outline.tags_by_flavour else "perfect"
    caption = (
        f"Events left after each step, and {_expected_at(run)}. The efficiency is weighted, and b-tagging is {tagging}."
    )
    page.table("cutflow", tables.cutflow(run), caption)

    first_cutflow = next(iter(run.cutflow.values()))[run.levels[0]]
    if "preselection" in first_cutflow:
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


def _add_regions(page: Page) -> None:
    run = page.run
    page.section("Regions")
    histogrammed = run.columns(run.levels[-1])
    drawn = [name for name in run.outline.event_columns if name in histogrammed]
    try:
        by_level = [RegionYields(run, level, drawn) for level in run.levels]
    except ColourtagError as error:
        page.text(f"The yields of the regions are not known: {error}")
        return

    last = by_level[-1]
    if last.left_out:
        page.text(f"These samples have no cross section, and so no expected events: {', '.join(last.left_out)}.")
    if not last.processes:
        return
    caption = f"Events {_expected_at(run)} in each region, as the fit counts them but at any mass, with MC errors."
    page.table("regions", [row for yields in by_level for row in yields.rows()], caption)

    signals = [name for name, process in last.processes.items() if process.is_signal]
    column_labels = labels.columns(run)
    for name in drawn:
        panels = last.panels(name, histogrammed[name].axis().edges)
        colours = stacks.colours((panel.stack for panel in panels), signals)
        figure = stacks.stacked(panels, column_labels[name], colours, f"{run.levels[-1].capitalize()} level")
        page.figure(f"regions_{name}", figure, f"The events {_expected_at(run)} in each region, in {name}.")


def _add_performance(page: Page, readers: list[LevelReader]) -> None:
    studies = [reader.study for reader in readers]
    page.section("Performance")
    page.figure("roc", performance.roc_curves(studies), "ROC curves, drawn where at least ten background jets pass.")
    page.table(
        "performance",
        tables.merits(studies, beside_paper=is_the_papers(page.run)),
        "Figures of merit, with statistical errors. rej50 and JSD are at 50% signal efficiency; a JSD of zero means "
        "that the cut leaves the background's mass as it was, and few jets alone raise it above zero.",
    )
    caption = "The taggers in other simulations. What is kept is at the cut for 50% of the nominal signal."
    page.table("variants", [row for reader in readers for row in tables.variants(reader)], caption)
    if tagged := [study for study in studies if study.taggers]:
        figure = performance.efficiency_against_pt(tagged, labels.columns(page.run)["jet_pt"])
        page.figure("efficiency_pt", figure, "Efficiency against jet pT, at each tagger's cut for 50% of all signal.")


def _add_sculpting(page: Page, studies: list[Study]) -> None:
    page.section("Mass sculpting")
    for study in studies:
        figure = distributions.sculpting(study, "mbb", labels.columns(page.run))
        caption = (
            f"The background's mass in three equally filled ranges of D2 and of each score, at {study.level} level."
        )
        page.figure(f"sculpting_{study.level}", figure, caption)
    caption = "Rejection against sculpting: the upper left is best."
    page.figure("rejection_sculpting", performance.rejection_against_sculpting(studies), caption)


def _add_each_process(page: Page, studies: list[Study]) -> None:
    page.section("Each process")
    study = studies[-1]
    shown_already = 1 if study.is_comparable else 0  # a single rival is the background of the ROC curves above
    if SIGNAL in study.classes and study.taggers and len(study.rivals) > shown_already:
        page.figure("roc_by_process", performance.roc_by_process(study), "The signal against each other process.")
    page.table("transfer", tables.transfer(studies), "Each other process taken as the signal, against the background.")


def _add_distributions(page: Page, readers: list[LevelReader]) -> None:
    run = page.run
    page.section("Distributions")
    histogrammed = {name: column for reader in readers for name, column in run.columns(reader.level).items()}
    column_labels = labels.columns(run)

    def variable(name: str) -> Variable:
        """Uneven bins were chosen for a reason, so they are kept."""
        edges = histogrammed[name].edges if name in histogrammed else ()
        label = column_labels.get(name, labels.plain(name))
        return Variable(name, label, np.array(edges) if edges else None, per_event=name in run.outline.event_columns)

    of_events = [name for name in run.outline.event_columns if name in histogrammed]
    own = [name for name in run.info["observables"] if name not in of_events]
    figures = {
        "observables": (
            COLOUR_SENSITIVE,
            "The colour-sensitive observables. Each curve is normalised to all its jets.",
        ),
        "kinematics": (KINEMATICS, "Masses and kinematics."),
        "baselines": ([name for name in BASELINES if name in histogrammed and name not in own], "The usual baselines."),
        "own_observables": (own, "Your own observables."),
        "event_observables": (of_events, "The observables of events, in all regions together."),
        "scores": (sorted(name for name in histogrammed if name.startswith("score_")), "Each tagger's score."),
    }
    studies = [reader.study for reader in readers]
    for name, (columns, caption) in figures.items():
        if columns:
            page.figure(name, distributions.spectra(studies, [variable(column) for column in columns]), caption)
    images = [image for reader in readers for image in reader.lund_images()]
    page.figure("lund_images", distributions.lund_images(images), "Mean primary Lund images.")


def _add_inside_taggers(page: Page, studies: list[Study]) -> None:
    page.section("Inside the taggers")
    caption = "The inputs of cs_lund, by the loss that their splits remove."
    page.table("ranking", tables.ranking(page.run, studies), caption)
    _add_correlations(page, studies)
    for study in studies:
        if shapes := cards.training_shapes(page.run, study.level, study.taggers):
            caption = f"Scores of jets that a model was and was not trained on, from the cards, at {study.level} level."
            page.figure(f"train_test_{study.level}", performance.train_against_test(shapes, study.level), caption)


def _add_correlations(page: Page, studies: list[Study]) -> None:
    columns = list(COLOUR_SENSITIVE)
    if all("lund_cnn" in study.taggers for study in studies):
        columns.append("score_lund_cnn")
    matrices = {
        f"{name}, {study.level}": group.correlation(columns)
        for study in studies
        for name, group in study.shown.items()
        if group.is_enough()
    }
    if not matrices:
        return
    column_labels = labels.columns(page.run)
    without_units = [column_labels[column].split(" [")[0] for column in columns]
    caption = "Correlations between the inputs of cs_lund, with the −1 placeholders. Blank is below 5%."
    page.figure("correlations", performance.correlations(matrices, without_units), caption)
    rows = [
        {"jets": title, "input": column, **dict(zip(columns, row.tolist(), strict=True))}
        for title, matrix in matrices.items()
        for column, row in zip(columns, matrix, strict=True)
    ]
    save_table(page.folder / "correlations.csv", rows)
