"""The docs' examples run as written."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from support import ROOT, command

import colourtag
from colourtag.analysis.settings import Settings
from colourtag.common.typed_files import read_json
from colourtag.processors.configuration import load_analysis, load_settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A folder with what the examples read of the repository."""
    (tmp_path / "colourtag").mkdir()
    for name in ("samples.json", "tests", "colourtag/demo_events"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def follow(page):
    names = {}
    for language, title, code in blocks(ROOT / "docs" / page):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "bash":
            subprocess.run(["bash", "-ec", code], check=True)
    return names


def test_analysis_page(clone):
    assert len(follow("analysis.md")["events"]) > 3


def test_tutorial(clone):
    follow("tutorial.md")
    cutflow = colourtag.Run("with_regions").cutflow["zh"]["reco"]
    assert cutflow["all"]["raw"] > cutflow["missing_momentum"]["raw"] > cutflow["back_to_back"]["raw"] > 0
    assert "trigger" in Path("with_regions/fit/ranking.csv").read_text()
    result = colourtag.Run("with_tagger")
    signal, background = (result.jets(name).score_girth_bdt.to_numpy() for name in ("zh", "zbb"))
    assert (signal[:, None] > background).mean() > 0.8
    assert result.histogram("zh", "girth").sum().value > 0 and "best" in result.taggers("reco")


@pytest.mark.filterwarnings("ignore:Skipping .* as it is not interpretable")
def test_python_page(clone):
    assert follow("python.md")["output"]["events"] == 30


@pytest.mark.filterwarnings("ignore:Missing cross-reference")
def test_nanoaod_page(clone, stock):
    """On our own jets, laid out as PFNano has them, with one more candidate that PUPPI rejects."""
    jets = stock.jets("sample")
    kinematics = {"pt": jets.constituent_pt, "eta": jets.constituent_dy + jets.jet_y}
    kinematics |= {"phi": jets.constituent_dphi + jets.jet_phi, "mass": 0.0, "charge": jets.constituent_charge}
    candidates = ak.zip(kinematics | {"puppiWeight": 1.0})
    candidates = ak.concatenate([candidates, ak.with_field(candidates[:, :1], 0.0, "puppiWeight")], axis=1)
    index = ak.values_astype(ak.local_index(candidates.pt), np.int32)
    branches = dict.fromkeys(["run", "luminosityBlock", "event"], np.arange(len(jets))) | {
        "FatJet": ak.from_regular(ak.zip(dict.fromkeys(("pt", "eta", "phi", "mass"), jets.jet_pt))[:, None]),
        "PFCands": candidates,
        "FatJetPFCands": ak.zip({"pFCandsIdx": index, "jetIdx": 0 * index}),
    }
    with uproot.recreate("pfnano.root") as file:
        file.mktree("Events", {name: ak.type(array).content for name, array in branches.items()}).extend(branches)
    output = follow("nanoaod.md")["output"]
    np.testing.assert_allclose(output["tau21"], jets.tau21, atol=0.02)
    np.testing.assert_allclose(output["jet_mass"], jets.jet_mass, rtol=0.03)  # these candidates are massless


@pytest.mark.slow
def test_the_additions_to_the_package(tmp_path):
    shutil.copytree(ROOT / "colourtag", tmp_path / "colourtag")
    for _, title, code in blocks(ROOT / "docs" / "development.md"):
        with (tmp_path / "colourtag" / title).open("a") as file:
            file.write(code)
    for arguments in (
        ["run", ROOT / "samples.json", "-o", "out", "--level", "reco"],
        ["fit", "out", "--tagger", "balance"],
        ["train", "out", "-o", "models", "--taggers", "small"],
    ):
        assert (done := command(*arguments, cwd=tmp_path)).returncode == 0, done.stderr
    assert read_json(tmp_path / "models" / "reco" / "small" / "card.json")["figures"]["auc"][0] > 0.7


@pytest.mark.slow
def test_fit_page(clone):
    follow("fit.md")
    assert (clone / "out" / "fit" / "datacard.txt").exists()


@pytest.mark.simulation
@pytest.mark.skipif(not shutil.which("mg5_aMC"), reason="needs the programs")
def test_own_process_page(clone):
    follow("own-process.md")
    assert read_json(clone / "scalar" / "fit" / "results.json")["expected_significance"] > 1


def test_settings_page_has_every_default():
    ((_, _, text),) = blocks(ROOT / "docs" / "settings.md")
    listed = tomllib.loads(text)
    assert load_settings(listed) == Settings()
    channels = listed.pop("channels")
    assert load_analysis("vh").parameters["channels"] | {"use": []} == channels
    assert {f"{name}.{key}" for name, section in listed.items() for key in section} == Settings().flat().keys() - {
        "fit.bins",
        "b_tagging.jets",
        "fit.cut",
        "fit.mass_range",
        "fit.signal_mass",
        "fit.transfer_factor",
        "systematics.background_tagger_efficiency",
    }


def test_outputs_page_has_every_column(demo_run):
    page = (ROOT / "docs" / "outputs.md").read_text()
    assert [
        name for name in demo_run.jets("zh").fields if f"`{name}`" not in page and not re.search("^score_|_b$", name)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_settings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for language, _, text in blocks(page):
        if language == "toml":
            assert isinstance(load_settings(tomllib.loads(text)), Settings)
