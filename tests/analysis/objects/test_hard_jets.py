"""Leaving out the particles that cannot matter changes no jet."""

import pytest
from support import DATA, DEFAULT, DEMO, FAULTS, LEVELS, assert_same_jets, tag

import colourtag
from colourtag.analysis.objects import hard_jets


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("path", [DEMO / "zbb.root", FAULTS / "hh_four_b.root", DATA / "pileup_50.root"])
@pytest.mark.parametrize("jet", [{}, {"radius": 0.6, "min_pt": 80, "max_rapidity": 3}])
def test_against_clustering_whole_events(monkeypatch, level, path, jet):
    events = colourtag.read_events(path, 0, 600)
    events = events[[name for name in events.fields if not name.startswith("Skim")]]
    config = DEFAULT | {"labelling": {"method": "leading"}, "jet": jet | {"choice": "all"}}
    quick = tag(events, level, config)
    monkeypatch.setattr(hard_jets, "CROWDED", 0)
    assert_same_jets(quick, tag(events, level, config))
