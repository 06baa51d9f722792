"""Time colourtag against the C++ reference and the cost of decompression, side by side. See docs/speed.md.

python benchmarks/speed.py --reference PROGRAM --signal zh.root --background zbb.root
"""

import argparse
import json
import os
import tempfile
import time
import warnings
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import awkward as ak  # noqa: E402
import deflate  # noqa: E402
import numpy as np  # noqa: E402
import uproot  # noqa: E402
from timing import TINY, Job, call, cpu_seconds, distinct_copies, entries, in_this_process, per_event, show, watched  # noqa: E402

import colourtag  # noqa: E402

PARTICLE_LEAVES = ("PID", "Status", "PT", "Eta", "Phi", "Mass")
FILES = ["background", "signal"]


def decompression(path: Path) -> float:
    """µs an event for libdeflate on the six leaves, and nothing else."""
    with uproot.open(path) as file, path.open("rb") as raw:
        blocks = []
        for branch in (file["Delphes"][f"Particle.{leaf}"] for leaf in PARTICLE_LEAVES):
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


def interfaces(options: argparse.Namespace, scratch: Path) -> None:
    from coffea.nanoevents import BaseSchema, NanoEventsFactory
    from coffea.processor import IterativeExecutor, Runner

    warnings.simplefilter("ignore")
    choices = {"level": "reco", "models": "none"}
    processor = colourtag.JetProcessor(**choices)

    def nano_events(path: Path, mode: str) -> object:
        return NanoEventsFactory.from_root({str(path): "Delphes"}, schemaclass=BaseSchema, mode=mode).events()

    def runner(path: Path) -> None:
        # The tiny file gets as many chunks, so that what Coffea spends on opening the file for each cancels.
        size = -(-entries(path) // -(-entries(options.background) // 2500))
        Runner(IterativeExecutor(status=False), schema=BaseSchema, chunksize=size)(
            {"s": [str(path)]}, processor, treename="Delphes"
        )

    jobs = {
        "`run`": in_this_process(),
        "Coffea's `Runner`": runner,
        "`read_events`, then `tag_jets`": lambda path: colourtag.tag_jets(colourtag.read_events(path), **choices),
        "`tag_jets` on NanoEvents": lambda path: colourtag.tag_jets(nano_events(path, "virtual"), **choices),
        "`tag_jets` on lazy NanoEvents": lambda path: colourtag.tag_jets(nano_events(path, "dask"), **choices).compute(
            scheduler="synchronous"
        ),
        "`lazy_jets`": lambda path: colourtag.lazy_jets(path, **choices).compute(scheduler="synchronous"),
    }
    found = per_event(jobs, [options.background, options.signal], options.repeats)
    rows = {
        name: [f"{t:.0f} ({t / base:.2f}×)" for t, base in zip(times, found["`run`"], strict=True)]
        for name, times in found.items()
    }
    show("CPU µs an event through each interface, reco level", ["background", "signal"], rows)


def taggers(options: argparse.Namespace, scratch: Path) -> None:
    from colourtag.models.tagger import load_taggers, scores

    finished, rows = colourtag.run(options.signal, scratch / "jets", models="none", workers=1, progress=False), {}
    for level in finished.levels:
        given = finished.table("sample", level), load_taggers("shipped", level), level, finished.settings.lund.bins
        seconds = min(cpu_seconds(lambda _, given=given: scores(*given), TINY) for _ in range(options.repeats + 1))
        rows[level] = [f"{1e6 * seconds / len(given[0]):.0f}"]
    show("All shipped taggers", ["CPU µs a selected jet"], rows)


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


def scaling(options: argparse.Namespace, scratch: Path) -> None:
    each, settings = entries(options.background), scratch / "copies.toml"
    settings.write_text("[input]\nallow_repeated_events = true")
    paths, rows = distinct_copies(options.background, scratch, -(-options.events // each // 10) * 10), {}
    os.sync()
    for files in (paths[: len(paths) // 10], paths):
        turns = [
            [watched(*files, "--config", settings, "--workers", n) for n in (1, 2)] for _ in range(options.repeats)
        ]
        (one, alone, _), (two, client, worker) = np.min(turns, axis=0)
        megabytes = [f"{peak:.0f}" for peak in (alone, client, worker)]
        rows[f"{each * len(files):,} events"] = [f"{one:.1f}", f"{two:.1f} ({one / two:.2f}×)", *megabytes]
    header = ["1 worker, s", "2 workers, s", "MB, 1 worker", "MB, client of 2", "MB, a worker of 2"]
    show("Wall time and peak memory: background, both levels, shipped taggers", header, rows)


def many_samples(options: argparse.Namespace, scratch: Path) -> None:
    """The 100 alternative weights are random, and serve only to be timed."""
    events, random, fileset = colourtag.read_events(options.signal), np.random.default_rng(0), {}
    for number, rows in enumerate(np.array_split(np.arange(len(events)), 20)):
        branches = {name: events[name][rows] for name in events.fields}
        branches["Weight"] = ak.zip({"Weight": ak.from_regular(random.uniform(0.8, 1.2, (len(rows), 100)))})
        with uproot.recreate(path := scratch / f"{number}.root") as file:
            types = {name: array.type.content for name, array in branches.items()}
            file.mktree("Delphes", types, counter_name="{}_size".format, field_name="{}.{}".format).extend(branches)
        metadata = {"role": "background" if number else "signal", "cross_section_pb": 1e-3}
        fileset[f"sample{number}"] = {"files": [path], "metadata": metadata}
    config = {"systematics": {"variations": ["event_weights"]}}
    finished = colourtag.run(fileset, scratch / "out", config=config, workers=1, progress=False)
    timing = finished.info["timing"]
    seconds = {"from the last chunk to the finished folder": timing["seconds"] - timing["seconds_before_outputs"]}
    for bins in (15, 100):
        seconds[f"`fit`, {bins} bins"] = cpu_seconds(lambda _, bins=bins: colourtag.fit(finished, bins=bins), TINY)
    seconds |= _one_fit_each_way(json.loads((finished.path / "fit" / "workspace.json").read_text()))
    show("20 samples with 100 event weights", ["s"], {name: [f"{value:.2f}"] for name, value in seconds.items()})


def _one_fit_each_way(specification: dict) -> dict[str, float]:
    import pyhf

    from colourtag.analysis.statistics.likelihood import Likelihood

    own, workspace = Likelihood(specification), pyhf.Workspace(specification)
    model = workspace.model()
    ways: dict[str, Job] = {
        "one fit of that model without signal": lambda _: own.fit(own.observed, {0: 0}),
        "the same in pyhf": lambda _: pyhf.infer.mle.fixed_poi_fit(0, workspace.data(model), model),
    }
    return {name: cpu_seconds(job, TINY) for name, job in ways.items()}


def main() -> None:
    parts = {part.__name__: part for part in (against_reference, interfaces, taggers, one_file, scaling, many_samples)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, required=True, help="called as PROGRAM LEVEL IN.root OUT.csv")
    parser.add_argument("--signal", type=Path, required=True, help="a stock Delphes file of some thousand events")
    parser.add_argument("--background", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--events", type=int, default=300_000, help="for scaling; takes 25 kB of disk each")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    in_this_process(level="both", models="shipped")(TINY)  # fills numba's cache
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](options, Path(scratch))


if __name__ == "__main__":
    main()
