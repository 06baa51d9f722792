"""Finding the files in which an ONNX model keeps its weights, if they are not in the model's own file.

onnxruntime does not list them, and the `onnx` package is only installed for training. So this walks the model's
protobuf encoding itself: see onnx.proto for the messages, and protobuf's guide "Encoding" for the bytes.
"""

from collections.abc import Iterator

# For each message that can lead to a tensor, the numbers of the fields that do, and their own messages.
INNER_MESSAGES = {
    "Model": {7: "Graph", 25: "Function"},
    "Graph": {1: "Node", 5: "Tensor", 15: "SparseTensor"},
    "Function": {7: "Node", 11: "Attribute"},
    "Node": {5: "Attribute"},
    "Attribute": {5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "SparseTensor", 23: "SparseTensor"},
    "SparseTensor": {1: "Tensor", 2: "Tensor"},
    "Tensor": {13: "ExternalData"},
}
# ExternalData is a key and a value. The key of a file's name is "location".
KEY_FIELD = 1
VALUE_FIELD = 2
LOCATION = b"location"

# Protobuf's wire types, which say how long a field is.
VARIABLE_INTEGER = 0
LENGTH_PREFIXED = 2
FIXED_BYTES = {1: 8, 5: 4}


def weight_file_names(model: bytes) -> list[str]:
    """The paths of the external weights, relative to the ONNX file whose content is `model`.

    Raises:
        ValueError: The content is damaged.
    """
    if LOCATION not in model:
        return []
    return sorted(set(_locations(memoryview(model), "Model")))


def _locations(message: memoryview, kind: str) -> Iterator[str]:
    if kind == "ExternalData":
        fields = dict(_fields(message))
        if fields.get(KEY_FIELD) == LOCATION:
            yield bytes(fields.get(VALUE_FIELD, b"")).decode()
        return
    for number, content in _fields(message):
        if number in INNER_MESSAGES[kind]:
            yield from _locations(content, INNER_MESSAGES[kind][number])


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and content of each field that holds text or another message."""
    position = 0
    while position < len(message):
        tag, position = _read_integer(message, position)
        number, wire_type = divmod(tag, 8)
        if wire_type == LENGTH_PREFIXED:
            length, position = _read_integer(message, position)
            yield number, message[position : position + length]
            position += length
        elif wire_type == VARIABLE_INTEGER:
            _, position = _read_integer(message, position)
        elif wire_type in FIXED_BYTES:
            position += FIXED_BYTES[wire_type]
        else:
            raise ValueError(f"unknown wire type {wire_type}")


def _read_integer(message: memoryview, start: int) -> tuple[int, int]:
    """An integer and the position after it. Each byte holds seven bits, and its eighth says that more follow."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("an integer has no end")
