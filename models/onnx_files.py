"""Running one ONNX file with onnxruntime, however it was exported."""

import functools
import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from colourtag.common.errors import ColourtagError
from colourtag.common.typed_files import read_limited
from colourtag.models.onnx_weights import weight_file_names

Feed = Mapping[str, np.ndarray]  # an array for each input of the graph

# Where ONNX's name of a type is not numpy's.
NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}


class WeightFile(NamedTuple):
    name: str  # relative to the ONNX file's folder
    content: bytes


@dataclass(frozen=True)
class OnnxFile:
    """An ONNX file with its external weights. It holds their bytes, so it runs on workers that cannot see the files.

    Attributes:
        path: Where it came from, for messages.
        graph: The content of the file.
        weight_files: The files beside it in which it keeps weights.
    """

    path: Path
    graph: bytes = field(repr=False)
    weight_files: tuple[WeightFile, ...] = field(default=(), repr=False)

    @classmethod
    def load(cls, path: Path) -> "OnnxFile":
        """Read the ONNX file at `path`, and any external weights, which must lie in its folder."""
        graph = read_limited(path)
        try:
            names = weight_file_names(graph)
        except (ValueError, RecursionError):
            raise ColourtagError(f"{path}: not an ONNX file, or a damaged one") from None
        return cls(path, graph, tuple(_read_weights(path, name) for name in names))

    @property
    def contents(self) -> list[bytes]:
        """All the bytes that decide its outputs."""
        return [self.graph, *(weights.content for weights in self.weight_files)]

    @property
    def digest(self) -> str:
        """The SHA-256 of the graph and its weights."""
        return hashlib.sha256(b"".join(self.contents)).hexdigest()

    @property
    def batch_size(self) -> int | None:
        """The number of rows that the graph was exported for, or None if it takes any number."""
        return _session(self).batch_size

    @property
    def output_names(self) -> list[str]:
        return _session(self).output_names

    def run(self, feed: Feed, output_names: Sequence[str] | None = None) -> list[np.ndarray]:
        """Evaluate the graph.

        Args:
            feed: An array for each input, of any numeric type. If all have the same number of rows, that need not be
                the number that the graph was exported for.
            output_names: The outputs to compute; by default all, in the graph's order.

        Returns:
            An array for each output. A classifier's ZipMap gives a matrix, with its classes in ascending order.
        """
        session = _session(self)
        try:
            typed_feed = _with_declared_types(feed, session.input_types)
            first_axes = {array.shape[:1] for array in typed_feed.values()}
            if session.batch_size and len(first_axes) == 1:
                return _run_in_batches(session, typed_feed, output_names, session.batch_size)
            return _run_once(session, typed_feed, output_names)
        except Exception as error:  # onnxruntime's exceptions share no base class
            raise _cannot_be_evaluated(self, error) from None


def _read_weights(model_path: Path, name: str) -> WeightFile:
    folder = model_path.parent.resolve()
    is_plain_name = not Path(name).is_absolute() and ".." not in Path(name).parts and "\0" not in name
    if not is_plain_name or not (folder / name).resolve().is_relative_to(folder):
        raise ColourtagError(f"{model_path}: its weights {name!r} lie outside its folder; they must be files inside it")
    if not (folder / name).is_file():
        raise ColourtagError(f"{model_path}: its weights {name!r} are missing; copy that file into the same folder")
    try:
        return WeightFile(name, (folder / name).read_bytes())
    except OSError as error:
        raise ColourtagError(f"{model_path}: its weights {name!r} cannot be read: {error.strerror}") from None


def _cannot_be_evaluated(file: OnnxFile, error: Exception) -> ColourtagError:
    cause = " ".join(str(error).split())
    return ColourtagError(f"{file.path}: cannot be evaluated: {cause}")


class _Session(NamedTuple):
    runtime: Any  # onnxruntime's InferenceSession
    input_types: dict[str, np.dtype]
    output_names: list[str]
    batch_size: int | None


@functools.lru_cache(maxsize=512)
def _session(file: OnnxFile) -> _Session:
    """onnxruntime's sessions cannot be pickled, so each process makes its own on first use."""
    try:
        runtime = _start_runtime(file)
        inputs = runtime.get_inputs()
        input_types = {declared.name: _numpy_type(declared.type) for declared in inputs}
    except Exception as error:
        raise _cannot_be_evaluated(file, error) from None

    # An axis of any length has a name, or None, in place of a number.
    first_axes = [declared.shape[0] for declared in inputs if declared.shape]
    fixed_sizes = {size for size in first_axes if isinstance(size, int) and size > 0}
    batch_size = fixed_sizes.pop() if len(fixed_sizes) == 1 else None
    output_names = [declared.name for declared in runtime.get_outputs()]
    return _Session(runtime, input_types, output_names, batch_size)


def _start_runtime(file: OnnxFile) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the default is every core of the host
    options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # each of dozens of sessions would keep its peak
    options.log_severity_level = 4
    providers = ["CPUExecutionProvider"]
    if not file.weight_files:
        return onnxruntime.InferenceSession(file.graph, options, providers=providers)

    # Given only bytes, onnxruntime would look for the weights in the working directory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for weights in file.weight_files:
            weights_path = Path(folder, weights.name)
            weights_path.parent.mkdir(parents=True, exist_ok=True)
            weights_path.write_bytes(weights.content)
        graph_path = Path(folder, file.path.name)
        graph_path.write_bytes(file.graph)
        return onnxruntime.InferenceSession(graph_path, options, providers=providers)


def _numpy_type(onnx_type: str) -> np.dtype:
    """For a type such as "tensor(double)"."""
    element = onnx_type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(NUMPY_NAMES.get(element, element))


def _with_declared_types(feed: Feed, input_types: Mapping[str, np.dtype]) -> Feed:
    if not input_types.keys() <= feed.keys():
        raise ValueError(f"its inputs are {list(input_types)}, but it was given {list(feed)}")

    typed_feed = {}
    for name, values in feed.items():
        array = np.asarray(values)
        declared_type = input_types.get(name, array.dtype)
        typed_feed[name] = array.astype(declared_type, copy=False)
        may_be_rounded = declared_type.kind in "biu" and declared_type != array.dtype
        if may_be_rounded and not np.array_equal(typed_feed[name], array):
            raise ValueError(f"its input '{name}' is of type {declared_type}, which cannot hold the values given")
    return typed_feed


def _run_once(session: _Session, feed: Feed, output_names: Sequence[str] | None) -> list[np.ndarray]:
    outputs = session.runtime.run(output_names, feed)
    return [_as_array(output) for output in outputs]


def _as_array(output: Any) -> np.ndarray:
    is_zip_map = isinstance(output, list) and output and isinstance(output[0], dict)
    if not is_zip_map:
        return np.asarray(output)
    classes = sorted(output[0])
    return np.array([[probabilities[label] for label in classes] for probabilities in output], np.float32)


def _run_in_batches(
    session: _Session, feed: Feed, output_names: Sequence[str] | None, batch_size: int
) -> list[np.ndarray]:
    row_count = len(next(iter(feed.values())))
    outputs_of_batches = []
    for start in range(0, max(row_count, 1), batch_size):
        # np.resize fills up a short last batch by repeating its rows.
        batch = {}
        for name, array in feed.items():
            rows = array[start : start + batch_size]
            batch[name] = np.resize(rows, (batch_size, *array.shape[1:]))
        outputs = _run_once(session, batch, output_names)
        outputs_of_batches.append([_with_batch_axis(output, batch_size) for output in outputs])
    return [np.concatenate(parts)[:row_count] for parts in zip(*outputs_of_batches, strict=True)]


def _with_batch_axis(output: np.ndarray, batch_size: int) -> np.ndarray:
    if output.shape[:1] == (batch_size,):
        return output
    if batch_size == 1:
        return output[np.newaxis]  # graphs for one row often squeeze that axis away
    raise ValueError(f"an output has the shape {output.shape} for a batch of {batch_size} rows")
