"""What a command may replace, and what it must leave or keep."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, ROOT, STOCK, assert_same_run, command, paper_samples, run

import colourtag
from colourtag import ColourtagError
from colourtag.common import fingerprints


def contents(folder):
    """With the times of writing; the ledger is no result."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in ("chunks.sqlite", ".lock"))
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def test_a_finished_run_is_not_rewritten_and_holds_its_jets_once(files, tmp_path):
    before = contents(run(files, tmp_path / "out").path)
    assert run(files, tmp_path / "out").info["timing"]["is_unchanged"] and contents(tmp_path / "out") == before
    tables = sum(path.stat().st_size for path in (tmp_path / "out").rglob("*.parquet"))
    assert (tmp_path / "out" / "chunks.sqlite").stat().st_size < tables / 4


def test_old_results_stay_when_a_repeat_fails(files, tmp_path):
    before = contents(run(files, tmp_path / "out").path)
    typo = colourtag.Observable("typo", lambda jets: jets.mbb if jets.file[0] == files[0] else jets.mb, (1, 0, 1))
    with pytest.raises(ColourtagError, match="'typo': there is no field 'mb'"):
        run(files, tmp_path / "out", observables=[typo], overwrite=True)
    Path(files[1]).write_bytes(b"root")
    with pytest.raises(ColourtagError, match="part_0001.root"):
        run(files, tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_users_own_files_stay(tmp_path):
    folder = run(paper_samples(), tmp_path / "out", level="reco", limit_events=400).path
    colourtag.fit(folder, tagger="none")
    own = [
        folder / name for name in ("jets/notes.txt", "jets/reco/zh/mine.parquet", "variations/x", "fit/combine.root")
    ]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    colourtag.fit(folder, tagger="none", bins=5)
    run(STOCK, folder, overwrite=True)
    assert all(path.read_text() == "mine" for path in own) and not (folder / "fit" / "results.json").exists()


def test_another_programs_folder_is_not_taken_for_ours(files, tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("run.json", "cutflow.json"):
        (tmp_path / "out" / name).write_text('{"format_version": 1}')
    with pytest.raises(ColourtagError, match="holds no colourtag run"):
        run(files, tmp_path / "out", overwrite=True)


def test_an_edit_to_a_module_that_an_observable_imports_is_noticed(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import colourtag, helper\nscaled = colourtag.Observable('scaled', lambda j: helper.scaled(j), (1, 0, 1))"
    )
    arguments = ["run", STOCK, "-o", "out", "--models", "none", "--observables", "mine.py", "--overwrite"]
    for factor in (2, 30):
        (tmp_path / "helper.py").write_text(f"def scaled(jets):\n    return {factor} * jets.mbb")
        assert command(*arguments, cwd=tmp_path).returncode == 0
        jets = colourtag.Run(tmp_path / "out").jets("sample")
        assert jets.scaled.tolist() == (factor * jets.mbb).tolist()


def test_chunks_survive_what_cannot_change_them(files, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    run([shutil.move(path, project) for path in files], project / "out")
    moved = project.rename(tmp_path / "moved")
    inputs, config = sorted(map(str, moved.glob("*.root"))), {"fit": {"bins": 5}, "systematics": {"luminosity": 0.1}}
    again = run(inputs, moved / "out", config)
    assert again.info["timing"]["chunks_reused"] == 4 and again.settings.fit.bins == 5
    assert_same_run(again, run(inputs, tmp_path / "fresh"))


def test_a_comment_is_no_change_of_code(tmp_path):
    texts = ["x = 1\n", "# why\nx = 1  # because\n", "x = 2\n"]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.py").write_text(text)
    plain, commented, changed = (fingerprints.of_sources([path]) for path in sorted(tmp_path.iterdir()))
    assert plain == commented != changed


def test_a_damaged_ledger_costs_only_time(files, tmp_path):
    (run(files, tmp_path / "out").path / "chunks.sqlite").write_bytes(b"damaged" * 1000)
    assert_same_run(run(files, tmp_path / "out"), run(files, tmp_path / "fresh"))


def test_a_file_system_without_locks(files, tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    assert len(run(files[0], tmp_path / "out").jets("sample")) > 0


def test_nowhere_to_cache_compiled_code(tmp_path):
    """A file stands where each cache folder would be, which stops root too."""
    (tmp_path / "colourtag" / "analysis").mkdir(parents=True)
    for name in ("__init__.py", "analysis/__init__.py", "analysis/arrays.py", "analysis/kinematics.py"):
        shutil.copy(ROOT / "colourtag" / name, tmp_path / "colourtag" / name)
    for blocked in ("colourtag/analysis/__pycache__", "home"):
        (tmp_path / blocked).touch()
    script = (
        "import numpy\nfrom colourtag.analysis import kinematics\nprint(kinematics.polar(numpy.array([[3., 4, 0, 5]])))"
    )
    variables = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.stdout.startswith("[[5."), done.stderr


def test_demo_has_the_overwrite_that_it_advises(files, tmp_path):
    run(files, tmp_path / "out")
    done = subprocess.run([*COMMAND, "demo", "-o", tmp_path / "out"], capture_output=True, text=True)
    assert done.returncode == 1 and "--overwrite" in done.stderr
    finished, results, page = colourtag.demo(tmp_path / "out", overwrite=True)
    assert "zbb" in finished.samples and results["expected_significance"] > 1 and "Signal strength" in page.read_text()
