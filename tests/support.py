"""Paths and helpers that several test files use. All events are real; helpers only move, drop or damage them."""

import json
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

import colourtag

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
STOCK = DATA / "stock_zh.root"
DEMO = ROOT / "colourtag" / "demo_events"
PAPER = DATA / "paper"  # skims with b partons and no hadrons, and the C++ reference's tables of them
FAULTS = DATA / "faults"
DEFAULT = {"base": "default"}
LEVELS = ("truth", "reco")
COMMAND = [sys.executable, "-m", "colourtag"]
LEAVES = {
    "Event": ["Weight"],
    "Particle": ["PID", "Status", "Charge", "Mass", "PT", "Eta", "Phi"],
    "EFlowTrack": ["Charge", "Mass", "PT", "Eta", "Phi"],
    "EFlowPhoton": ["ET", "Eta", "Phi"],
    "EFlowNeutralHadron": ["ET", "Eta", "Phi"],
}


def on_paper(config):
    return {"base": "paper"} | (config or {}) if isinstance(config, dict | None) else config


def run(inputs, output, config=None, **options):
    """Unless told otherwise: the paper's analysis, with no taggers, on one core."""
    inputs = inputs if isinstance(inputs, dict | list) else str(inputs)
    local = {} if options.keys() & {"scheduler", "condor"} else {"workers": 1}
    options = {"models": "none", "progress": False} | local | options
    return colourtag.run(inputs, output, config=on_paper(config), **options)


def tag(events, level="reco", config=None, **options):
    events = as_array(events) if isinstance(events, dict) else events
    return colourtag.tag_jets(events, level, config=on_paper(config), **{"models": "none"} | options)


def shared_jets(one, other, key="entry"):
    """Those of each whose key the other has too."""
    return (a[np.isin(a[key].to_numpy(), b[key].to_numpy())] for a, b in ((one, other), (other, one)))


def command(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def paper_samples(**metadata):
    """The fileset of PAPER, with `metadata` added to the samples that it names."""
    samples = json.loads((PAPER / "samples.json").read_text())
    return {
        name: {"files": [str(PAPER / entry["files"][0])], "metadata": entry["metadata"] | metadata.get(name, {})}
        for name, entry in samples.items()
    }


def read_events(path, start=0, stop=None, leaves=LEAVES):
    """As {collection: array of records}."""
    with uproot.open(path) as file:
        tree = file["Delphes"]
        return {
            name: ak.zip({leaf: tree[f"{name}.{leaf}"].array(entry_start=start, entry_stop=stop) for leaf in names})
            for name, names in leaves.items()
        }


def write_events(path, events, tree="Delphes"):
    events = {name: ak.from_regular(array) for name, array in events.items()}
    with uproot.recreate(path) as file:
        types = {name: array.type.content for name, array in events.items()}
        file.mktree(tree, types, counter_name="{}_size".format, field_name="{}.{}".format)
        if len(events["Event"]):
            file[tree].extend(events)
    return path


def split_file(source, folder, files, events_each):
    """Consecutive pieces of a file, each a file of its own."""
    folder.mkdir(exist_ok=True)
    events = read_events(source, 0, files * events_each)
    pieces = ({k: v[n * events_each : (n + 1) * events_each] for k, v in events.items()} for n in range(files))
    return [str(write_events(folder / f"part_{n:04d}.root", piece)) for n, piece in enumerate(pieces)]


def as_array(events):
    return ak.zip(events, depth_limit=1)


def assert_same_jets(one, other, ignore=(), rtol=0.0, atol=0.0):
    ignore = [*ignore, *({"expected_events"} - (set(one.fields) & set(other.fields)))]  # only a run knows its sample
    fields = [field for field in one.fields if field not in ignore]
    assert fields == [field for field in other.fields if field not in ignore]
    assert len(one) == len(other) > 0
    for field in fields:
        if field == "file":
            assert one.file.tolist() == other.file.tolist()
        elif rtol or atol:
            np.testing.assert_allclose(
                *(ak.to_numpy(ak.ravel(x[field])) for x in (one, other)), rtol, atol, err_msg=field
            )
        else:
            assert ak.array_equal(one[field], other[field]), field


def all_histograms(folder):
    with uproot.open(Path(folder) / "histograms.root") as file:
        found = file.items(filter_classname="TH*", cycle=False)
        return {name: np.stack([h.values(flow=True), h.variances(flow=True)]) for name, h in found}


def assert_same_run(one, other):
    assert one.cutflow == other.cutflow
    for sample in one.samples:
        for level in one.levels:
            assert_same_jets(one.jets(sample, level), other.jets(sample, level))
    np.testing.assert_equal(all_histograms(one.path), all_histograms(other.path))
