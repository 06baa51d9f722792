"""Samples and settings files as people, and Coffea's tools, write them."""

import gzip
import json
from pathlib import Path

import pytest
from coffea.dataset_tools import preprocess, slice_chunks
from support import DEMO, PAPER, ROOT, run

from colourtag import ColourtagError
from colourtag.analysis.settings import Settings
from colourtag.processors.configuration import load_settings
from colourtag.processors.inputs.samples import load_samples


def written(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "entry",
    [
        ["a.root", "b.root"],
        "?.root",
        {"files": ["*.root", "./a.root"], "metadata": None},
        {"files": {"a.root": "Delphes", "b.root": {"object_path": "Delphes"}}},
        {"files": ["a.root:Delphes", " b.root "], "treename": "Delphes"},
    ],
)
def test_forms_of_a_sample(tmp_path, entry):
    folder = tmp_path / "odd [name]"
    folder.mkdir()
    paths = [str(written(folder, name, "")) for name in ("a.root", "b.root")]
    (sample,) = load_samples(written(folder, "samples.json", json.dumps({"zh": entry})))
    assert [file.path for file in sample.files] == paths


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_spellings(tmp_path, encoding):
    text = '{"zh": {"files": ["é.root"],\r\n "metadata": {"role": " Signal", "cross_section_pb": "1e-3"}}}'
    (sample,) = load_samples(written(tmp_path, "samples.json", text.encode(encoding)))
    assert (Path(sample.files[0].path).name, sample.metadata.role, sample.metadata.cross_section_pb) == (
        "é.root",
        "signal",
        0.001,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"zh": {"files": ["a.root"],}}', "not valid JSON.*line 1"),
        ('{"zh": ["a.root"], "zh": ["b.root"]}', "'zh' is given twice"),
        ('{"zh": {"file": ["a.root"]}}', "unknown key 'file'; did you mean 'files'"),
        ('{"zh": {"files": ["a.root"], "metadata": {"cross_section": 1}}}', "did you mean 'cross_section_pb'"),
        ('{"zh": {"files": ["a.root"], "metadata": {"cross_section_pb": "0,1"}}}', "cross_section_pb.*'0,1'"),
        ('{"zh": {"files": ["a.root"], "metadata": {"cross_section_pb": NaN}}}', "cross_section_pb.*finite"),
        ('{"zh": {"files": ["a.root"], "metadata": {"k_factor": true}}}', "k_factor"),
        ('{"zh": {"files": ["a.root"], "metadata": {"role": "sig"}}}', "role.*'signal'"),
        ('{"zh": {"files": []}}', "zh.files"),
        ('{"zh": ["no*.root"]}', r"no\*.root: no file matches"),
        ('{"../up": ["a.root"]}', "the name '../up'"),
        ('{"<script>": ["a.root"]}', "the name '<script>'"),
        ('{"Z bb": ["a.root"]}', "the name 'Z bb'"),
        ("[]", "dictionary"),
        ("{}", "at least 1"),
    ],
)
def test_wrong_samples(tmp_path, text, cause):
    with pytest.raises(ColourtagError, match=f"samples.json.*{cause}"):
        load_samples(written(tmp_path, "samples.json", text))


def test_fileset_from_coffeas_preprocessing(tmp_path):
    fileset = {"zh": {"files": {str(PAPER / "zh.root"): "Delphes"}, "metadata": {"role": "signal", "year": 2018}}}
    available, _ = preprocess(fileset, step_size=100, scheduler="synchronous")
    sliced = slice_chunks(available, slice(1, 3))
    steps = sliced["zh"]["files"][str(PAPER / "zh.root")]["steps"]
    result = run(
        written(tmp_path, "set.json.gz", gzip.compress(json.dumps(sliced).encode())), tmp_path / "out", level="truth"
    )
    entries = result.jets("zh", "truth").entry
    assert result.info["samples"]["zh"]["events"] == steps[1][1] - steps[0][0]
    assert steps[0][0] <= min(entries) < max(entries) < steps[1][1]
    assert result.samples["zh"].role == "signal"


def test_the_repositorys_samples_file():
    bundled = load_samples(DEMO / "samples.json")
    assert load_samples(ROOT / "samples.json") == bundled


def test_settings_from_windows(tmp_path):
    settings = load_settings(written(tmp_path, "s.toml", "\ufeff[jet]\r\nmin_pt = '300' # GeV\r[fit]\nlevel = 'Truth'"))
    assert settings.flat() == Settings().flat() | {"jet.min_pt": 300, "fit.level": "truth"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[jets]\nmin_pt = 1", "unknown key 'jets'; did you mean 'jet'"),
        ("[jet]\nminpt = 1", "jet: unknown key 'minpt'; did you mean 'min_pt'"),
        ("max_rapidity = 1", r"it belongs under \[jet\]"),
        ("[jet]\nradius = -1", "jet.radius.*greater"),
        ("[jet]\nmin_pt = nan", "jet.min_pt.*finite"),
        ("[jet]\nmin_pt = 2,5", "not valid TOML.*line 2.*min_pt = 2,5"),
        ("[lund]\nln_kt_range = [5, -3]", "ln_kt_range must be"),
        ("[systematics]\nvariations = ['jes']", "energy_scale"),
        ("[jet]".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_wrong_settings(tmp_path, text, cause):
    with pytest.raises(ColourtagError, match=f"s.toml.*{cause}"):
        load_settings(written(tmp_path, "s.toml", text))
