"""The shipped taggers, and the guards around any tagger."""

import json
import shutil

import numpy as np
import pytest
from support import LEVELS, PAPER, STOCK, read_events, run, write_events

import colourtag
from colourtag import ColourtagError
from colourtag.analysis.statistics import metrics
from colourtag.models.tagger import SHIPPED, Tagger
from colourtag.models.training.taggers import designs


@pytest.mark.parametrize("level", LEVELS)
def test_shipped_taggers_do_on_new_events_what_their_cards_say(demo_run, paper_run, level):
    assert set(demo_run.taggers(level)) == set(designs())
    for name in (
        name for name, design in designs().items() if design.background == "background" and not design.for_measurement
    ):
        card = Tagger.load(SHIPPED / level / name).card
        like_its_own = paper_run if card.training["selection"]["labelling.method"] == "partons" else demo_run
        signal, background = (like_its_own.jets(sample, level) for sample in ("zh", "zbb"))
        pair = [
            metrics.Scored(jets[f"score_{name}"].to_numpy(), jets.weight.to_numpy()) for jets in (signal, background)
        ]
        area, figures = metrics.auc(*pair), card.figures
        assert area.value == pytest.approx(figures["auc"][0], abs=3 * area.error), name
        for point in figures["working_points"]:
            assert pair[0].efficiency(point["cut"]) == pytest.approx(point["signal_efficiency"], abs=0.06), name
            assert pair[1].efficiency(point["cut"]) == pytest.approx(point["background_efficiency"], abs=0.07), name


def test_mass_blind_keeps_the_background_efficiency_across_mass(demo_run):
    jets = demo_run.jets("zbb")
    score, weight = jets.score_mass_blind.to_numpy(), jets.weight.to_numpy()
    for mass in ("jet_mass", "mbb", "jet_softdrop_mass"):
        for third in np.array_split(np.argsort(jets[mass].to_numpy()), 3):
            kept = [np.average(score[third] > cut, weights=weight[third]) for cut in (0.5, 0.7, 0.88)]
            assert kept == pytest.approx([0.5, 0.3, 0.12], abs=0.11)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"d2": {"beta": 1}}, "d2.beta = 2.0, not 1.0"),
        ({"lund": {"ln_kt_range": [-2, 5]}}, r"lund_cnn.*lund.ln_kt_range = \[-3.0, 5.0\], not \[-2.0, 5.0\]"),
        ({"jet": {"radius": 0.8}}, "jet.radius = 1.0, not 0.8"),
        ({"subjets": {"radius": 0.3}}, "subjets.radius"),
        ({"reco": {"track_min_pt": 1}}, "reco.track_min_pt"),
    ],
)
def test_other_definitions_are_refused(config, named):
    with pytest.raises(ColourtagError, match=named):
        colourtag.JetProcessor("reco", config=config)


@pytest.mark.parametrize(
    ("level", "config"),
    [
        ("reco", {"reco": {"pileup_flags": ["IsRecoPU"]}}),
        ("reco", {"reco": {"tower_min_energy": 2}}),
        ("truth", {"truth": {"invisible_pids": [16, 14, 12, 1000022]}}),
    ],
)
def test_settings_that_leave_the_jets_as_they_are_pass(stock, level, config):
    jets = colourtag.tag_jets(colourtag.read_events(STOCK), level, config=config)
    np.testing.assert_allclose(jets.score_best, stock.jets("sample", level).score_best, atol=1e-6)


@pytest.mark.parametrize("pids", [[12, 14], [12, 13, 14, 16]])
def test_other_invisible_particles_of_the_standard_model_are_refused(pids):
    with pytest.raises(ColourtagError, match="truth.invisible_pids"):
        colourtag.JetProcessor("truth", config={"truth": {"invisible_pids": pids}})


def test_only_what_a_tagger_uses_must_match(tmp_path):
    shutil.copytree(SHIPPED / "truth" / "cs_no_d2", tmp_path / "truth" / "cs_no_d2")
    config = {"d2": {"beta": 1}, "reco": {"track_min_pt": 1}, "jet": {"min_pt": 300}}
    assert len(colourtag.JetProcessor("truth", tmp_path, config).makers["truth"].taggers) == 1


def test_another_level_is_refused(tmp_path):
    shutil.copytree(SHIPPED / "truth" / "cs", tmp_path / "truth" / "cs")
    with pytest.raises(ColourtagError, match="none for reco"):
        colourtag.JetProcessor("both", tmp_path)
    (tmp_path / "truth").rename(tmp_path / "reco")
    with pytest.raises(ColourtagError, match="made for level = truth, not reco"):
        colourtag.JetProcessor("reco", tmp_path)


def test_damaged_model_folders(tmp_path):
    folder = shutil.copytree(SHIPPED / "reco" / "lund_cnn", tmp_path / "m" / "reco" / "lund_cnn")
    (folder / "fold_1.onnx").write_bytes(b"not a model")
    with pytest.raises(ColourtagError, match="cs_lund: was trained on the score_lund_cnn of another model"):
        colourtag.JetProcessor("reco", ["shipped", tmp_path / "m"])
    with pytest.raises(ColourtagError, match="lund_cnn/fold_1.onnx: cannot be evaluated"):
        run(STOCK, tmp_path / "out", level="reco", models=tmp_path / "m")
    card = json.loads((folder / "card.json").read_text())
    for change, cause in (
        ({"files": ["../x.onnx"]}, "the name '../x.onnx'"),
        ({"format_version": 99}, "newer colourtag"),
    ):
        (folder / "card.json").write_text(json.dumps(card | change))
        with pytest.raises(ColourtagError, match=f"card.json.*{cause}"):
            colourtag.JetProcessor("reco", tmp_path / "m")


def test_unfamiliar_jets_are_pointed_out(paper_run, demo_run, tmp_path):
    assert demo_run.info["warnings"] == paper_run.info["warnings"] == []
    result = run(PAPER / "zh.root", tmp_path, level="reco", models="shipped", config={"jet": {"min_pt": 500}})
    (warning,) = result.info["warnings"]
    assert "jet_pt above" in warning and "colourtag train" in warning


def test_another_calorimeter_is_pointed_out(tmp_path):
    events = read_events(PAPER / "zh.root", 0, 100)
    events["EFlowPhoton"] = events["EFlowPhoton"][events["EFlowPhoton"].ET > 1]
    result = run(write_events(tmp_path / "high_threshold.root", events), tmp_path / "out", models="shipped")
    (warning,) = result.info["warnings"]
    assert "sample, reco" in warning and "softest_neutral_pt above" in warning
