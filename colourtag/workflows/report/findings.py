"""The paper's findings, each held against this run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.study import Study
from colourtag.processors.configuration import load_settings
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit.saving import Row
from colourtag.workflows.report import cards, tables

PAPER_EFFICIENCY = {"signal": (50 / 300, "about 50k of 300k"), "background": (50 / 4000, "about 50k of 4M")}
PAPER_AUC_ERROR = 0.001  # the paper gives none; on 50k jets of each class it cannot be below this
SELECTION = ("jet.", "subjets.", "labelling.", "leptons.remove", "selection.min_missing_et", "selection.lepton_veto")

# What the paper's words are taken to mean.
NEARLY_AS_GOOD = 0.02
NO_DIFFERENT = 0.01
MUCH_LESS = 1 / 3
ABOUT = 0.35
# What the paper says of a tagger against `cs`, and the range of the difference in AUC that agrees with it.
CLAIMS = {
    "lund_cnn": ("beats cs", 0, 1),
    "d2_ring": ("is nearly as good as cs", -NEARLY_AS_GOOD, 1),
    "cs_network": ("is no different from cs", -NO_DIFFERENT, NO_DIFFERENT),
    "cs_no_theta": ("is comparable to cs", -NO_DIFFERENT, NO_DIFFERENT),
}


class Finding(NamedTuple):
    paper: str
    this_run: str
    verdict: str


def is_the_papers(run: Run) -> bool:
    """Whether the run has the paper's selection, and no process that is known to be another than the paper's."""
    has_same_selection = run.settings.flat(*SELECTION) == load_settings("paper").flat(*SELECTION)
    processes = {run.samples[name].process for name in run.with_role("signal", "background")}
    return has_same_selection and processes <= {None, "ZH", "Zbb"}


def findings(run: Run, studies: Sequence[Study]) -> list[Row]:
    """A row for each finding that the run can test, at each level."""
    return [
        {"the paper": finding.paper, "level": study.level, "this run": finding.this_run, "verdict": finding.verdict}
        for study in studies
        for finding in (*_selection(run, study), *_areas(study), *_importance(run, study), *_sculpting(study))
    ]


def _verdict(holds: bool) -> str:
    return "agrees" if holds else "differs"


def _selection(run: Run, study: Study) -> Iterator[Finding]:
    for role, (paper, words) in PAPER_EFFICIENCY.items():
        for sample in run.with_role(role):
            share = tables.efficiency(run.cutflow[sample][study.level]).value
            if run.samples[sample].skim_jet_pt:
                verdict = "not comparable: a skim"
            elif abs(share / paper - 1) < ABOUT:
                verdict = "agrees"
            else:
                verdict = "differs; generator cuts change it"
            claim = f"Of the {role}, {words} events are selected ({paper:.1%})"
            yield Finding(claim, f"{sample}: {share:.1%}", verdict)


def _areas(study: Study) -> Iterator[Finding]:
    areas = {tagger: merits["auc"] for tagger, merits in study.merits.items()}
    for (tagger, level), paper in tables.PAPER_AUC.items():
        if level != study.level or tagger not in areas:
            continue
        value, error = areas[tagger]
        if abs(value - paper) <= 2 * np.hypot(error, PAPER_AUC_ERROR):
            verdict = "agrees"
        else:
            verdict = "differs: higher" if value > paper else "differs: lower"
        yield Finding(f"The AUC of {tagger} is {paper}", f"{value:.3f} ± {error:.3f}", verdict)

    for tagger, (claim, least_gain, most_gain) in CLAIMS.items():
        if {tagger, "cs"} <= areas.keys():
            own = areas[tagger].value
            of_cs = areas["cs"].value
            verdict = _verdict(least_gain < own - of_cs < most_gain)
            yield Finding(f"{tagger} {claim}", f"AUC {own:.3f} against {of_cs:.3f}", verdict)


def _importance(run: Run, study: Study) -> Iterator[Finding]:
    if order := list(cards.importance(run, study.level)):
        yield Finding(
            "In cs_lund the CNN matters most, then D2, the colour ring, and the pulls",
            ", ".join(order[:4]) + ", …",
            _verdict(order[:3] == ["score_lund_cnn", "d2", "colour_ring"]),
        )


def _sculpting(study: Study) -> Iterator[Finding]:
    if {"lund_cnn", "cs_no_d2"} <= study.merits.keys():
        d2 = study.sculpting_by_d2["jsd_mbb"].value
        cnn = study.merits["lund_cnn"]["jsd_mbb"].value
        without_d2 = study.merits["cs_no_d2"]["jsd_mbb"].value
        yield Finding(
            "D2 and the CNN sculpt the background's mass; cs_no_d2 much less",
            f"JSD in mbb: D2 {d2:.3f}, lund_cnn {cnn:.3f}, cs_no_d2 {without_d2:.3f}",
            _verdict(without_d2 < MUCH_LESS * min(d2, cnn)),
        )
