"""Jet tables as Arrow tables."""

from collections.abc import Mapping

import awkward as ak
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import Ragged


def with_columns(table: pa.Table | None, columns: Mapping[str, np.ndarray | Ragged | pa.Array]) -> pa.Table:
    """No field is nullable, so that awkward reads the tables without option types."""
    fields, arrays = (list(table.schema), table.columns) if table is not None else ([], [])
    for name, column in columns.items():
        if isinstance(column, Ragged):
            values = pa.array(column.values)
            kind = pa.list_(pa.field("element", values.type, nullable=False))
            column = pa.ListArray.from_arrays(pa.array(column.offsets, pa.int32()), values, kind)
        arrays.append(pa.array(column) if isinstance(column, np.ndarray) else column)
        fields.append(pa.field(name, arrays[-1].type, nullable=False))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def to_awkward(table: pa.Table) -> ak.Array:
    return ak.from_arrow(table)


def serialised(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue().to_pybytes()


def deserialised(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()


def ragged(table: pa.Table, name: str) -> Ragged:
    lists = table[name].combine_chunks()
    offsets = lists.offsets.to_numpy().astype(np.int64)
    return Ragged(offsets - offsets[0], lists.flatten().to_numpy())


def column(table: pa.Table, name: str) -> np.ndarray | Ragged:
    return ragged(table, name) if pa.types.is_list(table[name].type) else table[name].to_numpy()


def zipped(lists: Mapping[str, Ragged]) -> ak.Array:
    """Lists that share their offsets, as lists of records."""
    return ak.zip({name: ak.unflatten(values, np.diff(offsets)) for name, (offsets, values) in lists.items()})
