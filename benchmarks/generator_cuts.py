"""Measure what each built-in process loses to its generator cut. See docs/generating.md.

    python benchmarks/generator_cuts.py FOLDER [PROCESS ...] [--scale 4]

Each process is simulated as it is, and again with only the events between half its cut and its cut. Together the two
are a sample with a looser cut, and the second one's share of the tagged yield is the loss. The same command resumes.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import colourtag
from colourtag.simulation import lhe
from colourtag.simulation.built_in import BUILT_IN

SELECTIONS = {
    "default": {},
    "vh": {"base": "vh"},
    "search": {
        "jet": {"radius": 0.8, "min_pt": 450, "max_rapidity": 2.4},
        "labelling": {"method": "leading"},
        "b_tagging": {"weights": True},
    },
}
UPPER_CUT = {"misset": "missetmax", "ptllmin": "ptllmax", "ptj": "ptjmax", "leptons_pt": "leptons_ptmax"}


class Study(NamedTuple):
    events: int  # above the cut
    events_below: int
    selections: tuple[str, ...] = ("vh",)
    mass: float | None = None


# singlet_flat and zbb_flat have the events and the cuts of singlet and zbb, and x_hh, tw and ttbar_ll have no cut.
STUDIES = {
    "ttbar": Study(20_000, 40_000),
    "zh": Study(2000, 3000, ("default", "vh")),
    "zbb": Study(4000, 12_000, ("default", "vh")),
    "multijet": Study(20_000, 20_000, ("default",)),
    "zprime": Study(1500, 3000, ("search",), mass=100),
    "wh": Study(2000, 3000),
    "wjet": Study(10_000, 40_000),
    "wbb": Study(3000, 10_000),
    "wz": Study(5000, 8000),
    "zjet": Study(10_000, 40_000),
    "zh_nn": Study(2000, 3000),
    "zz": Study(2000, 3000, ("default", "vh")),
    "zz_nn": Study(2000, 3000),
    "zbb_nn": Study(3000, 10_000),
    "zh_ll": Study(2000, 3000),
    "zz_ll": Study(2000, 3000),
    "zbb_ll": Study(3000, 10_000),
    "zjet_ll": Study(10_000, 40_000),
    "zz_qq": Study(5000, 8000),
    "singlet": Study(2000, 3000, ("default", "vh"), mass=60),
    "octet": Study(2000, 3000, ("default", "vh")),
}


def simulate(name: str, study: Study, scale: float, folder: Path) -> None:
    """Make the samples `above` and `below`. The workers would not see the changed process, so there are none."""
    process = BUILT_IN[name]
    ((cut, value),) = process.cuts.items()
    # Events just below the cut are by far the likeliest to be selected, so the rate keeps falling away from it.
    bias = process.bias.model_copy(update={"least_rate": 0.0, "flat_up_to": 0})
    below = process.model_copy(update={"cuts": {cut: value / 2, UPPER_CUT[cut]: value}, "bias": bias})

    options = {"skim": True, "config": [SELECTIONS[selection] for selection in study.selections]}
    options |= {"masses": [study.mass] if study.mass else [], "workers": 1, "progress": False}
    colourtag.generate(name, folder, round(scale * study.events), name="above", **options)
    BUILT_IN[name] = below
    try:
        colourtag.generate(name, folder, round(scale * study.events_below), name="below", **options)
    finally:
        BUILT_IN[name] = process


def weights_pb(run: colourtag.Run, sample: str, is_tagged: bool) -> np.ndarray:
    """The cross section of each selected jet, with or without its chance of being b-tagged."""
    jets = run.jets(sample, "reco")
    pb_per_weight = run.samples[sample].cross_section_pb / run.info["samples"][sample]["sum_weights"]
    tag_weights = np.asarray(jets.tag_weight) if is_tagged and "tag_weight" in jets.fields else 1.0
    return pb_per_weight * np.asarray(jets.weight, float) * tag_weights


def lightest_event_pb(folder: Path, sample: str) -> float:
    batches = (folder / "work" / sample).glob("hard_*.lhe.gz")
    hard_weights = [lhe.weight(event) for path in batches for event in lhe.read_events(path)]
    return min(hard_weights) / len(hard_weights)


def loss(run: colourtag.Run, folder: Path, is_tagged: bool) -> str:
    """The share below the cut. Its error counts one more typical jet, so that finding none is not taken as exact."""
    above_name, below_name = sorted(run.samples)
    above, below = weights_pb(run, above_name, is_tagged), weights_pb(run, below_name, is_tagged)

    typical_tag_weight = np.sum(above**2 / weights_pb(run, above_name, is_tagged=False)) / above.sum()
    one_jet = typical_tag_weight * lightest_event_pb(folder, below_name)

    total = above.sum() + below.sum()
    share = below.sum() / total
    error = np.sqrt((1 - share) ** 2 * (np.sum(below**2) + one_jet**2) + share**2 * np.sum(above**2)) / total
    return f"{100 * share:.1f} ± {100 * error:.1f}%"


def measure(name: str, selection: str, folder: Path) -> str:
    """A row of the table."""
    options = {"level": "reco", "models": "none", "workers": 1, "progress": False, "overwrite": True}
    run = colourtag.run(folder / "samples.json", folder / selection, config=SELECTIONS[selection], **options)
    jets_below = len(run.jets(max(run.samples), "reco"))
    cells = [name, selection, loss(run, folder, is_tagged=True), loss(run, folder, is_tagged=False), str(jets_below)]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("processes", nargs="*", default=list(STUDIES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of events")
    arguments = parser.parse_args()

    print(
        "| process | selection | of the tagged yield | before b-tagging | jets below the cut |\n|---|---|---|---|---|"
    )
    for name in arguments.processes:
        simulate(name, STUDIES[name], arguments.scale, arguments.folder / name)
        for selection in STUDIES[name].selections:
            print(measure(name, selection, arguments.folder / name), flush=True)


if __name__ == "__main__":
    main()
