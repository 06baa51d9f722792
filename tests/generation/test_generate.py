import json
import os
import shutil

import pytest
from support import command, run

import colourtag
from colourtag import ColourtagError
from colourtag.generation import programs


def test_missing_programs_are_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = command("generate", "zh", "-o", tmp_path / "out", "-n", 10)
    assert done.returncode == 1 and "install.sh" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.simulation
@pytest.mark.skipif(
    not (shutil.which(programs.MADGRAPH) and shutil.which(programs.DELPHES)), reason="needs the programs"
)
def test_a_few_singlets_with_a_crash_and_a_resume(tmp_path, monkeypatch):
    # The real Delphes, behind a script that crashes on its first call.
    card, wrapper = programs.atlas_card(), tmp_path / programs.DELPHES
    wrapper.write_text(f'#!/bin/sh\nmkdir "$0.crashed" && exit 139\nexec {shutil.which(programs.DELPHES)} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    options = {"masses": [70], "events_per_job": 20, "card": card, "progress": False}
    samples = colourtag.generate("singlet", tmp_path / "events", 40, **options)
    assert 0.002 < json.loads(samples.read_text())["singlet_70"]["metadata"]["cross_section_pb"] < 0.005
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
