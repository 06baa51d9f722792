"""Files from other cards, programs and generators. data/kinds/make.sh made them with the real programs."""

import awkward as ak
import numpy as np
import pytest
import uproot
from support import (
    DATA,
    DEFAULT,
    LEVELS,
    PAPER,
    STOCK,
    assert_same_jets,
    read_events,
    run,
    shared_jets,
    tag,
    write_events,
)

from colourtag import ColourtagError

KINDS = DATA / "kinds"


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return run(KINDS / "atlas.root", tmp_path_factory.mktemp("atlas"))


@pytest.mark.parametrize("kind", ["none", "lzma", "lz4", "zstd", "twice"])
def test_compressions_and_a_branch_written_twice(atlas, tmp_path, kind):
    found = run(KINDS / f"{kind}.root", tmp_path)
    for level in LEVELS:
        assert_same_jets(found.jets("sample", level), atlas.jets("sample", level), ["file"])


def test_merged_by_hadd(atlas, tmp_path):
    jets = atlas.jets("sample")
    assert_same_jets(
        run(KINDS / "merged.root", tmp_path).jets("sample"), ak.concatenate([jets, jets]), ["file", "entry"]
    )


def test_tracks_without_mass_are_pions(tmp_path):
    events = read_events(KINDS / "atlas.root")
    events["EFlowTrack"] = ak.with_field(events["EFlowTrack"], ak.full_like(events["EFlowTrack"].Mass, 0.13957), "Mass")
    expected = tag(events)
    assert_same_jets(run(KINDS / "massless_tracks.root", tmp_path).jets("sample"), expected, ["file"])


def test_renamed_collections(atlas, tmp_path):
    with pytest.raises(ColourtagError, match=r"no branch Particle.PID.*set `particles` under \[input\]"):
        run(KINDS / "renamed.root", tmp_path)
    found = run(KINDS / "renamed.root", tmp_path, config={"input": {"particles": "Truth", "tracks": "PFTrack"}})
    assert_same_jets(found.jets("sample"), atlas.jets("sample"), ["file"])


def test_only_towers_and_tracks(atlas, tmp_path):
    with pytest.raises(ColourtagError, match='set `constituents = "towers"`'):
        run(KINDS / "towers.root", tmp_path)
    config = {"reco": {"constituents": "towers"}}
    with pytest.raises(ColourtagError, match="made for reco.constituents = eflow, not towers"):
        run(KINDS / "towers.root", tmp_path, config=config, models="shipped")
    jets = run(KINDS / "towers.root", tmp_path, config=config).jets("sample")
    # Adding the tracks to the towers would count more than half of the momentum twice.
    np.testing.assert_allclose(jets.jet_pt, atlas.jets("sample", "truth").jet_pt, rtol=0.2)


def test_pile_up_is_left_out(atlas, tmp_path):
    found = run(KINDS / "pileup.root", tmp_path)
    assert_same_jets(found.jets("sample", "truth"), atlas.jets("sample", "truth"), ["file", "event_id"])
    events = read_events(KINDS / "pileup.root")
    with uproot.open(KINDS / "pileup.root") as file:
        assert ak.sum(file["Delphes"]["Particle.IsPU"].array()) > 1000
        marked = file["Delphes"]["EFlowTrack.IsPU"].array() + file["Delphes"]["EFlowTrack.IsRecoPU"].array() > 0
    assert ak.sum(marked) > 100
    events["EFlowTrack"] = events["EFlowTrack"][~marked]
    assert_same_jets(found.jets("sample"), tag(events), ["file", "event_id"])


def test_bare_partons_need_their_status(tmp_path):
    with pytest.raises(ColourtagError, match="lhef.root.*no event has a b parton of status 23.*`parton_statuses`"):
        run(KINDS / "lhef.root", tmp_path, level="truth")
    assert not (tmp_path / "run.json").exists()
    config = {"labelling": {"parton_statuses": [1]}}
    jets = run(KINDS / "lhef.root", tmp_path, level="truth", config=config, overwrite=True, models="shipped").jets(
        "sample", "truth"
    )
    assert len(jets) > 0 and ak.all(jets.n_constituents == 2) and ak.all(jets.theta_a == -1)
    np.testing.assert_allclose(jets.mbb, 125, atol=0.2)


def test_hadron_labels_need_no_partons():
    events = read_events(STOCK)
    by_partons = tag(events, "truth")
    events["Particle"] = events["Particle"][abs(events["Particle"].PID) > 6]
    # Where the same two subjets are labelled, the ghosts must leave no trace.
    one, other = shared_jets(by_partons, tag(events, "truth", {"labelling": {"method": "hadrons"}}), "mbb")
    assert len(one) >= len(by_partons) - 2
    assert_same_jets(one, other, ["event_id", "subjet_flavour"], rtol=1e-12)


def test_a_skim_without_hadrons_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(ColourtagError, match="zh.root: .*no B hadrons.*--config paper"):
        run(PAPER / "zh.root", tmp_path, DEFAULT)


def test_unusable_particles_are_counted_and_left_out(tmp_path):
    events = read_events(PAPER / "zh.root", 0, 20)
    tracks, position = events["EFlowTrack"], ak.local_index(events["EFlowTrack"])
    damaged = tracks
    for row, (leaf, value) in enumerate(
        [("PT", np.nan), ("Eta", np.inf), ("Phi", np.nan), ("Mass", -np.inf), ("PT", 0)]
    ):
        damaged = ak.with_field(damaged, ak.where(position == row, np.float32(value), damaged[leaf]), leaf)
    found = run(
        write_events(tmp_path / "odd.root", events | {"EFlowTrack": damaged}), tmp_path / "out", models="shipped"
    )
    assert found.info["samples"]["sample"]["dropped"]["reco"] == {"non_finite": 80, "zero_pt": 20}
    assert (
        "sample, reco: particles were left out: 80 with non-finite kinematics and 20 with zero pT"
        in found.info["warnings"]
    )
    assert_same_jets(found.jets("sample"), tag(events | {"EFlowTrack": tracks[:, 5:]}, models="shipped"), ["file"])


def test_missing_momentum_and_lepton_veto(tmp_path):
    config = {"selection": {"min_missing_et": 300, "lepton_veto": True, "lepton_min_pt": 0}}
    with uproot.open(STOCK) as file:
        tree = file["Delphes"]
        passes = (tree["MissingET.MET"].array()[:, 0] > 300) & (
            tree["Electron_size"].array() + tree["Muon_size"].array() == 0
        )
    jets = run(STOCK, tmp_path / "all").jets("sample")
    assert 0 < ak.sum(passes[jets.entry]) < len(jets)
    assert_same_jets(run(STOCK, tmp_path / "cut", config=config).jets("sample"), jets[passes[jets.entry]])
