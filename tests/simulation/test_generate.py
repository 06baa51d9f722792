import json
import os
import shutil

import pytest
from support import DATA, DEFAULT, STOCK, command, run

import colourtag
from colourtag import ColourtagError
from colourtag.simulation import jobs, lhe, listing, programs
from colourtag.simulation.processes import source_of
from colourtag.simulation.recipe import Recipe


def test_missing_programs_are_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = command("generate", "zh", "-o", tmp_path / "out", "-n", 10)
    assert done.returncode == 1 and "install.sh" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("process", "text", "cause"),
    [
        ("ttbr", None, "did you mean"),
        ("mine.mg5", "import model sm", "no `generate` line"),
        ("mine.lhe", "<html>", "not a Les Houches event file"),
    ],
)
def test_what_is_no_process(tmp_path, monkeypatch, process, text, cause):
    monkeypatch.chdir(tmp_path)
    if text:
        (tmp_path / process).write_text(text)
    with pytest.raises(ColourtagError, match=cause):
        colourtag.generate(process, "out", 10)
    assert not (tmp_path / "out").exists()


def test_an_octet_differs_only_in_its_colours():
    (event,) = lhe.events(DATA / "zh_event.lhe")
    before, after = ([line.split() for line in text.splitlines()[2:10]] for text in (event, lhe.as_octet(event)))
    assert [row[6:] for row in before] == [row[6:] for row in after]
    colours = {int(row[0]): (row[4], row[5]) for row in after}
    quark = next(pid for pid in colours if 0 < pid < 5)
    assert colours[5] == colours[quark] != colours[-5] == colours[-quark]
    assert colours[5100021] == (colours[5][0], colours[-5][1])


@pytest.mark.parametrize(
    ("process", "config", "cause"),
    [
        ("zbb", {"jet": {"min_pt": 150}}, r"\(misset = 200\) are safe only for jet.min_pt from 250 GeV, not 150"),
        ("ttbar", {}, r"\(ptllmin = 150\) are safe only for \[channels\]"),
        ("wh", {"base": "vh", "jet": {"min_pt": 160}}, "ptllmin = 150"),
    ],
)
def test_a_selection_past_a_generator_cut_is_refused(tmp_path, process, config, cause):
    choices = {"mass": None, "cuts": "efficient", "energy": 13, "shower": "pythia", "stand_in_pdfs": False, "pileup": 0}
    recipe = Recipe(
        name=process, source=source_of(process), detector_card="", skim=[], seed=1, events_per_job=1, **choices
    )
    metadata = listing.metadata(recipe, 1.0, listing.generator_cuts(recipe, {}))
    with pytest.raises(ColourtagError, match=f"sample 'mine': its generator cuts .*{cause}"):
        run({"mine": {"files": [STOCK], "metadata": metadata}}, tmp_path / "out", DEFAULT | config)


@pytest.mark.simulation
@pytest.mark.skipif(
    not (shutil.which(programs.MADGRAPH) and shutil.which(programs.DELPHES)), reason="needs the programs"
)
def test_a_few_singlets_with_a_crash_and_a_resume(tmp_path, monkeypatch):
    # The real Delphes, behind a script that crashes on its first call.
    card, wrapper = jobs.stock_card(), tmp_path / programs.DELPHES
    wrapper.write_text(f'#!/bin/sh\nmkdir "$0.crashed" && exit 139\nexec {shutil.which(programs.DELPHES)} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    options = {"masses": [70], "events_per_job": 20, "card": card, "progress": False}
    samples = colourtag.generate("singlet", tmp_path / "events", 40, **options)
    assert 0.004 < json.loads(samples.read_text())["singlet_70"]["metadata"]["cross_section_pb"] < 0.007
    jets = run(samples, tmp_path / "out").jets("singlet_70", "truth")
    assert len(set(jets.file.tolist())) == 2 and len(set(jets.event_id.tolist())) == len(jets) > 8
    assert 50 < sorted(jets.mbb)[len(jets) // 2] < 72

    kept, lost = sorted(samples.parent.glob("*.root"))
    written = kept.stat().st_mtime_ns
    lost.unlink()
    colourtag.generate("singlet", tmp_path / "events", 40, **options)
    assert lost.exists() and kept.stat().st_mtime_ns == written
    with pytest.raises(ColourtagError, match="differs in seed"):
        colourtag.generate("singlet", tmp_path / "events", 40, seed=2, **options)


@pytest.mark.simulation
@pytest.mark.skipif(
    not (shutil.which(programs.MADGRAPH) and shutil.which(programs.DELPHES)), reason="needs the programs"
)
def test_thinning_in_the_shower_keeps_the_sum_of_weights(tmp_path):
    colourtag.generate("wh", tmp_path, 1500, progress=False)
    hard = [float(event.splitlines()[1].split()[2]) for event in lhe.events(tmp_path / "work/wh/hard_0.lhe.gz")]
    written = colourtag.read_events(tmp_path / "wh_0000.root").Event.Weight[:, 0].to_numpy()
    assert len(written) < 0.75 * len(hard) and written.sum() == pytest.approx(sum(hard), rel=0.03)
