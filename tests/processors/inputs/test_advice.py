"""Following a refusal's advice ends in jets, or in a plain statement that the file cannot serve."""

import re
import tomllib

import awkward as ak
import numpy as np
import pytest
import uproot
from support import DATA, FAULTS, PAPER, STOCK, read_events, run, write_events

from colourtag import ColourtagError

KINDS = DATA / "kinds"


def follow_advice(path, folder, base):
    """Does what each message says. Returns the run, or the message that gives no way out."""
    config, level = {"base": base}, "both"
    for attempt in range(3):
        try:
            return run(path, folder / str(attempt), config, level=level)
        except ColourtagError as error:
            message = str(error)
        if "cannot serve" in message:
            return message
        advice = message.partition(". ")[2].split("Otherwise")[0]
        level = next(iter(re.findall(r"--level (\w+)", advice)), level)
        if "--config paper" in advice:
            config["base"] = "paper"
        if "such as the default" in advice:
            config["base"] = "default"
        for words, section in re.findall(r"[Ss]et (.*?) under \[(\w+)\]", advice):
            lines = re.findall(r"`(\w+ = .*?)`", words)
            lines += [f"{key} = {value}" for key, value in re.findall(r"`(\w+)` to (\[.*?\])", words)]
            if renamed := re.search(r"the file's (\w+)", advice):
                lines.append(f"{words.strip('`')} = '{renamed[1]}'")
            config[section] = config.get(section, {}) | tomllib.loads("\n".join(lines))
    raise AssertionError(f"the advice leads nowhere: {message}")


def only_stable_particles(path):
    events = read_events(STOCK)
    return write_events(path, events | {"Particle": events["Particle"][events["Particle"].Status == 1]})


def no_constituents(path):
    events = read_events(STOCK)
    return write_events(path, {name: events[name] for name in ("Event", "Particle")})


def no_record(path):
    return write_events(path, {name: array for name, array in read_events(STOCK).items() if name != "Particle"})


@pytest.mark.parametrize("base", ["default", "paper"])
@pytest.mark.parametrize(
    "file",
    [
        only_stable_particles,
        no_constituents,
        no_record,
        PAPER / "zz.root",
        KINDS / "towers.root",
        KINDS / "lhef.root",
        KINDS / "renamed.root",
    ],
)
def test_advice_ends_in_jets(tmp_path, file, base):
    result = follow_advice(file(tmp_path / "events.root") if callable(file) else file, tmp_path, base)
    assert len(result.jets("sample", result.levels[0])) > 0


@pytest.mark.parametrize("base", ["default", "paper", "vh"])
def test_a_filtered_record_without_constituents_cannot_serve(tmp_path, base):
    """The Phase-II and FCC-hh pile-up cards write such files."""
    message = follow_advice(FAULTS / "filtered_record.root", tmp_path, base)
    assert re.search("cannot serve, because .*no branch EFlowTrack.*record is filtered", message)


@pytest.mark.parametrize("tree", ["Delphes", "Events"])
def test_nanoaod_is_sent_to_tag_constituents(tmp_path, tree):
    tracks = read_events(STOCK, 0, 3)["EFlowTrack"]
    with uproot.recreate(tmp_path / "nano.root") as file:
        branches = {"PFCands": ak.zip({"pt": tracks.PT, "eta": tracks.Eta, "phi": tracks.Phi}), "event": np.arange(3)}
        file.mktree("Events", {name: ak.type(array).content for name, array in branches.items()}).extend(branches)
    with pytest.raises(ColourtagError, match="nano.root: this file cannot serve, because .*tag_constituents"):
        run(tmp_path / "nano.root", tmp_path / "out", {"input": {"tree": tree}})
