import awkward as ak
import dask_awkward
import numpy as np
import pytest
from support import STOCK

import colourtag
from colourtag import ColourtagError


@pytest.fixture(scope="module")
def own(stock):
    """The stock file's jets, with their constituents taken from its branches, and their two b-subjets."""
    jets = stock.jets("sample")
    events, parts = colourtag.read_events(STOCK)[jets.entry], []
    for name in ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron"):
        found = events[name]
        pt, mass, charge = (found.PT, found.Mass, found.Charge) if "PT" in found.fields else (found.ET, 0.0, 0)
        parts.append(ak.zip({"pt": pt, "eta": found.Eta, "phi": found.Phi, "mass": mass, "charge": charge}))
    particles = ak.concatenate(parts, axis=1)
    particles = particles[ak.any(abs(particles.pt[:, :, None] / jets.constituent_pt[:, None] - 1) < 1e-6, axis=2)]
    directions = {
        "eta": ak.concatenate([(jets.jet_y + jets[f"dy_{name}"])[:, None] for name in "ab"], axis=1),
        "phi": ak.concatenate([(jets.jet_phi + jets[f"dphi_{name}"])[:, None] for name in "ab"], axis=1),
    }
    return jets, particles, ak.from_regular(ak.zip(directions | {"pt": 20.0, "mass": 0.0}))


def test_it_gives_the_scores_of_run(own):
    jets, particles, subjets = own
    found = colourtag.tag_constituents(particles, subjets, event_id=jets.event_id)
    scores = [name for name in jets.fields if name.startswith("score_")]
    for name in ("jet_mass", "mbb", "d2", "tau21", "colour_ring", *scores):
        np.testing.assert_allclose(found[name], jets[name], rtol=1e-4, atol=1e-5, err_msg=name)
    assert np.corrcoef(colourtag.tag_constituents(particles, subjets).score_best, jets.score_best)[0, 1] > 0.9


def test_a_row_for_each_jet_eagerly_and_lazily(own):
    _, particles, _ = own
    given = ak.concatenate([particles[:3], particles[:1, :0], particles[:1, :1], particles[3:]])
    found = colourtag.tag_constituents(given)
    assert found.has_two_subjets.tolist() == [True] * 3 + [False] * 2 + [True] * (len(particles) - 3)
    assert found.score_best[3:5].tolist() == [-1, -1] and found.jet_pt[4] == pytest.approx(particles.pt[0, 0])
    lazy = colourtag.tag_constituents(dask_awkward.from_awkward(given, 3))
    assert ak.array_equal(lazy.compute(scheduler="synchronous"), found)


def test_what_is_not_jets(own):
    _, particles, subjets = own
    for arguments, cause in (
        ([particles[0]], "a list for each jet"),
        ([particles[["pt", "eta", "phi", "mass"]]], "no field 'charge'"),
        ([particles, subjets[1:]], "an entry for every jet"),
    ):
        with pytest.raises(ColourtagError, match=cause):
            colourtag.tag_constituents(*arguments)
