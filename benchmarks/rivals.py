"""colourtag beside the C++ reference, and beside the least that the libraries need."""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import deflate
import fastjet
import numpy as np
import uproot
from timing import TINY, Job, call, cpu_seconds, entries, in_this_process, per_event, show, watched

import colourtag

PARTICLE_LEAVES = [f"Particle.{leaf}" for leaf in ("PID", "Status", "PT", "Eta", "Phi", "Mass")]
FILES = ["background", "signal"]


def decompression(path: Path, leaves: Iterable[str] = PARTICLE_LEAVES) -> float:
    """µs an event for libdeflate on these leaves, and nothing else."""
    with uproot.open(path) as file, path.open("rb") as raw:
        blocks = []
        for branch in (file["Delphes"][leaf] for leaf in leaves):
            for number in range(branch.num_baskets):
                key = branch.basket_key(number)
                raw.seek(key.data_cursor.index + 9)  # past ROOT's header of the block
                blocks.append((raw.read(key.data_compressed_bytes - 9), key.data_uncompressed_bytes))

    def job(_: Path) -> None:
        for block in blocks:
            deflate.zlib_decompress(*block)

    return 1e6 * min(cpu_seconds(job, path) for _ in range(3)) / entries(path)


def against_reference(options: argparse.Namespace, scratch: Path) -> None:
    paths = [options.background, options.signal]

    def reference(*more: str) -> Job:
        return lambda path: call(options.reference, "reco", path, scratch / "table.csv", *more)

    variations = {"systematics": {"variations": ["energy_scale", "track_loss"]}}
    jobs = {
        "C++, parton labels": reference(),
        "C++, hadron labels": reference("hadrons"),
        "`paper`": in_this_process(config="paper"),
        "default": in_this_process(),
        "default, no pre-selection": in_this_process(config={"selection": {"preselection": False}}),
        "default, every jet": in_this_process(config={"jet": {"choice": "all"}}),
        "`vh`": in_this_process(config="vh"),
        "default, three moving variations": in_this_process(config=variations),
        "default, both levels and all taggers": in_this_process(level="both", models="shipped"),
    }
    found = per_event(jobs, paths, options.repeats)
    rows = {}
    for name, times in found.items():
        peer = found["C++, parton labels" if "paper" in name else "C++, hadron labels"]
        ratios = ["" if "C++" in name else f" ({other / own:.2f}×)" for own, other in zip(times, peer, strict=True)]
        rows[name] = [f"{own:.0f}{ratio}" for own, ratio in zip(times, ratios, strict=True)]
    rows["decompression alone"] = [f"{decompression(path):.0f}" for path in paths]
    show("CPU µs an event at reco level, and the rate over that of C++", FILES, rows)


def vh(options: argparse.Namespace, scratch: Path) -> None:
    jobs: dict[str, Job] = {
        "C++, hadron labels": lambda path: call(options.reference, "reco", path, scratch / "table.csv", "hadrons"),
        "`vh`": in_this_process(config="vh"),
    }
    peer, own = per_event(jobs, options.vh, options.repeats).values()
    rows = {
        str(path): [f"{p:.0f}", f"{o:.0f} ({p / o:.2f}×)"] for path, p, o in zip(options.vh, peer, own, strict=True)
    }
    show("CPU µs an event at reco level", list(jobs), rows)


def _constituents(events: ak.Array) -> ak.Array:
    """What is clustered if no neutral pile-up is subtracted."""
    tracks, photons, hadrons = events.EFlowTrack, events.EFlowPhoton, events.EFlowNeutralHadron
    tracks = tracks[(tracks.PT > 0.5) & (tracks.IsRecoPU == 0)] if "IsRecoPU" in tracks.fields else tracks
    parts = []
    for found, pt, least in ((tracks, tracks.PT, 0.0), (photons, photons.ET, 0.5), (hadrons, hadrons.ET, 1.0)):
        p4 = {"px": np.cos(found.Phi), "py": np.sin(found.Phi), "pz": np.sinh(found.Eta), "E": np.cosh(found.Eta)}
        vectors = ak.zip({name: ak.values_astype(pt * unit, np.float64) for name, unit in p4.items()})
        parts.append(vectors[vectors.E > least])
    return ak.to_packed(ak.concatenate(parts, axis=1))


def pileup(options: argparse.Namespace, scratch: Path) -> None:
    path, events = options.pileup, colourtag.read_events(options.pileup)
    particles, definition = _constituents(events), fastjet.JetDefinition(fastjet.antikt_algorithm, 1.0)
    jobs = {
        "FastJet": lambda _: fastjet.ClusterSequence(particles, definition).inclusive_jets(250),
        "colourtag": in_this_process(),
    }
    clustering = 1e6 * min(cpu_seconds(jobs["FastJet"], path) for _ in range(options.repeats)) / len(events)
    reading = decompression(path, [f"{name}.{leaf}" for name in events.fields for leaf in events[name].fields])
    ((own,),) = per_event({"colourtag": jobs["colourtag"]}, [path], options.repeats).values()
    cells = [f"{reading:.0f}", f"{clustering:.0f}", f"{own:.0f} ({own / (reading + clustering):.2f}× their sum)"]
    show("CPU µs an event with pile-up, reco level", ["decompression", "FastJet", "colourtag"], {path.stem: cells})


def one_file(options: argparse.Namespace, scratch: Path) -> None:
    def reference(path: Path) -> float:
        began = time.perf_counter()
        call(options.reference, "reco", path, scratch / "table.csv", "hadrons")
        return time.perf_counter() - began

    rows = {}
    for name, path in {"30 events": TINY, "background": options.background, "signal": options.signal}.items():
        own = [path, "--level", "reco", "--models", "none"]
        peer, ours = np.min([(reference(path), watched(*own)[0]) for _ in range(options.repeats)], axis=0)
        rows[name] = [f"{peer:.2f}", f"{ours:.2f} ({peer / ours:.2f}×)"]
    show("Wall seconds of a whole command on one file", ["C++", "colourtag"], rows)
