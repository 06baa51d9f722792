"""The report's tables, as rows. A key `X error` is shown with `X`."""

from collections.abc import Sequence

import numpy as np

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Estimate
from colourtag.analysis.statistics.study import BACKGROUND, MASS_WINDOW, SIGNAL, Study
from colourtag.processors.storage.run_folder import Cutflow, Run
from colourtag.workflows.fit.saving import Row
from colourtag.workflows.report import cards
from colourtag.workflows.report.jets import LevelReader

PAPER_AUC = {
    ("cs_lund", "truth"): 0.893,
    ("cs_lund", "reco"): 0.846,
    ("lundnet", "truth"): 0.925,
    ("lundnet", "reco"): 0.894,
}
HEADINGS = {
    "auc": "AUC",
    "rej50": "rej50",
    "jsd_jet_mass": "JSD jet_mass",
    "jsd_mbb": "JSD mbb",
    "auc_in_window": "AUC, {:g} < jet_mass < {:g}".format(*MASS_WINDOW),
}


def _cells(heading: str, estimate: Estimate) -> dict[str, object]:
    return {heading: estimate.value, f"{heading} error": estimate.error}


def efficiency(flow: Cutflow) -> Estimate:
    """The weighted efficiency of a cutflow's whole selection, with its binomial error."""
    everything = flow["all"]
    selected = list(flow.values())[-1]
    if everything["weighted"] <= 0:
        return Estimate(float("nan"), float("nan"))
    share = selected["weighted"] / everything["weighted"]
    of_passing = selected["sum_squared_weights"]
    of_failing = max(everything["sum_squared_weights"] - of_passing, 0)
    variance = (1 - share) ** 2 * of_passing + share**2 * of_failing
    return Estimate(share, float(np.sqrt(variance)) / everything["weighted"])


def cutflow(run: Run) -> list[Row]:
    """A row for each sample and level. A sample with no cross section expects no number of events."""
    rows: list[Row] = []
    for sample, levels in run.cutflow.items():
        metadata = run.samples[sample]
        for level, flow in levels.items():
            share = efficiency(flow)
            row: dict[str, object] = {"sample": sample, "role": metadata.role, "level": level}
            row |= {step: count["raw"] for step, count in flow.items()}
            row |= _cells("efficiency [%]", Estimate(100 * share.value, 100 * share.error))
            expected = run.selected(sample, level)["weighted"] * run.scale(sample)
            rows.append(row | {"expected events": expected if metadata.cross_section_pb else None})
    return rows


def merits(studies: Sequence[Study], beside_paper: bool) -> list[Row]:
    """A row for each discriminant and level."""
    rows: list[Row] = []
    for study in studies:
        baseline = study.merits.get("kinematics")
        for tagger, estimates in study.merits.items():
            row: dict[str, object] = {"tagger": tagger, "level": study.level}
            if beside_paper:
                row["paper's AUC"] = PAPER_AUC.get((tagger, study.level))
            for name, estimate in estimates.items():
                row |= _cells(HEADINGS[name], estimate)
                if name == "rej50" and baseline:
                    row["gain over kinematics"] = estimate.value / baseline["rej50"].value
            rows.append(row)
    return rows


def variants(reader: LevelReader) -> list[Row]:
    """The taggers in each other simulation that has both signal and background."""
    study = reader.study
    signals = reader.run.variants(reader.classes[SIGNAL])
    backgrounds = reader.run.variants(reader.classes[BACKGROUND])
    rows: list[Row] = []
    for variant in sorted(signals.keys() & backgrounds.keys()):
        groups = reader.groups({SIGNAL: signals[variant], BACKGROUND: backgrounds[variant]})
        if len(groups) < 2 or not all(group.is_enough() for group in groups.values()):
            continue
        for tagger in study.taggers:
            signal = study.scored(groups[SIGNAL], tagger)
            background = study.scored(groups[BACKGROUND], tagger)
            nominal_signal, nominal_background = study.pair(tagger)
            cut = metrics.cut_for(nominal_signal, 0.5)

            row: dict[str, object] = {"variant": variant, "tagger": tagger, "level": study.level}
            row |= _cells("AUC", metrics.auc(signal, background))
            row |= _cells("rej50", metrics.working_point(signal, background, {})["rej50"])
            row["signal kept"] = signal.efficiency(cut)
            row["background kept"] = background.efficiency(cut)
            row["nominal background kept"] = nominal_background.efficiency(cut)
            rows.append(row)
    return rows


def ranking(run: Run, studies: Sequence[Study]) -> list[Row]:
    """The inputs of `cs_lund`, by their importance."""
    return [
        {"level": study.level, "rank": rank, "input": name, "share of the gain": share}
        for study in studies
        for rank, (name, share) in enumerate(cards.importance(run, study.level).items(), 1)
    ]


def transfer(studies: Sequence[Study]) -> list[Row]:
    """Each other process as the signal, against the background."""
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for study in studies:
        background = study.classes.get(BACKGROUND)
        if background is None or not background.is_enough():
            continue
        for sample, group in study.others.items():
            if not group.is_enough():
                continue
            for tagger in study.taggers:
                area = metrics.auc(study.scored(group, tagger), study.scored(background, tagger))
                row = rows.setdefault((sample, tagger), {"sample": sample, "tagger": tagger})
                row |= _cells(f"AUC, {study.level}", area)
    return list(rows.values())
