"""The paper's findings, each held against this run."""

from collections.abc import Iterator

import numpy as np

from colourtag.processors.configuration import load_settings
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting import tables
from colourtag.reporting.study import Study

PAPER_EFFICIENCY = {"signal": (50 / 300, "about 50k of 300k"), "background": (50 / 4000, "about 50k of 4M")}
# What the paper's words are taken to mean.
NEARLY_AS_GOOD, NO_DIFFERENT, MUCH_LESS, ABOUT = 0.02, 0.01, 1 / 3, 0.35
SELECTION = ("jet.", "subjets.", "labelling.", "leptons.remove", "selection.min_missing_et", "selection.lepton_veto")

Finding = tuple[str, str, str]  # the paper's, this run's, and the verdict


def is_the_papers(run: Run) -> bool:
    """Its selection, and no process that is known to be another."""
    same_selection = run.settings.flat(*SELECTION) == load_settings("paper").flat(*SELECTION)
    processes = {run.samples[name].process for name in run.with_role("signal", "background")}
    return same_selection and processes <= {None, "ZH", "Zbb"}


def _verdict(holds: bool) -> str:
    return "agrees" if holds else "differs"


def _selection(study: Study) -> Iterator[Finding]:
    run = study.run
    for role, (paper, words) in PAPER_EFFICIENCY.items():
        for sample in run.with_role(role):
            share = tables.efficiency(run.cutflow[sample][study.level]).value
            if run.samples[sample].skim_jet_pt:
                verdict = "not comparable: a skim"
            else:
                verdict = "agrees" if abs(share / paper - 1) < ABOUT else "differs; generator cuts change it"
            yield f"Of the {role}, {words} events are selected ({paper:.1%})", f"{sample}: {share:.1%}", verdict


def _taggers(study: Study) -> Iterator[Finding]:
    areas = {tagger: merits["auc"] for tagger, merits in study.merits.items()}
    for (tagger, level), paper in tables.PAPER_AUC.items():
        if level == study.level and tagger in areas:
            value, error = areas[tagger]
            # The paper gives no error; on 50k jets of each class it cannot be below this.
            differs = abs(value - paper) > 2 * np.hypot(error, 0.001)
            verdict = f"differs: {'higher' if value > paper else 'lower'}" if differs else "agrees"
            yield f"The AUC of {tagger} is {paper}", f"{value:.3f} ± {error:.3f}", verdict
    claims = {
        "lund_cnn": ("beats cs", lambda gain: gain > 0),
        "d2_ring": ("is nearly as good as cs", lambda gain: gain > -NEARLY_AS_GOOD),
        "cs_network": ("is no different from cs", lambda gain: abs(gain) < NO_DIFFERENT),
        "cs_no_theta": ("is comparable to cs", lambda gain: abs(gain) < NO_DIFFERENT),
    }
    for tagger, (claim, holds) in claims.items():
        if {tagger, "cs"} <= areas.keys():
            own, cs = areas[tagger].value, areas["cs"].value
            yield f"{tagger} {claim}", f"AUC {own:.3f} against {cs:.3f}", _verdict(holds(own - cs))
    if order := list(tables.importance(study)):
        as_in_paper = order[:3] == ["score_lund_cnn", "d2", "colour_ring"]
        yield (
            "In cs_lund the CNN matters most, then D2, the colour ring, and the pulls",
            ", ".join(order[:4]) + ", …",
            _verdict(as_in_paper),
        )
    if {"lund_cnn", "cs_no_d2"} <= areas.keys():
        d2 = study.sculpting_by_d2["jsd_mbb"].value
        cnn, without = (study.merits[name]["jsd_mbb"].value for name in ("lund_cnn", "cs_no_d2"))
        found = f"JSD in mbb: D2 {d2:.3f}, lund_cnn {cnn:.3f}, cs_no_d2 {without:.3f}"
        yield (
            "D2 and the CNN sculpt the background's mass; cs_no_d2 much less",
            found,
            _verdict(without < MUCH_LESS * min(d2, cnn)),
        )


def findings(studies: list[Study]) -> tables.Rows:
    return [
        {"the paper": paper, "level": study.level, "this run": found, "verdict": verdict}
        for study in studies
        for paper, found, verdict in (*_selection(study), *_taggers(study))
    ]
