"""Against the tables of an independent C++ event loop on ROOT, FastJet and fjcontrib."""

import numpy as np
import pandas as pd
import pytest
from support import DATA, LEVELS, PAPER, STOCK, assert_same_jets, read_events, run, tag

from colourtag.analysis.objects import subjets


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
def test_skims(paper_run, sample, level):
    assert_matches(paper_run.jets(sample, level), PAPER / f"{sample}.{level}.csv.gz")


@pytest.mark.parametrize("preselection", [True, False])
def test_stock_file(tmp_path, preselection):
    result = run(STOCK, tmp_path, config={"selection": {"preselection": preselection}})
    for level in LEVELS:
        assert_matches(result.jets("sample", level), DATA / f"stock_zh.{level}.csv")
        assert ("preselection" in result.cutflow["sample"][level]) == preselection


def test_cutflow_without_preselection_is_the_papers(tmp_path):
    result = run(PAPER / "zbb.root", tmp_path, config={"selection": {"preselection": False}})
    for level in LEVELS:
        passed = pd.read_csv(PAPER / f"zbb.{level}.csv.gz").cuts_passed
        assert [step["raw"] for step in result.cutflow["sample"][level].values()] == [
            (passed >= n).sum() for n in range(4)
        ]


@pytest.mark.parametrize("kind", ["atlas", "cms", "hepmc2", "hepmc3"])
def test_other_cards_and_programs(tmp_path, kind):
    result = run(DATA / "kinds" / f"{kind}.root", tmp_path)
    for level in LEVELS:
        assert_matches(result.jets("sample", level), DATA / "kinds" / f"{kind}.{level}.csv")


@pytest.mark.parametrize("level", LEVELS)
def test_hadron_labels_and_baselines(level):
    jets = tag(read_events(STOCK), level, {"labelling": {"method": "hadrons"}})
    assert_matches(jets, DATA / f"stock_zh.{level}.hadrons.csv")


@pytest.mark.parametrize("level", LEVELS)
def test_jets_stay_well_within_the_extent_that_the_preselection_allows(paper_run, level):
    jets = paper_run.jets("zh", level)
    assert 1 < np.max(np.hypot(jets.constituent_dy, jets.constituent_dphi)) < 0.75 * subjets.EXTENT_IN_RADII


def test_subjet_margin_changes_nothing(tmp_path, monkeypatch):
    near = run(PAPER / "zbb.root", tmp_path / "near", level="truth")
    monkeypatch.setattr(subjets, "MARGIN_IN_RADII", 1000)
    whole = run(PAPER / "zbb.root", tmp_path / "whole", level="truth")
    assert_same_jets(near.jets("sample", "truth"), whole.jets("sample", "truth"))
