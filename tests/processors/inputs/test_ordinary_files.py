"""Files of which nothing may be assumed without a check: each gives the right jets, or is refused with the cause."""

import json
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot
from support import (
    DATA,
    DEFAULT,
    DEMO,
    FAULTS,
    LEAVES,
    STOCK,
    assert_same_jets,
    read_events,
    run,
    tag,
    write_events,
)

import colourtag
from colourtag import ColourtagError

PHASE_II = FAULTS / "muon_loose.root"
LOOSE_MUONS = DEFAULT | {"input": {"muons": "MuonLoose"}}
BY_WEIGHTS = DEFAULT | {"labelling": {"method": "leading"}, "b_tagging": {"weights": True}}


def as_dictionary(events):
    return {name: events[name] for name in events.fields}


def is_charm_hadron(pid):
    return (abs(pid) // 100 == 4) | (abs(pid) // 1000 == 4)


def test_charm_quarks_stand_in_for_filtered_charm_hadrons(tmp_path):
    events = as_dictionary(colourtag.read_events(DATA / "top_pairs.root"))
    whole = tag(events, config=BY_WEIGHTS)
    events["Particle"] = events["Particle"][~is_charm_hadron(events["Particle"].PID)]
    path = write_events(tmp_path / "filtered.root", events)
    skim = colourtag.skim(path, tmp_path / "skim", config=BY_WEIGHTS, level="reco", progress=False)
    for source in (path, skim):
        filtered = run(source, tmp_path / source.stem, BY_WEIGHTS, level="reco").jets("sample")
        assert ak.sum(whole.flavour_a == 4) + ak.sum(whole.flavour_b == 4) >= 5
        assert ak.sum(filtered.flavour_a != whole.flavour_a) + ak.sum(filtered.flavour_b != whole.flavour_b) <= 1


def test_a_record_without_any_charm_gives_no_light_subjets():
    events = as_dictionary(colourtag.read_events(DEMO / "vh" / "ttbar.root", stop=100, config="vh"))
    events["Particle"] = events["Particle"][~is_charm_hadron(events["Particle"].PID)]
    with pytest.raises(ColourtagError, match="neither charm hadrons nor charm quarks"):
        tag(events, config="vh")

    events = as_dictionary(colourtag.read_events(STOCK))
    pid = abs(events["Particle"].PID)
    events["Particle"] = events["Particle"][~is_charm_hadron(pid) & (pid > 5)]
    assert set(ak.flatten(tag(events, config=DEFAULT).subjet_flavour).tolist()) == {5, -1}


def test_leptons_that_are_not_isolated_stay_in_their_jets(tmp_path):
    skim = colourtag.skim(PHASE_II, tmp_path / "skim", config=LOOSE_MUONS, level="reco", progress=False)
    for source in (PHASE_II, skim):
        jets = run(source, tmp_path / source.stem, LOOSE_MUONS, level="reco").jets("sample")
        assert (len(jets), ak.mean(jets.jet_mass)) == (58, pytest.approx(127.65, abs=0.01))
    under_vh = run(PHASE_II, tmp_path / "vh", LOOSE_MUONS | {"base": "vh"}, level="reco").jets("sample")
    assert len(under_vh) > 30 and ak.all(under_vh.channel == 0)


def test_leptons_without_their_isolation_are_isolated_from_the_tracks():
    events = as_dictionary(colourtag.read_events(PHASE_II, config=LOOSE_MUONS))
    for name in ("Electron", "MuonLoose"):
        events[name] = events[name][["PT", "Eta", "Phi", "Charge"]]
    jets = tag(events, config=LOOSE_MUONS)
    assert (len(jets), ak.mean(jets.jet_mass)) == (58, pytest.approx(127.65, abs=1))


def test_pile_up_without_flags(tmp_path):
    source = FAULTS / "pileup_without_flags.root"
    skim = colourtag.skim(source, tmp_path / "skim", level="reco", progress=False)
    for inputs in (source, skim):
        result = run(inputs, tmp_path / inputs.stem, DEFAULT, level="reco", models="shipped")
        jets = result.jets("sample")
        assert (len(jets), ak.mean(jets.jet_mass)) == (15, pytest.approx(150, abs=5))
        assert not result.info["warnings"]
    with pytest.raises(ColourtagError, match="its events have pile-up.*nor DZ"):
        tag(read_events(source), config=DEFAULT)


@pytest.mark.parametrize(
    ("key", "name", "nearest"),
    [
        ("muons", "Muons", "Muon"),
        ("electrons", "Electrons", "Electron"),
        ("missing_et", "PuppiMissingET", "MissingET"),
        ("weights", "Weights", "Weight"),
        ("particle_flow", "EFlowTracks", "EFlowTrack"),
    ],
)
def test_a_named_collection_must_be_there(tmp_path, key, name, nearest):
    with pytest.raises(ColourtagError, match=f"stock_zh.root: no branch {name}.*`{key}`.*'{nearest}'"):
        run(STOCK, tmp_path, DEFAULT | {"input": {key: name}})


def at_energy(path, factor):
    """The stock events, with beams that claim another energy."""
    events = read_events(STOCK, 10, 20, LEAVES | {"Particle": [*LEAVES["Particle"], "E"]})
    events["Particle"] = ak.with_field(events["Particle"], events["Particle"].E * factor, "E")
    return write_events(path, events)


def test_two_energies_are_never_mixed(files, tmp_path):
    stated = {
        name: {"files": [path], "metadata": {"generator": {"energy_tev": energy}}}
        for name, path, energy in (("lhc", files[0], 13), ("fcc", files[1], 100))
    }
    fcc = at_energy(tmp_path / "fcc.root", 100 / 13)
    skim = colourtag.skim(fcc, tmp_path / "skim", config="paper", progress=False)
    in_a_skim = {"lhc": [STOCK], "fcc": list(skim.parent.glob("*.root"))}
    for number, inputs in enumerate([stated, {"lhc": [STOCK], "fcc": [fcc]}, [STOCK, fcc], in_a_skim]):
        with pytest.raises(ColourtagError, match="is at 13 TeV, but .* is at 100 TeV"):
            run(inputs, tmp_path / str(number))


@pytest.mark.parametrize(
    "command",
    [lambda run: colourtag.fit(run, tagger="best"), colourtag.report, lambda run: colourtag.train(run, run / "m")],
)
def test_an_earlier_folder_with_two_energies(tmp_path, command):
    folder = shutil.copytree(DATA / "format_2" / "run", tmp_path / "run")
    record = json.loads((folder / "run.json").read_text())
    for name, energy in (("zh", 13), ("zbb", 100)):
        record["samples"][name]["metadata"]["generator"] = {"energy_tev": energy}
    (folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(ColourtagError, match="'zh' is at 13 TeV, but .*'zbb' is at 100 TeV"):
        command(folder)


def test_weights_that_are_all_zero(tmp_path):
    events = read_events(STOCK, 0, 10)
    events["Event"] = ak.zip({"Weight": ak.zeros_like(events["Event"].Weight)})
    with pytest.raises(ColourtagError, match="'sample': all of its event weights are zero"):
        run(write_events(tmp_path / "zero.root", events), tmp_path / "out")


def test_metadata_of_other_programs(files, tmp_path):
    foreign = {"variation": "nominal", "processed": True, "generator_name": "MadGraph", "generator": "Pythia"}
    fileset = {
        "nominal": {"files": {files[0]: "Delphes"}, "form": None, "metadata": foreign | {"xsec": 0.5, "process": "zh"}},
        "up": {"files": [files[1]], "metadata": {"variation": "scale_up", "xsec": 0.6, "process": "zh"}},
    }
    result = run(fileset, tmp_path / "out", level="truth")
    assert result.samples["nominal"].cross_section_pb == 0.5
    assert result.with_role("other") == ["nominal"]
    fileset["nominal"]["metadata"] = {"xsec_fb": 500}
    with pytest.raises(ColourtagError, match="unknown key 'xsec_fb'; did you mean 'cross_section_pb'"):
        run(fileset, tmp_path / "out")


@pytest.mark.parametrize("nested", [False, True])
def test_an_rntuple(stock, tmp_path, nested):
    path = FAULTS / "rntuple.root"
    if nested:
        events, path = colourtag.read_events(STOCK), tmp_path / "nested.root"
        with uproot.recreate(path) as file:
            file.mkrntuple("Delphes", events[:10]).extend(events[10:])
    jets = run(path, tmp_path / "out", DEFAULT | {"input": {"chunk_size": 7}}).jets("sample")
    assert_same_jets(jets, stock.jets("sample")[jets.fields], ["file", "event_id"])
    assert np.mean(jets.jet_mass) == pytest.approx(129.767, abs=1e-3)
