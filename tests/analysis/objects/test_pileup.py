"""On ZH events with 50 other collisions; data/kinds/make.sh has the commands."""

import awkward as ak
import numpy as np
import pytest
from support import DATA, DEFAULT, DEMO, assert_same_jets, shared_jets, tag

import colourtag
from colourtag.analysis.objects import pileup

EVENTS = colourtag.read_events(DATA / "pileup_50.root")
LEFT_IN = DEFAULT | {"pileup": {"subtract": False}}


def test_the_mass_comes_back():
    def over_truth(config):
        reco, truth = shared_jets(tag(EVENTS, "reco", config), tag(EVENTS, "truth", config))
        return np.median((reco.jet_mass / truth.jet_mass).to_numpy())

    assert over_truth(DEFAULT) == pytest.approx(1, abs=0.06) and over_truth(LEFT_IN) > 1.4


def test_events_without_pile_up_stay_as_they_are(demo_run):
    jets = colourtag.lazy_jets(DEMO / "zh.root", config=DEFAULT, models="none").compute(scheduler="synchronous")
    particles = colourtag.read_events(DEMO / "zh.root")
    without_record = particles[[name for name in particles.fields if name != "SkimRecord"]]
    assert_same_jets(tag(without_record, "reco", LEFT_IN), jets, ["file"])


def test_the_threshold_is_that_of_fjcontribs_soft_killer():
    """The table is from benchmarks/reference/soft_killer.cc."""
    neutrals = ak.concatenate(
        [EVENTS[name][["ET", "Eta", "Phi"]] for name in ("EFlowPhoton", "EFlowNeutralHadron")], axis=1
    )
    points = np.stack(
        [ak.flatten(neutrals[leaf]).to_numpy() for leaf in ("ET", "Eta", "Phi", "ET")], axis=1, dtype=float
    )
    offsets = np.concatenate([[0], np.cumsum(ak.num(neutrals).to_numpy())])
    found = pileup.soft_killer_threshold(offsets, points, 0.0, pileup.TRACKER_REACH)
    np.testing.assert_allclose(found, np.loadtxt(DATA / "pileup_50.soft_killer.txt"), rtol=1e-4)
