"""Folders that releases wrote. Never remake them: add a folder for each new format."""

import shutil

import awkward as ak
import numpy as np
import pytest
from support import DATA, DEMO, PAPER, assert_same_jets, run

import colourtag

FORMATS = sorted(DATA.glob("format_*"))


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_old_folders_open_whole(tmp_path, folder):
    old = colourtag.Run(shutil.copytree(folder / "run", tmp_path / "old"))
    again = run(PAPER / "zh.root", tmp_path / "new", level="reco", models=folder / "models", limit_events=100)
    for column in ("event_id", "mbb", *(f"score_{name}" for name in old.taggers("reco"))):
        np.testing.assert_allclose(again.jets("sample")[column], old.jets("zh")[column], rtol=1e-9, atol=1e-5)
    total = old.histogram("zh", "mbb").sum(flow=True).value
    assert total == pytest.approx(ak.sum(old.jets("zh").weight) * old.scale("zh"))
    assert old.histogram("zh", "lund_mean").axes == again.histogram("sample", "lund_mean").axes
    assert colourtag.fit(old, tagger="best")["error"] > 0
    assert colourtag.report(old).exists()


def test_a_run_of_format_1_can_be_replaced(tmp_path):
    folder = shutil.copytree(DATA / "format_1" / "run", tmp_path / "old")
    with pytest.raises(colourtag.ColourtagError, match="an older colourtag"):
        run(PAPER / "zh.root", folder, limit_events=10)
    run(PAPER / "zh.root", folder, limit_events=10, overwrite=True)
    assert {path.parent.name for path in folder.rglob("*.parquet")} == {"sample"}


def test_a_released_skim(tmp_path):
    """The bundled file holds the same events, as skims are written today."""
    released, bundled = DATA / "format_2" / "skim.root", DEMO / "vh" / "zz_qq.root"
    jets = [run(path, tmp_path / path.stem, "vh", level="reco").jets("sample") for path in (released, bundled)]
    assert_same_jets(*jets, ["file"])
