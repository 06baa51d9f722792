"""The pre-selection saves time, and changes no jet."""

import pytest
from support import DATA, DEFAULT, DEMO, FAULTS, PAPER, STOCK, assert_same_jets, tag

import colourtag

WHOLE = [STOCK, FAULTS / "hh_four_b.root", FAULTS / "zh_two_leptons.root"]


def assert_changes_nothing(path, level, config, stop=None):
    events = colourtag.read_events(path, 0, stop, config={"base": "paper"} | config)
    assert_same_jets(tag(events, level, config), tag(events, level, config | {"selection": {"preselection": False}}))


@pytest.mark.parametrize(
    "config",
    [
        {"jet": {"min_pt": 330, "max_rapidity": 0.6}},
        {"jet": {"radius": 1.5, "min_pt": 100}, "subjets": {"max_delta_r": 1.6, "radius": 0.4}},
        {"jet": {"radius": 0.3, "min_pt": 120}},
        {"subjets": {"max_delta_r": 0.3}, "labelling": {"max_delta_r": 0.05}},
    ],
)
def test_with_parton_labels(config):
    assert_changes_nothing(PAPER / "zbb.root", "reco", config, 600)


@pytest.mark.parametrize("level", ["truth", "reco"])
@pytest.mark.parametrize("path", WHOLE, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "config", [{}, {"jet": {"choice": "all", "min_pt": 150}}, {"leptons": {"remove": False}, "jet": {"min_pt": 150}}]
)
def test_with_hadron_labels(path, level, config):
    assert_changes_nothing(path, level, DEFAULT | config)


@pytest.mark.parametrize("path", [DEMO / "zbb.root", DATA / "pileup_50.root"], ids=lambda path: path.stem)
def test_on_the_background_and_with_pile_up(path):
    assert_changes_nothing(path, "reco", DEFAULT)
