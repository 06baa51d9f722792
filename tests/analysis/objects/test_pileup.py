"""On ZH events with 50 other collisions; data/kinds/make.sh has the commands."""

import awkward as ak
import numpy as np
import pytest
from support import DATA, DEFAULT, DEMO, assert_same_jets, shared_jets, tag

import colourtag
from colourtag.analysis.objects import pileup


def without_skims_record(path):
    """Which would refuse to leave the pile-up in."""
    events = colourtag.read_events(path)
    return events[[name for name in events.fields if not name.startswith("Skim")]]


EVENTS = without_skims_record(DATA / "pileup_50.root")
LEFT_IN = DEFAULT | {"pileup": {"subtract": False}}


def test_the_mass_comes_back():
    def over_truth(config):
        reco, truth = shared_jets(tag(EVENTS, "reco", config), tag(EVENTS, "truth", config))
        return np.median((reco.jet_mass / truth.jet_mass).to_numpy())

    assert over_truth(DEFAULT) == pytest.approx(1, abs=0.06) and over_truth(LEFT_IN) > 1.25


def test_events_without_pile_up_stay_as_they_are():
    events = without_skims_record(DEMO / "zh.root")
    assert_same_jets(tag(events, "reco", LEFT_IN), tag(events, "reco", DEFAULT))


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
    expected = np.loadtxt(DATA / "pileup_50.soft_killer.txt")
    np.testing.assert_allclose(found, expected, rtol=0.03)  # these angles are rounded, so some lie on a cell's edge
    assert np.mean(np.isclose(found, expected, rtol=1e-4)) > 0.9
