"""Generator records and particle-flow collections as other generators and cards write them."""

import awkward as ak
import numpy as np
import pytest
from support import DATA, DEFAULT, FAULTS, LEVELS, PAPER, STOCK, assert_same_jets, read_events, run, shared_jets, tag

import colourtag
from colourtag import ColourtagError

PLAIN = FAULTS / "hepmc_gev.root"


@pytest.mark.parametrize("name", ["hepmc_mev", "neutralinos"])
@pytest.mark.parametrize("base", [{}, DEFAULT | {"labelling": {"method": "leading"}}])
def test_the_same_events_written_another_way(tmp_path, name, base):
    expected, found = (
        run(path, tmp_path / path.stem, base, models="shipped") for path in (PLAIN, FAULTS / f"{name}.root")
    )
    for level in LEVELS:
        assert_same_jets(found.jets("sample", level), expected.jets("sample", level), ["file"], rtol=1e-3, atol=1e-4)


def test_a_filtered_record_gives_no_truth_jets(tmp_path):
    with pytest.raises(ColourtagError, match="filtered_record.root: its generator record is filtered"):
        run(FAULTS / "filtered_record.root", tmp_path, DEFAULT, level="truth")


def test_arrays_without_labels_are_refused():
    events = read_events(STOCK)
    events["Particle"] = events["Particle"][events["Particle"].Status == 1]
    for base, cause in (("paper", "no event has a b parton"), ("default", "no B hadrons")):
        with pytest.raises(ColourtagError, match=cause):
            tag(events, config=base)
    with pytest.raises(ColourtagError, match="zh.root: .*no B hadrons"):
        colourtag.lazy_jets(PAPER / "zh.root")


def as_particle_flow(events):
    """The three collections in one, as Delphes' merger writes them: with no flag on the pile-up."""
    parts = []
    for name, pid in (("EFlowTrack", 211), ("EFlowPhoton", 22), ("EFlowNeutralHadron", 0)):
        found = events[name]
        zero = ak.zeros_like(found.Eta)
        leaves = {"PT": found.PT if "PT" in found.fields else found.ET, "Eta": found.Eta, "Phi": found.Phi}
        leaves |= {leaf: found[leaf] if leaf in found.fields else zero for leaf in ("Charge", "Mass", "DZ")}
        parts.append(ak.zip(leaves | {"PID": ak.values_astype(zero, np.int32) + pid}))
    others = {name: events[name] for name in events.fields if not name.startswith("EFlow")}
    return others | {"ParticleFlowCandidate": ak.concatenate(parts, axis=1)}


def test_particle_flow_candidates(stock):
    found = tag(as_particle_flow(colourtag.read_events(STOCK)), config=DEFAULT, models="shipped")
    assert_same_jets(found, stock.jets("sample"), ["file"])


def test_the_stock_card_with_pile_up():
    events = colourtag.read_events(DATA / "kinds" / "atlas_pileup.root")
    reco, truth = shared_jets(*(tag(events, level, DEFAULT) for level in ("reco", "truth")))
    assert len(reco) >= 3
    assert np.median((reco.jet_mass / truth.jet_mass).to_numpy()) == pytest.approx(1, abs=0.15)
