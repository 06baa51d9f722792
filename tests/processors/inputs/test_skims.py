import awkward as ak
import pytest
from support import DATA, FAULTS, LEVELS, STOCK, assert_same_jets, run

import colourtag
from colourtag import ColourtagError

SOURCES = {"zh": {"files": [str(STOCK)], "metadata": {"cross_section_pb": 1.0, "role": "signal"}}}
VARIED = {"systematics": {"variations": ["energy_scale", "track_loss"]}}


@pytest.fixture(scope="module")
def skimmed(tmp_path_factory):
    return colourtag.skim(SOURCES, tmp_path_factory.mktemp("skim"), progress=False)


@pytest.mark.parametrize("base", ["paper", "default", "vh"])
def test_a_skim_gives_the_jets_ids_and_yields_of_its_source(skimmed, tmp_path, base):
    whole, skim = (run(i, tmp_path / name, {"base": base} | VARIED) for name, i in (("a", SOURCES), ("b", skimmed)))
    assert skim.info["samples"]["zh"]["events"] == 30 > skim.info["samples"]["zh"]["files"][0]["entries"]
    assert skim.scale("zh") == pytest.approx(whole.scale("zh"), rel=1e-9)
    for level in LEVELS:
        for variation in whole.info["variations"]:
            assert_same_jets(*(r.jets("zh", level, variation=variation) for r in (skim, whole)), ["file", "entry"])


def test_it_is_small_and_is_not_written_twice(skimmed):
    (path,) = skimmed.parent.glob("*.root")
    written = path.stat().st_mtime_ns
    colourtag.skim(SOURCES, skimmed.parent, progress=False)
    assert path.stat().st_mtime_ns == written and path.stat().st_size < STOCK.stat().st_size / 14


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"jet": {"max_rapidity": 2.5}}, "jet.max_rapidity = 1.5, not 2.5"),
        ({"jet": {"radius": 1.5}}, "jet.radius = 1.0, not 1.5"),
        ({"jet": {"min_pt": 200}}, "jet.min_pt = 250.0, not 200.0"),
        ({"truth": {"min_pt": 0.1}}, "truth.min_pt"),
        ({"systematics": {"variations": ["energy_scale"], "energy_scale": 0.2}}, "energy_scale up to 0.05"),
    ],
)
def test_looser_settings_are_refused_by_name(skimmed, tmp_path, config, named):
    with pytest.raises(ColourtagError, match=f"this skim was made for .*{named}"):
        run(skimmed, tmp_path, config)


def test_tighter_settings_and_other_choices_are_served(tmp_path):
    source, config = FAULTS / "hh_four_b.root", {"base": "default", "jet": {"min_pt": 400, "choice": "all"}}
    skim = colourtag.skim(source, tmp_path / "skim", level="truth", progress=False)
    found, expected = (run(i, tmp_path / i.stem, config, level="truth").jets("sample", "truth") for i in (skim, source))
    assert_same_jets(found, expected, ["file", "entry"])


def test_alternative_weights_keep_their_sums(tmp_path):
    source, config = (
        DATA / "kinds" / "weights.root",
        {"base": "paper", "systematics": {"variations": ["event_weights"]}},
    )
    config["jet"] = {"min_pt": 150}
    skim = colourtag.skim(source, tmp_path / "skim", config=config, progress=False)
    found, expected = (run(i, tmp_path / i.stem, config) for i in (skim, source))
    for key in ("sum_weights", "sum_alternative_weights"):
        assert found.info["samples"]["sample"][key] == pytest.approx(expected.info["samples"]["sample"][key])
    assert ak.array_equal(found.jets("sample").alternative_weights, expected.jets("sample").alternative_weights)
