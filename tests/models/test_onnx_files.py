import numpy as np
import onnx
import pytest

from colourtag import ColourtagError
from colourtag.models.onnx_files import OnnxFile


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {graph}')


def load(folder, graph):
    onnx.save(parse(graph), folder / "model.onnx")
    return OnnxFile.load(folder / "model.onnx")


@pytest.mark.parametrize("rows", [0, 1, 3, 7])
@pytest.mark.parametrize("batch", [1, 3, "N"])
def test_any_number_of_rows(tmp_path, batch, rows):
    inputs = f"double[{batch}, 2] x, int64[{batch}] n"
    file = load(tmp_path, f"({inputs}) => (double[{batch}, 2] y, int64[{batch}] m) {{ y = Neg(x) \n m = Neg(n) }}")
    x = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
    y, m = file.run({"x": x, "n": x[:, 0]})
    np.testing.assert_array_equal(y, -x)
    np.testing.assert_array_equal(m, -x[:, 0])


def test_a_squeezed_output_of_one_row(tmp_path):
    file = load(tmp_path, "(float[1, 2] x) => (float[2] y) { y = Squeeze(x) }")
    x = np.arange(6).reshape(3, 2)
    np.testing.assert_array_equal(file.run({"x": x})[0], x)


@pytest.mark.parametrize(
    ("feed", "cause"),
    [({"n": np.array([0.5])}, "'n' is of type int64"), ({"k": np.array([1])}, r"its inputs are \['n'\]")],
)
def test_a_feed_that_does_not_fit(tmp_path, feed, cause):
    file = load(tmp_path, "(int64[N] n) => (int64[N] m) { m = Neg(n) }")
    with pytest.raises(ColourtagError, match=f"model.onnx: cannot be evaluated: .*{cause}"):
        file.run(feed)


def test_weights_in_constants_and_branches_are_found(tmp_path):
    model = parse("""
        (bool flag) => (float[1] y) {
            y = If(flag) <
                then_branch = yes () => (float[1] a) { a = Constant<value = float[1] {0}>() },
                else_branch = no () => (float[1] b) { b = Constant<value = float[1] {0}>() }
            >
        }
    """)
    for branch, value in zip(model.graph.node[0].attribute, (2, 3), strict=True):
        tensor = onnx.numpy_helper.from_array(np.float32([value]), branch.name)
        branch.g.node[0].attribute[0].t.CopyFrom(tensor)
    options = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, **options)

    file = OnnxFile.load(tmp_path / "model.onnx")
    assert [weights.name for weights in file.weight_files] == ["else_branch", "then_branch"]
    assert [file.run({"flag": np.array(flag)})[0][0] for flag in (True, False)] == [2, 3]

    (tmp_path / "else_branch").write_bytes(np.float32([4]).tobytes())
    assert OnnxFile.load(tmp_path / "model.onnx").digest != file.digest


def test_a_damaged_file(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"\xff" * 20 + b"location")
    with pytest.raises(ColourtagError, match="model.onnx: not an ONNX file"):
        OnnxFile.load(tmp_path / "model.onnx")
