"""A user's Tagger gives what onnxruntime itself gives."""

import awkward as ak
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import STOCK, run

import colourtag as ct

SLOTS = 32


def write_network(path, seed):
    """It takes padded particles and their mask, as ParticleNet does, and has ten outputs."""
    matrix = np.random.default_rng(seed).normal(size=(2, 10)).astype(np.float32)
    nodes = [
        helper.make_node("Mul", ["features", "mask"], ["masked"]),
        helper.make_node("ReduceMean", ["masked"], ["pooled"], axes=[2], keepdims=0),
        helper.make_node("MatMul", ["pooled", "matrix"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["classes"], axis=1),
    ]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["jets", channels, "slots"])
        for name, channels in (("features", 2), ("mask", 1))
    ]
    outputs = [helper.make_tensor_value_info("classes", TensorProto.FLOAT, ["jets", 10])]
    graph = helper.make_graph(nodes, "padded", inputs, outputs, [numpy_helper.from_array(matrix, "matrix")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def padded(lists):
    return ak.fill_none(ak.pad_none(lists, SLOTS, clip=True), 0).to_numpy()


def inputs_from(pt, dphi):
    features = np.stack([padded(np.log(pt)), padded(dphi)], axis=1)
    return {"features": features.astype(np.float32), "mask": padded(ak.ones_like(pt))[:, np.newaxis].astype(np.float32)}


def inputs(jets):
    return inputs_from(jets.constituents.pt, jets.constituents.delta_phi(jets))


def against_first_class(outputs):
    return outputs[0][:, 1] / (outputs[0][:, 0] + outputs[0][:, 1])


def test_scores_folds_and_cuts(tmp_path, stock):
    files = [write_network(tmp_path / f"{fold}.onnx", fold) for fold in range(2)]
    taggers = [ct.Tagger("last", files[0], inputs), ct.Tagger("folded", files, inputs, against_first_class)]
    result = run(STOCK, tmp_path / "out", ct.Analysis(taggers=taggers), level="reco")
    jets = result.jets("sample")

    feed = inputs_from(jets.constituent_pt, jets.constituent_dphi)
    outputs = [onnxruntime.InferenceSession(path).run(None, feed) for path in files]
    np.testing.assert_allclose(jets.score_last, outputs[0][0][:, -1], rtol=1e-4)
    by_fold = np.choose(jets.event_id.to_numpy() % 2, [against_first_class(output) for output in outputs])
    np.testing.assert_allclose(jets.score_folded, by_fold, rtol=1e-4)
    assert result.taggers("reco") == ["last", "folded"] and result.histogram("sample", "score_last").sum().value > 0

    median = float(np.median(jets.score_last))
    cut = ct.Cut("tagged", lambda events: events.jets.score_last[:, 0] > median)
    kept = ct.tag_jets(ct.read_events(STOCK), models="none", config=ct.Analysis(taggers=taggers, cuts=[cut]))
    assert kept.entry.tolist() == jets.entry[jets.score_last > median].tolist()


@pytest.mark.parametrize(
    ("wrong_inputs", "cause"),
    [
        (lambda jets: jets.pt, "must give a dictionary"),
        (lambda jets: {"features": jets.constituent_pt}, "'features' is not rectangular"),
        (lambda jets: {"features": inputs(jets)["features"]}, r"its inputs are \['features', 'mask'\]"),
    ],
)
def test_wrong_inputs(tmp_path, wrong_inputs, cause):
    analysis = ct.Analysis(taggers=[ct.Tagger("mine", write_network(tmp_path / "a.onnx", 0), wrong_inputs)])
    with pytest.raises(ct.ColourtagError, match=f"test_own_taggers.py, line .*tagger 'mine': .*{cause}"):
        run(STOCK, tmp_path / "out", analysis, level="reco")
