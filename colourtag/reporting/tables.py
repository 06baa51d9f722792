"""The report's tables, as rows. A key `X error` is shown with `X`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from colourtag.analysis.statistics import metrics
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting.study import BACKGROUND, MASS_WINDOW, SIGNAL, Study

Rows = list[dict[str, Any]]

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


def _estimate(heading: str, estimate: metrics.Estimate) -> dict[str, float]:
    return {heading: estimate.value, f"{heading} error": estimate.error}


def efficiency(flow: dict[str, Any]) -> metrics.Estimate:
    """Of the whole selection, weighted."""
    everything, selected = flow["all"], list(flow.values())[-1]
    if everything["weighted"] <= 0:
        return metrics.Estimate(float("nan"), float("nan"))
    share, passing = selected["weighted"] / everything["weighted"], selected["sum_squared_weights"]
    variance = (1 - share) ** 2 * passing + share**2 * max(everything["sum_squared_weights"] - passing, 0)
    return metrics.Estimate(share, float(np.sqrt(variance)) / everything["weighted"])


def cutflow(run: Run) -> Rows:
    rows = []
    for sample, levels in run.cutflow.items():
        for level, flow in levels.items():
            share = efficiency(flow)
            expected = run.selected(sample, level)["weighted"] * run.scale(sample)
            rows.append(
                {"sample": sample, "role": run.samples[sample].role, "level": level}
                | {step: count["raw"] for step, count in flow.items()}
                | _estimate("efficiency [%]", metrics.Estimate(100 * share.value, 100 * share.error))
                | {"expected events": expected if run.samples[sample].cross_section_pb else None}
            )
    return rows


def merits(studies: Sequence[Study], beside_paper: bool) -> Rows:
    rows = []
    for study in studies:
        baseline = study.merits.get("kinematics")
        for tagger, found in study.merits.items():
            row: dict[str, Any] = {"tagger": tagger, "level": study.level}
            if beside_paper:
                row["paper's AUC"] = PAPER_AUC.get((tagger, study.level))
            for name, estimate in found.items():
                row |= _estimate(HEADINGS[name], estimate)
                if name == "rej50" and baseline:
                    row["gain over kinematics"] = estimate.value / baseline["rej50"].value
            rows.append(row)
    return rows


def variants(studies: Sequence[Study]) -> Rows:
    """The taggers in each other simulation that has both signal and background."""
    rows = []
    for study in studies:
        signals, backgrounds = (study.run.variants(study.members[name]) for name in (SIGNAL, BACKGROUND))
        for variant in sorted(signals.keys() & backgrounds.keys()):
            groups = study.groups({SIGNAL: signals[variant], BACKGROUND: backgrounds[variant]})
            if len(groups) < 2 or not all(group.is_enough() for group in groups.values()):
                continue
            for tagger in study.taggers:
                signal, background = (study.scored(group, tagger) for group in groups.values())
                usual_signal, usual_background = study.pair(tagger)
                cut = metrics.cut_for(usual_signal, 0.5)
                rows.append(
                    {"variant": variant, "tagger": tagger, "level": study.level}
                    | _estimate("AUC", metrics.auc(signal, background))
                    | _estimate("rej50", metrics.working_point(signal, background, {})["rej50"])
                    | {"signal kept": signal.efficiency(cut), "background kept": background.efficiency(cut)}
                    | {"nominal background kept": usual_background.efficiency(cut)}
                )
    return rows


def regions(run: Run) -> Rows:
    """The expected events of each process in each region."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for process, samples in run.processes(run.with_role("signal", "background", "other")).items():
        for sample in samples:
            for region, levels in run.region_cutflow.get(sample, {}).items():
                for level, flow in levels.items():
                    row = rows.setdefault((level, region), {"region": region, "level": level})
                    row[process] = row.get(process, 0.0) + flow["region"]["weighted"] * run.scale(sample)
    return [rows[key] for key in sorted(rows)]


def importance(study: Study) -> dict[str, float]:
    """Of the inputs of `cs_lund`, the largest first; empty if the run has no such record."""
    card = study.card("cs_lund") if "cs_lund" in study.taggers else {"training": {}}
    if not (folds := [fold["importance"] for fold in card["training"].get("of_each_fold", [])]):
        return {}
    return dict(
        sorted(zip(card["inputs"]["jets"], np.mean(folds, axis=0).tolist(), strict=True), key=lambda item: -item[1])
    )


def ranking(studies: Sequence[Study]) -> Rows:
    return [
        {"level": study.level, "rank": rank, "input": name, "share of the gain": share}
        for study in studies
        for rank, (name, share) in enumerate(importance(study).items(), 1)
    ]


def transfer(studies: Sequence[Study]) -> Rows:
    """Each other process as the signal, against the background."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for study in studies:
        if BACKGROUND in study.classes and study.classes[BACKGROUND].is_enough():
            for sample in (name for name, group in study.others.items() if group.is_enough()):
                for tagger in study.taggers:
                    area = metrics.auc(
                        study.scored(study.others[sample], tagger), study.scored(study.classes[BACKGROUND], tagger)
                    )
                    row = rows.setdefault((sample, tagger), {"sample": sample, "tagger": tagger})
                    row |= _estimate(f"AUC, {study.level}", area)
    return list(rows.values())
