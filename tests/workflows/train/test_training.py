"""Training on the paper's skims, briefly. `zz` stands in for the singlets here; the models are thrown away."""

import functools
import importlib
import inspect
import json
import shutil
import time

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from support import COMMAND, PAPER, STOCK, paper_samples, run

import colourtag
from colourtag import ColourtagError
from colourtag.models.tables import with_columns
from colourtag.models.training import rows
from colourtag.models.training.taggers import paper

QUICK = {"folds": 2, "effort": 0.3, "progress": False}
NAMES = ["cs", "cs_network", "cs_lund", "lundnet", "mass_blind"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return run(
        paper_samples(zz={"role": "singlet"}), tmp_path_factory.mktemp("tables"), level="reco", limit_events=1200
    )


@pytest.fixture(scope="module")
def models(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    colourtag.train(tables, folder, taggers=NAMES, **QUICK)
    return folder


def graphs(folder, name="cs"):
    return [path.read_bytes() for path in sorted((folder / "reco" / name).glob("*.onnx"))]


def test_trained_taggers_run_and_match_their_cards(models, tmp_path):
    result = run(paper_samples(), tmp_path, level="reco", models=models, limit_events=1200)
    assert set(result.taggers("reco")) == {*NAMES, "lund_cnn"}
    signal, background = result.jets("zh"), result.jets("zbb")
    for name in result.taggers("reco"):
        card = json.loads((models / "reco" / name / "card.json").read_text())
        area = np.mean(signal[f"score_{name}"].to_numpy()[:, None] > background[f"score_{name}"].to_numpy())
        assert area == pytest.approx(card["figures"]["auc"][0], abs=2e-3)
        assert area > (0.75 if name in ("cs", "cs_lund") else 0.52), name
        assert all(fold["export_difference"] < 1e-5 for fold in card["training"]["of_each_fold"])
        assert ("zz" in card["training"]["samples"]) == (name == "mass_blind")


def test_an_event_has_no_effect_on_the_model_that_scores_it(tables, models, tmp_path):
    changed = shutil.copytree(tables.path, tmp_path / "run")
    (path,) = (changed / "jets" / "reco" / "zh").iterdir()
    table = pq.read_table(path)
    d2 = np.where(table["event_id"].to_numpy() % 2 == 0, 9.0, table["d2"].to_numpy())
    pq.write_table(with_columns(table.drop_columns("d2"), {"d2": d2}).select(table.column_names), path)
    colourtag.train(changed, tmp_path / "models", taggers=["cs"], **QUICK)
    assert [new == old for new, old in zip(graphs(tmp_path / "models"), graphs(models), strict=True)] == [True, False]

    # And that is the file which scores the event.
    before, after = (
        colourtag.lazy_jets(PAPER / "zh.root", models=[models, m], config="paper").compute()
        for m in (models, tmp_path / "models")
    )
    even = before.event_id.to_numpy() % 2 == 0
    same = before.score_cs.to_numpy() == after.score_cs.to_numpy()
    assert same[even].all() and not same[~even].any()


def test_finished_taggers_are_kept_and_never_replaced(tables, models):
    card = models / "reco" / "cs" / "card.json"
    written = card.stat().st_mtime_ns
    colourtag.train(tables, models, taggers=["cs"], **QUICK)
    with pytest.raises(ColourtagError, match="was trained differently"):
        colourtag.train(tables, models, taggers=["cs"], seed=2, **QUICK)
    assert card.stat().st_mtime_ns == written


def test_an_edited_network_is_not_taken_for_the_old_one(tables, models, tmp_path, monkeypatch):
    source = inspect.getsource(paper)
    (tmp_path / "edited.py").write_text(source.replace("64, 64, 32", "64, 32"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(paper, "DESIGNS", importlib.import_module("edited").DESIGNS)
    with pytest.raises(ColourtagError, match=r"was trained differently \(other code\)"):
        colourtag.train(tables, models, taggers=["cs_network"], **QUICK)


def test_a_bdt_on_named_columns(tables, tmp_path):
    figures = colourtag.train(tables, tmp_path, columns=["tau21", "n2", "mbb"], name="mine", **QUICK)
    assert list(figures["reco"]) == ["mine"] and figures["reco"]["mine"]["auc"][0] > 0.75
    assert "score_mine" in colourtag.tag_jets(colourtag.read_events(STOCK), models=tmp_path).fields
    for column, cause in (("flavour_a", "cannot be measured"), ("tau12", "did you mean 'tau21'")):
        with pytest.raises(ColourtagError, match=cause):
            colourtag.train(tables, tmp_path, columns=[column])


def test_workers_end_when_the_command_is_killed(tables, tmp_path):
    client = psutil.Popen([*COMMAND, "train", tables.path, "-o", tmp_path, "--taggers", "best", "--effort", "100"])
    while client.poll() is None and not list(tmp_path.glob(".work/*/*.ticks")):
        time.sleep(0.05)
    workers = client.children(recursive=True)
    client.kill()
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=3)[1])


def test_rows_have_the_values_and_gradients_of_tensorflows_own_operations():
    random = np.random.default_rng(1)
    values, index = tf.constant(random.normal(size=(9, 4)), tf.float32), tf.constant([3, 0, 3, 8, 1, 1, 3, 5, 0])

    def value_and_gradient(take, add):
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = add(take(values, index) * values, index[::-1], 10) ** 2
        return result, tf.convert_to_tensor(tape.gradient(result, values))

    expected = value_and_gradient(tf.gather, tf.math.unsorted_segment_sum)
    for training in (True, False):
        found = value_and_gradient(rows.taken, functools.partial(rows.summed, training=training))
        for one, other in zip(found, expected, strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-6)


def test_what_cannot_be_trained(tables, paper_run, tmp_path):
    with pytest.raises(ColourtagError, match="did you mean 'lundnet'"):
        colourtag.train(tables, tmp_path, taggers=["lund_net"])
    with pytest.raises(ColourtagError, match="mass_blind needs a sample with the role 'singlet'"):
        colourtag.train(paper_run, tmp_path, taggers=["mass_blind"])
    with pytest.raises(ColourtagError, match="the role 'signal'"):
        colourtag.train(run(STOCK, tmp_path / "run"), tmp_path / "models")
