"""The docs' examples run as written."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT

import colourtag
from colourtag.analysis.settings import Settings
from colourtag.processors.configuration import load_settings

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


def test_tutorial(clone):
    follow("tutorial.md")
    result = colourtag.Run("with_tagger")
    signal, background = (result.jets(name).score_girth_bdt.to_numpy() for name in ("zh", "zbb"))
    assert (signal[:, None] > background).mean() > 0.85
    assert result.histogram("zh", "girth").sum().value > 0 and "best" in result.taggers("reco")


@pytest.mark.filterwarnings("ignore:Skipping .* as it is not interpretable")
def test_python_page(clone):
    assert follow("python.md")["output"]["events"] == 30


@pytest.mark.slow
def test_fit_page(clone):
    follow("fit.md")
    assert (clone / "out" / "fit" / "datacard.txt").exists()


def test_settings_page_has_every_default():
    ((_, _, text),) = blocks(ROOT / "docs" / "settings.md")
    listed = tomllib.loads(text)
    assert load_settings(listed) == Settings()
    assert {f"{name}.{key}" for name, section in listed.items() for key in section} == Settings().flat().keys() - {
        "fit.cut"
    }


def test_outputs_page_has_every_column(paper_run):
    page = (ROOT / "docs" / "outputs.md").read_text()
    assert [
        name for name in paper_run.jets("zh").fields if f"`{name}`" not in page and not re.search("^score_|_b$", name)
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
