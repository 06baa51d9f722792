"""Files that cannot be read, in whole or in part."""

import resource
import shutil
import subprocess
from pathlib import Path

import pytest
import uproot
from support import COMMAND, DATA, STOCK, assert_same_run, command, read_events, run, write_events

import colourtag
from colourtag import ColourtagError
from colourtag.processors.storage.publishing import Publisher


def crashed(path):
    shutil.copy(DATA / "crashed_job.root", path)


def truncated(path):
    path.write_bytes(STOCK.read_bytes()[:1_500_000])


def not_root(path):
    path.write_text("<html>Not found</html>")


def zero_bytes(path):
    path.touch()


def corrupt_basket(path):
    with uproot.open(STOCK) as file:
        middle = int(file["Delphes"]["Particle.Eta"].member("fBasketSeek")[1]) + 2000
    content = bytearray(STOCK.read_bytes())
    content[middle : middle + 4] = b"\0\0\0\0"
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (crashed, "no tree 'Delphes'"),
        (truncated, "truncated"),
        (not_root, "not a readable ROOT file"),
        (zero_bytes, "not a readable ROOT file"),
        (corrupt_basket, "cannot read Particle.Eta"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_is_kept(files, tmp_path, damage, cause):
    bad, output, config = tmp_path / "bad.root", tmp_path / "out", {"input": {"chunk_size": 10}}
    damage(bad)

    def fileset(paths):
        return {"zh": {"files": list(map(str, paths)), "metadata": {"cross_section_pb": 1.0}}}

    with pytest.raises(ColourtagError, match=f"bad.root: .*{cause}"):
        run(fileset([bad, files[0]]), output, config=config)
    assert {path.name for path in output.iterdir()} <= {"chunks.sqlite", ".lock"}

    skipped = run(fileset([bad, files[0]]), output, config=config, skip_bad_files=True)
    assert skipped.info["timing"]["chunks_reused"] >= 5
    assert [file["path"] for file in skipped.info["skipped_files"]] == [str(bad)]
    assert_same_run(skipped, run(fileset(files[:1]), tmp_path / "good"))
    assert not run(fileset(files[:1]), output, config=config).info["skipped_files"]


def test_a_file_that_vanishes_mid_run(files, tmp_path, monkeypatch):
    record = Publisher.take

    def remove_then_record(*arguments):
        Path(files[2]).unlink(missing_ok=True)
        return record(*arguments)

    monkeypatch.setattr(Publisher, "take", remove_then_record)
    with pytest.raises(ColourtagError, match="part_0002.root: .*no such file"):
        run(files, tmp_path / "out")
    result = run(files, tmp_path / "out", skip_bad_files=True)
    assert (result.info["samples"]["sample"]["events"], result.info["timing"]["chunks_reused"]) == (150, 3)


def test_a_disk_that_takes_no_more(files, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    expected = run(files, tmp_path / "fresh")
    arguments = [*COMMAND, "run", *files, "-o", tmp_path / "out", "--models", "none", "--config", "paper"]
    done = subprocess.run(arguments, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert done.returncode == 1 and "chunks.sqlite" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out" / "run.json").exists()
    resumed = run(files, tmp_path / "out")
    assert resumed.info["timing"]["chunks_reused"] > 0
    assert_same_run(resumed, expected)


def test_faults_found_before_the_work_leave_no_folder(files, tmp_path):
    done = command("run", files[0], "missing.root", "-o", "out", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, f"error: {tmp_path / 'missing.root'}: no such file\n")
    with pytest.raises(ColourtagError, match="towers.root: no branch EFlowTrack.PT"):
        run([DATA / "kinds" / "towers.root", *files], tmp_path / "out")
    with pytest.raises(ColourtagError, match="'zh' holds only jets above 300"):
        run({"zh": {"files": files, "metadata": {"skim_jet_pt": 300}}}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_no_events_and_no_selected_events_are_fine(tmp_path):
    empty = write_events(tmp_path / "empty.root", {name: array[:0] for name, array in read_events(STOCK).items()})
    result = run(
        {"empty": [empty], "hard": [STOCK]}, tmp_path / "out", models="shipped", config={"jet": {"min_pt": 5000}}
    )
    for sample in result.samples:
        assert len(result.jets(sample)) == 0 and "score_best" in result.jets(sample).fields
    assert "hard, reco: none of its 30 events passed the selection" in result.info["warnings"]
    assert colourtag.report(result).exists()


def test_a_limit_passes_over_a_damaged_first_file(files, tmp_path):
    corrupt_basket(tmp_path / "bad.root")
    result = run([tmp_path / "bad.root", *files], tmp_path / "out", limit_events=30, skip_bad_files=True)
    assert_same_run(result, run(files, tmp_path / "good", limit_events=30))


def test_steps_past_the_end_read_to_the_end(files, tmp_path):
    fileset = {"zh": {"files": {files[0]: {"object_path": "Delphes", "steps": [[10, 30], [30, 500]]}}}}
    result = run(fileset, tmp_path / "out", config={"input": {"chunk_size": 25}})
    assert result.info["samples"]["zh"]["events"] == 40
