"""What each interface and each command costs."""

import argparse
import warnings
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from timing import TINY, Job, cpu_seconds, distinct_copies, entries, in_this_process, per_event, show

import colourtag

COPIES = {"input": {"allow_repeated_events": True}}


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
    _show_beside_first("CPU µs an event through each interface, reco level", jobs, options)


def own_analyses(options: argparse.Namespace, scratch: Path) -> None:
    """With all taggers. The last analysis keeps about a tenth of the events, before any is clustered."""
    one_in_ten = colourtag.Cut("missing_phi", lambda events: abs(events.missing_et.phi) < np.pi / 10)
    configs = {
        "default": "default",
        "ten cuts, four regions and ten observables": Path(__file__).with_name("long_analysis.py"),
        "a first cut that drops 90% of the events": colourtag.Analysis(cuts=[one_in_ten]),
    }
    jobs = {name: in_this_process(config=config, models="shipped") for name, config in configs.items()}
    _show_beside_first("CPU µs an event under users' analyses, reco level", jobs, options)


def _show_beside_first(title: str, jobs: dict[str, Job], options: argparse.Namespace) -> None:
    times = per_event(jobs, [options.background, options.signal], options.repeats)
    first = next(iter(times.values()))
    rows = {
        name: [f"{time:.0f} ({time / base:.2f}×)" for time, base in zip(of_job, first, strict=True)]
        for name, of_job in times.items()
    }
    show(title, ["background", "signal"], rows)


def taggers(options: argparse.Namespace, scratch: Path) -> None:
    from colourtag.models.tagger import load_taggers, scores

    finished, rows = colourtag.run(options.signal, scratch / "jets", models="none", workers=1, progress=False), {}
    for level in finished.levels:
        given = finished.table("sample", level), load_taggers("shipped", level), level, finished.settings.lund.bins
        seconds = min(cpu_seconds(lambda _, given=given: scores(*given), TINY) for _ in range(options.repeats + 1))
        rows[level] = [f"{1e6 * seconds / len(given[0]):.0f}"]
    show("All shipped taggers", ["CPU µs a selected jet"], rows)


def commands(options: argparse.Namespace, scratch: Path) -> None:
    """On copies of the two files, which serve only to be timed."""
    rows: dict[str, list[str]] = {}
    for count in (1, 10):
        fileset, folder = {}, scratch / str(count)
        for role, path, cross_section in (("signal", options.signal, 5e-3), ("background", options.background, 1e-2)):
            (folder / role).mkdir(parents=True)
            metadata = {"role": role, "cross_section_pb": cross_section}
            fileset[role] = {"files": distinct_copies(path, folder / role, count), "metadata": metadata}
        for name, job in _commands(fileset, folder).items():
            rows.setdefault(name, []).append(f"{cpu_seconds(job, TINY):.1f}")
    events = entries(options.signal) + entries(options.background)
    show("CPU seconds at reco level", [f"{events:,} events", f"{10 * events:,} events"], rows)


def _commands(fileset: dict, folder: Path) -> dict[str, Job]:
    quietly, out = {"workers": 1, "progress": False}, folder / "out"

    def constituents(_: Path) -> None:
        jets = colourtag.Run(out).jets("signal")
        kinematics = {"pt": jets.constituent_pt, "eta": jets.constituent_dy + jets.jet_y, "phi": jets.constituent_dphi}
        particles = ak.zip(kinematics | {"mass": 0.0, "charge": jets.constituent_charge})
        colourtag.tag_constituents(particles, event_id=jets.event_id)

    return {
        "`run`, with all taggers": lambda _: colourtag.run(fileset, out, level="reco", config=COPIES, **quietly),
        "`skim`, for the three analyses": lambda _: colourtag.skim(fileset, folder / "skims", level="reco", **quietly),
        "`tag_constituents`, on the signal's jets": constituents,
        "`fit`": lambda _: colourtag.fit(out, luminosity=5),
        "`report`": lambda _: colourtag.report(out),
        "`train`, one BDT": lambda _: colourtag.train(out, folder / "models", taggers=["cs"], **quietly),
    }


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
    seconds |= _one_fit_each_way(finished)
    show("20 samples with 100 event weights", ["s"], {name: [f"{value:.2f}"] for name, value in seconds.items()})


def _one_fit_each_way(finished: colourtag.Run) -> dict[str, float]:
    import pyhf

    from colourtag.analysis.statistics.likelihood import Likelihood
    from colourtag.analysis.statistics.model import asimov_counts
    from colourtag.analysis.statistics.preparation import prepare
    from colourtag.analysis.statistics.workspace import workspace as specification
    from colourtag.workflows.fit.inputs import read_inputs

    fit_model = prepare(read_inputs(finished, finished.settings).inputs).model
    own = Likelihood(fit_model)
    workspace = pyhf.Workspace(specification(fit_model, asimov_counts(fit_model, 1)))
    model = workspace.model()
    ways: dict[str, Job] = {
        "one fit of that model without signal": lambda _: own.fit(own.observed, {0: 0}),
        "the same in pyhf": lambda _: pyhf.infer.mle.fixed_poi_fit(0, workspace.data(model), model),
    }
    return {name: cpu_seconds(job, TINY) for name, job in ways.items()}
