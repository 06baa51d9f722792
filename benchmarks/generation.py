"""Effective selected jets for each core-hour of `colourtag generate`. See docs/generating.md.

    python benchmarks/generation.py FOLDER zbb ttbar [--events 20000] [--release CHECKOUT] [--unthinned 20000]

The time is the CPU time of the whole command, with all its child processes. Each process is made twice: first with an
empty cache, so that everything is compiled, and then with another seed. --release times another checkout of colourtag
beside it. --unthinned also makes that many events with `--cuts paper`, and compares yields and distributions.
"""

import argparse
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

import colourtag
from colourtag.simulation.built_in import BUILT_IN

COLUMNS = ("jet_softdrop_mass", "jet_pt", "score_best")
BINS = 8


class Jets(NamedTuple):
    """The selected jets of a sample. The weights are in pb."""

    weights: np.ndarray
    tagged_weights: np.ndarray
    columns: dict[str, np.ndarray]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_generate(process: str, events: int, folder: Path, *options: str, **variables: str) -> float:
    """The CPU seconds of one command. They are kept beside the sample, so that the benchmark resumes."""
    record = folder / "cpu_seconds.txt"
    if not record.exists():
        if folder.exists():
            raise SystemExit(f"{folder}: was interrupted, so its time is not known; remove it")
        command = [sys.executable, "-P", "-m", "colourtag", "generate", process, "-o", str(folder), "-n", str(events)]
        before = children_cpu_seconds()
        subprocess.run([*command, "--skim", "--workers", "1", *options], env=os.environ | variables, check=True)
        record.write_text(f"{children_cpu_seconds() - before:.1f}\n")
    return float(record.read_text())


def selected_jets(process: str, folder: Path) -> Jets:
    config = "vh" if BUILT_IN[process].thinning == "vh" else "default"
    options = {"level": "reco", "config": config, "workers": 1, "progress": False, "overwrite": True}
    run = colourtag.run(folder / "samples.json", folder / "run", **options)
    jets = run.jets(process, "reco")
    pb_per_weight = run.samples[process].cross_section_pb / run.info["samples"][process]["sum_weights"]
    weights = pb_per_weight * np.asarray(jets.weight, float)
    tag_weights = np.asarray(jets.tag_weight) if "tag_weight" in jets.fields else 1.0
    return Jets(weights, weights * tag_weights, {column: np.asarray(jets[column]) for column in COLUMNS})


def effective(weights: np.ndarray) -> float:
    return weights.sum() ** 2 / np.sum(weights**2)


def yield_in_fb(weights: np.ndarray) -> str:
    return f"{1000 * weights.sum():.4g} ± {1000 * np.sqrt(np.sum(weights**2)):.2g}"


def speed_row(label: str, seconds: float, jets: Jets) -> str:
    cells = [label, f"{seconds:.0f}", str(len(jets.weights))]
    for weights in (jets.weights, jets.tagged_weights):
        cells += [f"{effective(weights):.0f}", f"{3600 * effective(weights) / seconds:,.0f}", yield_in_fb(weights)]
    return "| " + " | ".join(cells) + " |"


def agreement(thinned: Jets, unthinned: Jets, column: str) -> str:
    """A χ² test of the two samples' cross sections, in bins that the unthinned one fills equally."""
    edges = np.quantile(unthinned.columns[column], np.linspace(0, 1, BINS + 1))[1:-1]
    difference, variance = np.zeros(BINS), np.zeros(BINS)
    for sign, jets in ((1, thinned), (-1, unthinned)):
        bins = np.digitize(jets.columns[column], edges)
        difference += sign * np.bincount(bins, jets.weights, BINS)
        variance += np.bincount(bins, jets.weights**2, BINS)
    statistic = np.sum(difference**2 / variance)
    return f"{column}: χ² = {statistic:.1f} in {BINS} bins, p = {chi2.sf(statistic, BINS):.2f}"


def benchmark(process: str, arguments: argparse.Namespace) -> None:
    folder = arguments.folder.resolve() / process
    cache = {"COLOURTAG_CACHE": str(folder / "cache")}
    cases = {"first": (arguments.events, [], cache), "second": (arguments.events, ["--seed", "2"], cache)}
    if arguments.release:
        cases["release"] = (arguments.events, [], {"PYTHONPATH": str(arguments.release.resolve())})
    if arguments.unthinned:
        cases["unthinned"] = (arguments.unthinned, ["--cuts", "paper"], cache)

    print(f"\n| {process} | CPU s | selected | effective | an hour | fb | effective, tagged | an hour | fb |")
    print("|---" * 9 + "|")
    jets = {}
    for label, (events, options, variables) in cases.items():
        seconds = timed_generate(process, events, folder / label, *options, **variables)
        jets[label] = selected_jets(process, folder / label)
        print(speed_row(label, seconds, jets[label]), flush=True)
    if arguments.unthinned:
        print("\n".join(agreement(jets["second"], jets["unthinned"], column) for column in COLUMNS), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("processes", nargs="+", choices=BUILT_IN, metavar="process")
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--unthinned", type=int)
    arguments = parser.parse_args()
    for process in arguments.processes:
        benchmark(process, arguments)


if __name__ == "__main__":
    main()
