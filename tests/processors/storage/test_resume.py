"""A run folder under repeated, extended, changed and killed commands."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from support import COMMAND, PAPER, assert_same_run, paper_samples, read_events, run, split_file, write_events

import colourtag
from colourtag import ColourtagError
from colourtag.common.locks import sole_writer


def reuse(result):
    return result.info["timing"]["chunks_reused"], result.info["timing"]["chunks"]


def test_adding_files_processes_only_those(files, tmp_path):
    run(files[:2], tmp_path / "out")
    extended = run(files, tmp_path / "out")
    assert reuse(extended) == (2, 4)
    assert_same_run(extended, run(files, tmp_path / "fresh"))


def test_a_changed_file_is_done_again(files, tmp_path):
    run(files, tmp_path / "out")
    write_events(files[1], read_events(PAPER / "zh.root", 500, 550))
    again = run(files, tmp_path / "out")
    assert reuse(again) == (3, 4)
    assert_same_run(again, run(files, tmp_path / "fresh"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"config": {"jet": {"min_pt": 300}}}, "jet.min_pt = 250.0, not 300.0"),
        ({"level": "reco"}, "levels"),
        ({"models": "shipped"}, "tagger"),
        ({"limit_files": 2}, "part_0002.root"),
        ({"limit_events": 60}, "--limit-events"),
        ({"observables": [colourtag.Observable("twice", lambda jets: 2 * jets.mbb, (1, 0, 1))]}, "observable twice"),
    ],
)
def test_a_different_run_needs_overwrite(files, tmp_path, change, named):
    record = (run(files, tmp_path / "out").path / "run.json").read_bytes()
    with pytest.raises(ColourtagError, match=f"different run.*{named}"):
        run(files, tmp_path / "out", **change)
    assert (tmp_path / "out" / "run.json").read_bytes() == record
    assert_same_run(run(files, tmp_path / "out", overwrite=True, **change), run(files, tmp_path / "fresh", **change))


def test_a_fit_stays_only_while_it_is_true(tmp_path):
    def again(**zbb):
        return run(paper_samples(zbb=zbb), tmp_path / "out", level="reco", limit_events=400)

    colourtag.fit(again(), tagger="none")
    assert (again().path / "fit").exists()
    rescaled = again(k_factor=2)
    assert reuse(rescaled) == (3, 3) and not (rescaled.path / "fit").exists()


def test_a_foreign_folder_is_never_written(files, tmp_path):
    before = sorted(tmp_path.iterdir())
    with pytest.raises(ColourtagError, match="not empty"):
        run(files, tmp_path, overwrite=True)
    assert sorted(tmp_path.iterdir()) == before


def test_one_writer_at_a_time(files, tmp_path):
    with sole_writer(tmp_path / "out"), pytest.raises(ColourtagError, match="another colourtag command"):
        run(files, tmp_path / "out")


def test_a_file_counts_once_under_any_path(files, tmp_path):
    (tmp_path / "link.root").symlink_to(files[0])
    copy = shutil.copy(files[0], tmp_path / "copy.root")
    for limit in (None, 80):
        result = run(
            [files[0], files[0], tmp_path / "link.root", copy, files[1]], tmp_path / f"out{limit}", limit_events=limit
        )
        assert_same_run(result, run(files[:2], tmp_path / f"fresh{limit}", limit_events=limit))
        assert result.info["duplicate_files"] == [{"path": str(copy), "copy_of": files[0]}]
    for other in (files[0], str(copy)):
        with pytest.raises(ColourtagError, match="would count twice"):
            run({"one": [files[0]], "two": [other]}, tmp_path / "shared")


@pytest.mark.parametrize("kills", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_sigkill_at_random_moments(tmp_path, kills):
    """Each trial kills the client or a worker, some time after the first results, then repeats the command."""
    inputs = split_file(PAPER / "zh.root", tmp_path / "in", 20, 100)
    (tmp_path / "s.toml").write_text("base = 'paper'\n[input]\nchunk_size = 25")
    expected, chance, hits = run(inputs, tmp_path / "undisturbed"), random.Random(1), 0
    for trial in range(3 * kills):
        output, of_worker = tmp_path / f"out{trial}", trial % 2 == 1
        workers = ["--workers", "2" if of_worker or trial % 4 == 2 else "1"]
        arguments = [
            *COMMAND,
            "run",
            *inputs,
            "-o",
            output,
            "--models",
            "none",
            "--config",
            tmp_path / "s.toml",
            *workers,
        ]
        client = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        ledger = output / "chunks.sqlite"
        while client.poll() is None and not (ledger.exists() and ledger.stat().st_size > 150_000):
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 1.0 if of_worker else 2.0))
        children = client.children(recursive=True) if client.poll() is None else []
        # The first two are the cluster's keeper and its scheduler.
        victims = sorted(children, key=lambda child: child.pid)[2:] if of_worker else [client]
        if victims and client.poll() is None:
            os.kill(chance.choice(victims).pid, signal.SIGKILL)
            hits += 1
        assert client.wait(120) in ((0,) if of_worker else (0, -signal.SIGKILL))
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=5)[1])
        assert_same_run(run(inputs, output, config=tmp_path / "s.toml"), expected)
        assert not list(Path(output).rglob("*.partial"))
        if hits == kills:
            break
    assert hits == kills
