"""Writing very many histograms of a few shapes to a ROOT file.

uproot takes 0.6 ms for each, which is over a minute for 20 samples with 100 event weights. Here it serialises each
shape once. The contents are put into a copy of those bytes, and the directories are written once, at the end.
"""

import io
import struct
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import deflate
import hist
import numpy as np
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x, to_TH2x

FIRST_RECORD = 100
WITH_LONG_OFFSETS = 1000  # added to the version of a record
DATE = (2020 - 1995) << 26 | 1 << 22 | 1 << 17  # fixed, so that equal results give equal files
ZLIB_LEVEL_1 = 101
KEY, DIRECTORY, HEADER = struct.Struct(">ihiIhhqq"), struct.Struct(">hIIiiqqqh16s"), struct.Struct(">4siiqqiiiBiqih16s")
Axis = hist.axis.Regular | hist.axis.Variable


def _uneven_edges(axis: Axis) -> np.ndarray | None:
    return axis.edges if isinstance(axis, hist.axis.Variable) else None


def _text(text: str) -> bytes:
    encoded = text.encode()
    return (bytes([len(encoded)]) if len(encoded) < 255 else b"\xff" + len(encoded).to_bytes(4)) + encoded


def _key(kind: str, name: str, stored: int, size: int, at: int, parent: int) -> bytes:
    names = _text(kind) + _text(name) + _text("")
    length = KEY.size + len(names)
    return KEY.pack(length + stored, WITH_LONG_OFFSETS + 4, size, DATE, length, 1, at, parent) + names


class _Shape:
    """A serialised histogram, cut open where its entries, values and variances lie."""

    def __init__(self, name: str, axes: Sequence[Axis]) -> None:
        size = int(np.prod([axis.extent for axis in axes]))
        entries, values, variances = np.array([0.123456789]), np.full(size, 0.23456789), np.full(size, 0.3456789)
        root_axes = [
            to_TAxis(f"{xy}axis", axis.label, axis.size, *axis.edges[[0, -1]], _uneven_edges(axis))
            for xy, axis in zip("xy", axes, strict=False)
        ]
        make, moments = (to_TH1x, 4) if len(axes) == 1 else (to_TH2x, 7)  # left at zero, ROOT works them out
        self.model = make(name, "", values, entries[0], *[0.0] * moments, variances, *root_axes)
        self.kind, content = self.model.classname, self.model.serialize(name)
        marks = [mark.astype(">f8").tobytes() for mark in (entries, variances, values)]  # in their stored order
        self.pieces = []
        for mark in marks:
            piece, content = content.split(mark)
            self.pieces.append(piece)
        self.pieces.append(content)

    def serialised(self, contents: np.ndarray) -> bytes:
        values, variances = contents.T.astype(">f8", order="C")  # ROOT's first axis varies fastest
        head, before_variances, before_values, tail = self.pieces
        entries = struct.pack(">d", abs(contents[..., 0].sum()))
        return b"".join([head, entries, before_variances, variances.data, before_values, values.data, tail])


@dataclass
class _Directory:
    name: str
    at: int
    parent: int
    record_at: int
    keys: list[bytes] = field(default_factory=list)


class HistogramFile:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.stream, self._shapes = stream, dict[tuple[str, int], _Shape]()
        stream.write(bytes(FIRST_RECORD))
        title = _text(name) + _text("")
        key = self._append("TFile", name, title + bytes(DIRECTORY.size), 0)
        self._directories = {"": _Directory(name, FIRST_RECORD, 0, FIRST_RECORD + len(key) + len(title))}

    def _append(self, kind: str, name: str, content: bytes, parent: int, size: int | None = None) -> bytes:
        key = _key(kind, name, len(content), size or len(content), self.stream.tell(), parent)
        self.stream.write(key + content)
        return key

    def _directory(self, path: str) -> _Directory:
        if path not in self._directories:
            above, _, name = path.rpartition("/")
            parent, at = self._directory(above), self.stream.tell()
            parent.keys.append(key := self._append("TDirectory", name, bytes(DIRECTORY.size), parent.at))
            self._directories[path] = _Directory(name, at, parent.at, at + len(key))
        return self._directories[path]

    def add(self, folder: str, name: str, axes: Sequence[Axis], contents: np.ndarray) -> None:
        """`contents` has the overflows, and a last axis of (value, variance). `axes` must live as long as the file."""
        if (shape := self._shapes.get((name, id(axes)))) is None:
            shape = self._shapes[name, id(axes)] = _Shape(name, axes)
        directory, content = self._directory(folder), shape.serialised(contents)
        packed = deflate.zlib_compress(content, 1)
        block = b"ZL\x08" + len(packed).to_bytes(3, "little") + len(content).to_bytes(3, "little") + packed
        stored = block if len(block) < len(content) else content
        directory.keys.append(self._append(shape.kind, name, stored, directory.at, len(content)))

    def _streamers(self) -> bytes:
        """The description of the classes, as uproot writes it."""
        buffer = io.BytesIO()
        file = uproot.recreate(buffer, compression=None)
        file.update({shape.kind: shape.model for shape in self._shapes.values()})
        content = buffer.getvalue()
        header = uproot.open(io.BytesIO(content)).file
        key_length = struct.unpack_from(">h", content, header.fSeekInfo + 14)[0]
        return content[header.fSeekInfo + key_length : header.fSeekInfo + header.fNbytesInfo]

    def finish(self) -> None:
        stream, top, identity = self.stream, self._directories[""], uuid.uuid4().bytes
        records = {}
        for directory in self._directories.values():
            at, listing = stream.tell(), len(directory.keys).to_bytes(4) + b"".join(directory.keys)
            self._append("TDirectory", directory.name, listing, directory.at)
            sizes = stream.tell() - at, directory.record_at - directory.at
            places = directory.at, directory.parent, at
            records[directory.record_at] = DIRECTORY.pack(
                WITH_LONG_OFFSETS + 5, DATE, DATE, *sizes, *places, 1, identity
            )
        streamers_at = stream.tell()
        self._append("TList", "StreamerInfo", self._streamers(), top.at)
        free_at, free_space = stream.tell(), struct.Struct(">hqq")
        end = free_at + len(_key("TFile", top.name, 0, 0, 0, 0)) + free_space.size
        self._append("TFile", top.name, free_space.pack(WITH_LONG_OFFSETS + 1, end, 2**62), top.at)
        free, streamers = (free_at, end - free_at, 1), (streamers_at, free_at - streamers_at)
        about = top.record_at - top.at, 8, ZLIB_LEVEL_1  # the bytes of its name, and of an offset
        records[0] = HEADER.pack(b"root", 1_062_400, FIRST_RECORD, end, *free, *about, *streamers, 1, identity)
        for at, record in records.items():
            stream.seek(at)
            stream.write(record)
