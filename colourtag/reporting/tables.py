"""The report's tables, as rows. A key `X error` is shown with `X`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from colourtag.analysis.statistics import metrics
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting.study import BACKGROUND, MASS_WINDOW, Study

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


def merits(studies: Sequence[Study]) -> Rows:
    return [
        {"tagger": tagger, "level": study.level, "paper's AUC": PAPER_AUC.get((tagger, study.level))}
        | {key: value for name, estimate in found.items() for key, value in _estimate(HEADINGS[name], estimate).items()}
        for study in studies
        for tagger, found in study.merits.items()
    ]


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
    """Each other sample as the signal, against the background."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for study in studies:
        if BACKGROUND in study.classes and study.classes[BACKGROUND].is_enough():
            for sample in (name for name, group in study.others.items() if group.is_enough()):
                for tagger in study.taggers:
                    area = metrics.auc(study.others[sample].scored(tagger), study.classes[BACKGROUND].scored(tagger))
                    row = rows.setdefault((sample, tagger), {"sample": sample, "tagger": tagger})
                    row |= _estimate(f"AUC, {study.level}", area)
    return list(rows.values())
