"""The choice of jets and subjets, against plain FastJet."""

import awkward as ak
import fastjet
import numpy as np
import pytest
from support import DEFAULT, FAULTS, STOCK, assert_same_jets, read_events, run, shared_jets, tag, write_events

import colourtag
from colourtag import ColourtagError

FOUR_B = FAULTS / "hh_four_b.root"
ALL = DEFAULT | {"jet": {"choice": "all"}, "leptons": {"remove": False}}
B_HADRONS = (511, 521, 531, 541, 5122, 5132, 5232, 5332)


def pseudojets(particles, scale=1.0, index=0):
    found = []
    for particle in particles.tolist():
        pt, eta, phi = particle["PT"], particle["Eta"], particle["Phi"]
        p4 = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), particle["Mass"])]
        found.append(fastjet.PseudoJet(*(scale * float(part) for part in p4)))
        found[-1].set_user_index(index)
    return found


def higgs_jets(record):
    """The pT of each jet with two b-subjets."""
    is_visible = (record.Status == 1) & (record.PT > 0.5) & ~np.isin(abs(record.PID).to_numpy(), (12, 14, 16))
    visible = pseudojets(record[is_visible])
    ghosts = pseudojets(record[np.isin(abs(record.PID).to_numpy(), B_HADRONS) & (record.PT > 5)], 1e-18, 1)
    large = fastjet.ClusterSequence(visible, fastjet.JetDefinition(fastjet.antikt_algorithm, 1.0))
    small = fastjet.ClusterSequence(visible + ghosts, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.2))
    labelled = [jet for jet in small.inclusive_jets(10) if any(part.user_index() for part in jet.constituents())]
    central = (jet for jet in large.inclusive_jets(250) if abs(jet.rap()) < 1.5)
    return sorted((jet.pt() for jet in central if sum(jet.delta_R(b) < 0.8 for b in labelled) >= 2), reverse=True)


def test_all_finds_every_higgs_jet_and_counts_events(tmp_path):
    expected = [higgs_jets(record) for record in colourtag.read_events(FOUR_B).Particle]
    result = run(FOUR_B, tmp_path, ALL, level="truth")
    jets = result.jets("sample", "truth")
    np.testing.assert_allclose(jets.jet_pt, ak.flatten(expected), rtol=1e-6)
    assert jets.jet_rank.tolist() == ak.flatten(ak.local_index(expected)).tolist()
    assert result.selected("sample", "truth")["raw"] == ak.sum(ak.num(expected) > 0) < len(jets)


def test_leading_subjets_need_no_generator_record(tmp_path):
    events, leading = read_events(STOCK), DEFAULT | {"labelling": {"method": "leading"}}
    with_record = tag(events, "reco", leading)
    assert set(with_record.flavour_b.tolist()) > {5}
    np.testing.assert_allclose(with_record.pt_b, with_record.subjet_pt[:, 1], rtol=1e-6)

    del events["Particle"]
    path = write_events(tmp_path / "detector.root", events)
    jets = run(path, tmp_path / "out", leading, level="reco").jets("sample")
    flavours = ["flavour_a", "flavour_b", "subjet_flavour"]
    assert_same_jets(jets, with_record, ["file", "event_id", *flavours], rtol=1e-9)
    reordered = tag({name: array[::-1, ::-1] for name, array in events.items()}, "reco", leading)
    assert len(set(jets.event_id.tolist())) == len(jets) and jets.event_id.tolist() == reordered.event_id[::-1].tolist()
    with pytest.raises(ColourtagError, match='detector.root: .*method = "leading"'):
        run(path, tmp_path / "labelled", DEFAULT, level="reco")

    one, other = shared_jets(with_record, tag(read_events(STOCK), "reco", DEFAULT))
    both_b = (one.flavour_a == 5) & (one.flavour_b == 5)
    assert ak.sum(both_b) > 5 and one.mbb[both_b].tolist() == other.mbb[both_b].tolist()
