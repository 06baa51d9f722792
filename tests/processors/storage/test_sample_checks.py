"""Samples whose yield would be wrong."""

import awkward as ak
import numpy as np
import pytest
from support import DATA, PAPER, read_events, run, write_events

from colourtag import ColourtagError


def without_labels(path):
    events = read_events(PAPER / "zh.root", 300, 350)
    return write_events(path, events | {"Particle": events["Particle"][events["Particle"].Status == 1]})


def weighted(path, weights, start=300):
    events = read_events(PAPER / "zh.root", start, start + len(weights))
    return write_events(path, events | {"Event": ak.zip({"Weight": ak.unflatten(np.float32(weights), 1)})})


def test_one_file_without_labels(files, tmp_path):
    with pytest.raises(ColourtagError, match="bare.root: no event has a b parton"):
        run([*files, without_labels(tmp_path / "bare.root")], tmp_path / "out")


def test_every_sample_without_labels_is_named_before_any_work(files, tmp_path):
    fileset = {name: [without_labels(tmp_path / f"{name}.root")] for name in ("one", "two")} | {"good": files}
    with pytest.raises(ColourtagError, match="one.root: no event.*\n.*two.root: no event"):
        run(fileset, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("samples", [{"zh": ["merged", "atlas"]}, {"whole": ["merged"], "part": ["atlas"]}])
def test_a_merged_file_beside_its_part(tmp_path, samples):
    fileset = {name: [DATA / "kinds" / f"{file}.root" for file in names] for name, names in samples.items()}
    with pytest.raises(ColourtagError, match="atlas.root.*holds events of .*merged.root.*count twice"):
        run(fileset, tmp_path)


def test_files_with_weights_of_different_sizes(tmp_path):
    paths = [weighted(tmp_path / "unit.root", [1] * 20), weighted(tmp_path / "small.root", [4e-5] * 20, 400)]
    with pytest.raises(ColourtagError, match="about 1 in .*unit.root, but 4e-05 in .*small.root"):
        run(paths, tmp_path / "out")


def test_weights_that_cancel(tmp_path):
    path = weighted(tmp_path / "mixed.root", [1, -1] * 50 + [1])
    with pytest.raises(ColourtagError, match="sample 'zh': its event weights cancel"):
        run({"zh": {"files": [path], "metadata": {"cross_section_pb": 1}}}, tmp_path / "out")


def test_a_built_in_process_may_have_files_that_were_thinned_differently(tmp_path):
    files = [weighted(tmp_path / "small.root", [1] * 20), weighted(tmp_path / "large.root", [15] * 20, start=400)]
    finished = run({"zjet": {"files": files, "metadata": {"generator": {"built_in": "zjet"}}}}, tmp_path / "out")
    assert finished.info["samples"]["zjet"]["sum_weights"] == 320
