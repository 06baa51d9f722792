"""Against the tables of an independent C++ event loop on ROOT, FastJet and fjcontrib."""

import numpy as np
import pandas as pd
import pytest
from colourtag.analysis.preselection import JET_EXTENT_IN_RADII
from support import DATA, DEMO, LEVELS, STOCK, assert_same_jets, run

from colourtag.analysis import labelling


def assert_matches(jets, table):
    expected = pd.read_csv(table, dtype={"lund_pixels": str}).query("cuts_passed == 3")
    assert len(expected) > 0
    assert jets.entry.tolist() == expected.entry.tolist()
    for column in expected.columns.drop(["entry", "cuts_passed", "lund_pixels"]):
        absolute = 1e-4 if column.startswith("theta") else 1e-9
        np.testing.assert_allclose(jets[column].to_numpy(), expected[column], 1e-5, absolute, err_msg=column)
    assert [" ".join(map(str, pixels)) for pixels in jets.lund_pixels.tolist()] == expected.lund_pixels.fillna(
        ""
    ).tolist()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("sample", ["zh", "zbb"])
def test_demo_events(demo_run, sample, level):
    assert_matches(demo_run.jets(sample, level), DATA / f"demo_{sample}.{level}.csv.gz")


@pytest.mark.parametrize("preselection", [True, False])
def test_stock_file(tmp_path, preselection):
    result = run(STOCK, tmp_path, config={"selection": {"preselection": preselection}})
    for level in LEVELS:
        assert_matches(result.jets("sample", level), DATA / f"stock_zh.{level}.csv")
        assert ("preselection" in result.cutflow["sample"][level]) == preselection


def test_cutflow_without_preselection_is_the_papers(tmp_path):
    result = run(DEMO / "zbb.root", tmp_path, config={"selection": {"preselection": False}})
    for level in LEVELS:
        passed = pd.read_csv(DATA / f"demo_zbb.{level}.csv.gz").cuts_passed
        assert [step["raw"] for step in result.cutflow["sample"][level].values()] == [
            (passed >= n).sum() for n in range(4)
        ]


@pytest.mark.parametrize("kind", ["atlas", "cms", "hepmc2", "hepmc3"])
def test_other_cards_and_programs(tmp_path, kind):
    result = run(DATA / "kinds" / f"{kind}.root", tmp_path)
    for level in LEVELS:
        assert_matches(result.jets("sample", level), DATA / "kinds" / f"{kind}.{level}.csv")


@pytest.mark.parametrize(
    "config",
    [
        {"jet": {"min_pt": 330, "max_rapidity": 0.6}},
        {"jet": {"radius": 1.5, "min_pt": 100}, "subjets": {"max_delta_r": 1.6, "radius": 0.4}},
        {"jet": {"radius": 0.3, "min_pt": 120}},
        {"subjets": {"max_delta_r": 0.3}, "labelling": {"max_delta_r": 0.05}},
        {"labelling": {"method": "hadrons"}},
    ],
)
def test_preselection_loses_no_event(tmp_path, config):
    inputs = [STOCK] if "method" in config.get("labelling", {}) else [STOCK, DEMO / "zbb.root"]
    options = {"level": "reco", "limit_events": 600}
    quick = run(inputs, tmp_path / "on", config=config, **options)
    full = run(inputs, tmp_path / "off", config=config | {"selection": {"preselection": False}}, **options)
    assert_same_jets(quick.jets("sample"), full.jets("sample"))


@pytest.mark.parametrize("level", LEVELS)
def test_jets_stay_well_within_the_extent_that_the_preselection_allows(demo_run, level):
    jets = demo_run.jets("zh", level)
    assert 1 < np.max(np.hypot(jets.constituent_dy, jets.constituent_dphi)) < 0.75 * JET_EXTENT_IN_RADII


def test_subjet_margin_changes_nothing(tmp_path, monkeypatch):
    near = run([STOCK, DEMO / "zbb.root"], tmp_path / "near", level="truth")
    monkeypatch.setattr(labelling, "MARGIN_IN_RADII", 1000)
    whole = run([STOCK, DEMO / "zbb.root"], tmp_path / "whole", level="truth")
    assert_same_jets(near.jets("sample", "truth"), whole.jets("sample", "truth"))
