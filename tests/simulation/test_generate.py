"""The built-in processes, and where jobs run."""

import json
import shutil
import threading
import time
from contextlib import suppress

import distributed
import numpy as np
import psutil
import pytest
import uproot
from cards_support import generate, needs_programs
from support import DATA, DEFAULT, STOCK, command, run

import colourtag
from colourtag import ColourtagError
from colourtag.simulation import channels, lhe, listing, sources
from colourtag.simulation.delphes_card import DelphesCard
from colourtag.simulation.jobs import JobSummary
from colourtag.simulation.recipe import Choices, Recipe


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
    (event,) = lhe.read_events(DATA / "zh_event.lhe")
    before, after = ([line.split() for line in text.splitlines()[2:10]] for text in (event, lhe.as_octet(event)))
    assert np.allclose(*([list(map(float, row[6:])) for row in rows] for rows in (before, after)), rtol=1e-8)
    colours = {int(row[0]): (row[4], row[5]) for row in after}
    quark = next(pid for pid in colours if 0 < pid < 5)
    assert colours[5] == colours[quark] != colours[-5] == colours[-quark]
    assert colours[5100021] == (colours[5][0], colours[-5][1])


@pytest.mark.parametrize(
    ("process", "masses", "cause"),
    [("zprime", [], "needs --mass"), ("zh", [100], "takes no --mass"), ("x_hh", [200], "from 260 to 6000 GeV")],
)
def test_masses_that_do_not_suit_a_process(tmp_path, process, masses, cause):
    with pytest.raises(ColourtagError, match=cause):
        colourtag.generate(process, tmp_path / "out", 10, masses=masses)


@pytest.mark.parametrize(
    ("process", "config", "cause"),
    [
        ("zbb", {"jet": {"min_pt": 150}}, r"\(misset = 200\) are safe only for jet.min_pt from 250 GeV, not 150"),
        ("ttbar", {}, r"\(ptllmin = \d+\) are safe only for \[channels\]"),
        ("wh", {"base": "vh", "jet": {"min_pt": 160}}, "ptllmin = "),
    ],
)
def test_a_selection_past_a_generator_cut_is_refused(tmp_path, process, config, cause):
    recipe = Recipe(Choices(), sources.built_in_source(process, None, True, None), DelphesCard(), None)
    metadata = listing.metadata(recipe, [(JobSummary(cross_section_pb=1, energy_tev=13), 1)], {}).model_dump()
    with pytest.raises(ColourtagError, match=f"sample 'mine': its generator cuts .*{cause}"):
        run({"mine": {"files": [STOCK], "metadata": metadata}}, tmp_path / "out", DEFAULT | config)


def test_resampling_keeps_each_events_weight_on_average():
    random = np.random.default_rng(1)
    weights = np.array([0.1, 0.2, 0.5, 1, 1, 2, 9])
    kept = np.zeros((2000, len(weights)))
    for trial in kept:
        rows, new_weights = channels.resampled(weights, 4, random)
        assert len(set(rows)) == 4
        trial[rows] = new_weights
    assert kept.sum(axis=1) == pytest.approx(weights.sum())
    assert kept.mean(axis=0) == pytest.approx(weights, abs=0.05)


def test_an_edit_in_the_samples_file_stays_and_the_rest_follows_the_events(tmp_path):
    first = {"cross_section_pb": 1.07, "k_factor": 1.0}
    listing.list_sample(tmp_path, "mine", ["a.root"], first | {"k_factor": 1.3}, {}, None)
    listing.list_sample(tmp_path, "mine", ["a.root", "b.root"], first | {"cross_section_pb": 1.0}, first, "signal")
    metadata = listing.listed_samples(tmp_path)["mine"]["metadata"]
    assert metadata == {"cross_section_pb": 1.0, "k_factor": 1.3, "role": "signal"}


@needs_programs
def test_a_few_singlets_with_a_resume(tmp_path):
    options = {"masses": [70], "events_per_job": 30, "skim": False}
    assert 0.004 < generate("singlet", tmp_path, 60, **options)["cross_section_pb"] < 0.008
    jets = run(tmp_path / "samples.json", tmp_path / "out").jets("singlet_70", "truth")
    assert len(set(jets.file.tolist())) == 2 and len(set(jets.event_id.tolist())) == len(jets) > 8
    assert 50 < np.median(jets.mbb) < 72

    kept, lost = sorted(tmp_path.glob("*.root"))
    written = kept.stat().st_mtime_ns
    lost.unlink()
    generate("singlet", tmp_path, 60, **options)
    assert lost.exists() and kept.stat().st_mtime_ns == written


@needs_programs
def test_bias_and_thinning_keep_the_cross_section(tmp_path):
    unweighted_pb = 0.409  # from plain MadGraph
    assert generate("zbb", tmp_path, 2000)["cross_section_pb"] == pytest.approx(unweighted_pb, rel=0.08)
    hard_weights = [lhe.weight(event) for event in lhe.read_events(tmp_path / "work/zbb/hard_0.lhe.gz")]
    sample = run(tmp_path / "samples.json", tmp_path / "out", DEFAULT).info["samples"]["zbb"]
    assert sample["events"] < len(hard_weights) / 2
    assert sample["sum_weights"] == pytest.approx(sum(hard_weights), rel=0.08)


@needs_programs
@pytest.mark.parametrize(("process", "mass", "jet_mass"), [("zprime", 60, 60), ("x_hh", 1500, 125)])
def test_the_signals_of_the_searches(tmp_path, process, mass, jet_mass):
    config = DEFAULT | {"jet": {"radius": 0.8, "min_pt": 450, "max_rapidity": 2.4, "choice": "all"}}
    assert generate(process, tmp_path, 150, masses=[mass], config=config)["mass_gev"] == mass
    jets = run(tmp_path / "samples.json", tmp_path / "out", config).jets(f"{process}_{mass}", "truth")
    assert len(jets) > 10 and np.median(jets.jet_softdrop_mass) == pytest.approx(jet_mass, rel=0.15)


def contents(folder):
    """All that a folder's samples hold. The files' bytes differ in their dates."""
    trees = {path.name: uproot.open(path)["Delphes"].arrays().tolist() for path in folder.glob("*.root")}
    return json.loads((folder / "samples.json").read_text()), trees


def kill_a_busy_worker(killed):
    """One of this process's own descendants, once it has started the simulation program."""
    deadline = time.monotonic() + 300
    while not killed and time.monotonic() < deadline:
        time.sleep(0.05)
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if not killed and process.name() == "simulate":
                    killed.append(process.parent())
                    killed[0].kill()


@needs_programs
def test_a_sample_is_the_same_on_any_workers_even_if_one_is_killed(tmp_path):
    options = {"events_per_job": 100}
    generate("zbb", tmp_path / "alone", 300, **options)
    alone = contents(tmp_path / "alone")
    assert len(alone[1]) == 3

    killed = []
    threading.Thread(target=kill_a_busy_worker, args=[killed], daemon=True).start()
    generate("zbb", tmp_path / "local", 300, workers=2, **options)
    assert killed and contents(tmp_path / "local") == alone

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        generate("zbb", tmp_path / "given", 300, scheduler=cluster.scheduler_address, **options)
    assert contents(tmp_path / "given") == alone


@needs_programs
@pytest.mark.condor
@pytest.mark.skipif(not shutil.which("condor_submit"), reason="needs an HTCondor pool")
def test_a_sample_is_the_same_on_htcondor(tmp_path):
    settings = tmp_path / "condor.toml"
    settings.write_text('workers = 2\nhost = "127.0.0.1"\ndisk = "1 GB"\n[submit]\ngetenv = true\n')
    generate("zbb", tmp_path / "alone", 300, events_per_job=100)
    generate("zbb", tmp_path / "pool", 300, events_per_job=100, condor=settings)
    assert contents(tmp_path / "pool") == contents(tmp_path / "alone")
