"""Users' own ONNX files, as other tools export them, with cards written by hand."""

import json
import pickle
import shutil

import awkward as ak
import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.special import expit
from support import DEFAULT, FAULTS, STOCK, run

import colourtag
from colourtag import ColourtagError

JET_INPUTS = {"x": ["d2", "charged_share"]}
LINEAR = """
    (float[N, 2] x) => (float[N, K] score) { logit = MatMul(x, weights) \n score = Sigmoid(logit) }
"""
# The sigmoid of a weighted sum over each jet's rows. `jets` only tells how many jets there are.
POOLED = """
    (float[N, 1] jets, float[R, 2] ROWS, int32[R] INDEX) => (float[N, 1] score) {
        terms = MatMul(ROWS, weights)
        zeros = Sub(jets, jets)
        last_axis = Constant<value = int64[1] {1}>()
        index = Cast<to = 7>(INDEX)
        places = Unsqueeze(index, last_axis)
        logit = ScatterND<reduction = "add">(zeros, places, terms)
        score = Sigmoid(logit)
    }
"""


@pytest.fixture(scope="module")
def events():
    return colourtag.read_events(STOCK)


def write_tagger(models, graph, weights, inputs=JET_INPUTS, weights_file=None):
    """Returns the folder of the tagger `mine`, whose `graph` is in ONNX's text form."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> mine {graph}')
    weights = np.array(weights, np.float64 if "double" in graph else np.float32)
    is_external = weights_file is not None
    copies = 8 if is_external else 1  # exporters move only the larger tensors out of the file
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.column_stack([weights] * copies), "weights"))
    folder = models / "reco" / "mine"
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_external, location=weights_file, size_threshold=0)
    (folder / "card.json").write_text(json.dumps({"level": "reco", "inputs": inputs, "files": ["model.onnx"]}))
    return folder


def write_pooled_tagger(models, rows, features, index, batch="N"):
    graph = POOLED.replace("ROWS", rows).replace("INDEX", index).replace("[N,", f"[{batch},")
    return write_tagger(models, graph, [0.03, -0.02], {"jets": ["d2"], rows: features, index: []})


def linear_score(jets, weights):
    return expit(weights[0] * jets.d2.to_numpy() + weights[1] * jets.charged_share.to_numpy())


def pooled_score(first, second):
    return expit(ak.sum(0.03 * first - 0.02 * second, axis=1).to_numpy())


@pytest.mark.parametrize(
    ("rows", "features", "index", "columns"),
    [
        ("constituents", ["dy", "charge"], "constituent_jet", ["constituent_dy", "constituent_charge"]),
        ("constituents", ["dphi", "pt"], "constituent_jet", ["constituent_dphi", "constituent_pt"]),
        ("constituents", ["constituent_dy", "constituent_dphi"], "constituent_jet", None),
        ("splittings", ["splitting_psi", "splitting_ln_z"], "splitting_jet", None),
        ("any_name", ["subjet_flavour", "subjet_pt"], "subjet_jet", None),
    ],
)
def test_list_features_are_the_tables_columns(events, tmp_path, rows, features, index, columns):
    write_pooled_tagger(tmp_path, rows, features, index)
    jets = colourtag.tag_jets(events, models=tmp_path)
    first, second = (jets[column] for column in columns or features)
    np.testing.assert_allclose(jets.score_mine, pooled_score(first, second), atol=1e-5)


def test_mirroring_can_be_asked_for(events, tmp_path):
    write_pooled_tagger(tmp_path, "constituents", ["mirrored_dy", "dy"], "constituent_jet")
    jets = colourtag.tag_jets(events, models=tmp_path)
    sign = np.sign(jets.dy_b - jets.dy_a)
    assert set(sign.tolist()) == {-1, 1}
    expected = pooled_score(sign * jets.constituent_dy, jets.constituent_dy)
    np.testing.assert_allclose(jets.score_mine, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (["constituent_pt", "subjet_pt"], "mine: 'constituent_pt' and 'subjet_pt' differ in their rows"),
        (["constituent_pt", "constituent_dyy"], "mine: the jets have no 'constituent_dyy'; did you mean"),
        ([], "card.json: inputs: 'rows' needs a list of features"),
    ],
)
def test_features_that_make_no_matrix(events, tmp_path, features, cause):
    write_pooled_tagger(tmp_path, "rows", features, "constituent_jet")
    with pytest.raises(ColourtagError, match=cause):
        colourtag.tag_jets(events, models=tmp_path)


@pytest.mark.parametrize(("model", "mean_score"), [("particle_model", 0.5120), ("zipmap_model", 0.648886)])
def test_models_from_other_tools(model, mean_score):
    config = {"input": {"muons": "MuonLoose"}}
    events = colourtag.read_events(FAULTS / "muon_loose.root", config=config)
    jets = colourtag.tag_jets(events, models=FAULTS / model, config=config)
    assert len(jets) == 58
    assert ak.mean(jets.score_mine) == pytest.approx(mean_score, abs=5e-5)


def test_a_zip_map_gives_the_probability_of_the_last_class(events):
    jets = colourtag.tag_jets(events, models=FAULTS / "zipmap_model")
    session = onnxruntime.InferenceSession(FAULTS / "zipmap_model" / "reco" / "mine" / "model.onnx")
    features = np.column_stack([jets.jet_mass.to_numpy(), jets.d2.to_numpy()]).astype(np.float32)
    _, probabilities = session.run(None, {"X": features})
    np.testing.assert_allclose(jets.score_mine, [by_class[1] for by_class in probabilities], atol=1e-6)


@pytest.mark.parametrize(("old", "new"), [("float", "double"), ("[N,", "[1,"), ("[N,", "[4,")])
def test_other_types_and_fixed_batches(events, tmp_path, old, new):
    write_tagger(tmp_path, LINEAR.replace(old, new), [1, -2])
    jets = colourtag.tag_jets(events, models=tmp_path)
    np.testing.assert_allclose(jets.score_mine, linear_score(jets, [1, -2]), atol=1e-6)


def test_double_inputs_keep_their_precision(events, tmp_path):
    """The logit is 10⁷ times what rounding to single precision takes off the features."""
    body = "single = Cast<to = 1>(x) \n rounded = Cast<to = 11>(single) \n lost = Sub(x, rounded) \n logit ="
    graph = LINEAR.replace("float", "double").replace("logit =", body).replace("MatMul(x", "MatMul(lost")
    write_tagger(tmp_path, graph, [1e7, 0])
    jets = colourtag.tag_jets(events, models=tmp_path)
    d2 = jets.d2.to_numpy()
    np.testing.assert_allclose(jets.score_mine, expit(1e7 * (d2 - d2.astype(np.float32))), atol=1e-6)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_fixed_batch_of_jets_with_their_constituents(events, tmp_path, batch):
    write_pooled_tagger(tmp_path, "constituents", ["dy", "dphi"], "constituent_jet", batch)
    jets = colourtag.tag_jets(events, models=tmp_path)
    np.testing.assert_allclose(jets.score_mine, pooled_score(jets.constituent_dy, jets.constituent_dphi), atol=1e-5)


def test_external_weights_come_from_beside_the_model(events, tmp_path, monkeypatch):
    write_tagger(tmp_path / "wanted", LINEAR, [1, -2], weights_file="model.onnx.data")
    monkeypatch.chdir(write_tagger(tmp_path / "other", LINEAR, [-3, 1], weights_file="model.onnx.data"))
    jets = colourtag.tag_jets(events, models=tmp_path / "wanted")
    np.testing.assert_allclose(jets.score_mine, linear_score(jets, [1, -2]), atol=1e-6)


def test_external_weights_travel_with_the_processor(tmp_path):
    write_tagger(tmp_path / "models", LINEAR, [2, -1], weights_file="weights.bin")
    sent = pickle.dumps(colourtag.JetProcessor("reco", tmp_path / "models"))
    shutil.rmtree(tmp_path / "models")

    [tagger] = pickle.loads(sent).makers["reco"].taggers
    [scores] = tagger.files[0].run({"x": np.array([[1.0, 0.5]])})
    assert scores[0, 0] == pytest.approx(expit(1.5))


def test_a_run_notices_other_external_weights(tmp_path):
    folder = write_tagger(tmp_path / "models", LINEAR, [1, -2], weights_file="weights.bin")
    run(STOCK, tmp_path / "out", DEFAULT, level="reco", models=tmp_path / "models")
    other = write_tagger(tmp_path / "other", LINEAR, [-3, 1], weights_file="weights.bin")
    shutil.copy(other / "weights.bin", folder)
    with pytest.raises(ColourtagError, match="tagger mine"):
        run(STOCK, tmp_path / "out", DEFAULT, level="reco", models=tmp_path / "models")


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("../weights.bin", "outside its folder"),
        ("ABSOLUTE", "outside its folder"),
        ("link.bin", "outside its folder"),
        ("weights.bin", "'weights.bin' are missing"),
    ],
)
def test_external_weights_must_be_in_the_taggers_folder(tmp_path, location, cause):
    folder = write_tagger(tmp_path, LINEAR, [1, -2], weights_file="weights.bin")
    outside = (folder / "weights.bin").rename(folder.parent / "weights.bin")
    (folder / "link.bin").symlink_to(outside)
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.replace("ABSOLUTE", str(outside))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ColourtagError, match=f"mine/model.onnx: .*{cause}"):
        colourtag.JetProcessor("reco", tmp_path)
