"""Awkward arrays whose fields are computed when they are first read.

A field is named by its path, such as "m_hh", "missing_et.pt" or "leptons.pt". Paths with the same first part form a
record. If they hold lists, they form a list of records, and then all have the same offsets.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from coffea.nanoevents.methods import vector

from colourtag.analysis.arrays import Column, Ragged

VECTOR = "PtEtaPhiMLorentzVector"
COMPONENTS = {"pt", "eta", "phi", "mass"}
JETS = "jets"  # the path whose offsets give each event's jets


class ColumnType(NamedTuple):
    dtype: str = "float64"  # or "text"
    is_list: bool = False


TEXT = ColumnType("text", is_list=True)  # its column is a Ragged of bytes
Types = Mapping[str, ColumnType]
Reader = Callable[[str], Column]  # from a path


def type_of(column: Column) -> ColumnType:
    if isinstance(column, Ragged):
        return ColumnType(column.values.dtype.name, is_list=True)
    return ColumnType(column.dtype.name)


class EventsArray(ak.Array):
    """Events, which know their sample as Coffea's do."""

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.attrs["@metadata"]()


BEHAVIOR = dict(vector.behavior) | {("*", "ColourtagEvents"): EventsArray}


def vector_clashes(names: Collection[str]) -> list[str]:
    """The names that mean something else on a four-vector, as `rho` means its pT."""
    return [name for name in names if hasattr(vector.PtEtaPhiMLorentzVector, name)]


def _record_name(fields: Collection[str]) -> str | None:
    is_vector = COMPONENTS <= set(fields) and set(vector_clashes(fields)) <= COMPONENTS
    return VECTOR if is_vector else None


def _list_of(content: ak.forms.Form, path: str, parameters: dict[str, str] | None = None) -> ak.forms.Form:
    return ak.forms.ListOffsetForm("i64", content, form_key=path, parameters=parameters)


def _column_form(path: str, column_type: ColumnType) -> ak.forms.Form:
    if column_type == TEXT:
        characters = ak.forms.NumpyForm("uint8", form_key=path, parameters={"__array__": "char"})
        return _list_of(characters, path, {"__array__": "string"})
    numbers = ak.forms.NumpyForm(column_type.dtype, form_key=path)
    return _list_of(numbers, path) if column_type.is_list else numbers


def _record(fields: Mapping[str, ak.forms.Form], name: str | None = None) -> ak.forms.Form:
    name = name or _record_name(fields)
    return ak.forms.RecordForm(list(fields.values()), list(fields), parameters={"__record__": name} if name else None)


def _field_forms(types: Types, prefix: str = "") -> dict[str, ak.forms.Form]:
    groups: dict[str, dict[str, ColumnType]] = {}
    for path, column_type in types.items():
        field, _, member = path.partition(".")
        groups.setdefault(field, {})[member] = column_type

    forms = {}
    for field, members in groups.items():
        path = prefix + field
        first_member, first_type = next(iter(members.items()))
        if not first_member:
            forms[field] = _column_form(path, first_type)
        elif path == JETS:
            forms[field] = _list_of(_record(_field_forms(members, f"{path}.")), path)
        else:
            record = _record(
                {name: _column_form(f"{path}.{name}", ColumnType(of.dtype)) for name, of in members.items()}
            )
            forms[field] = _list_of(record, f"{path}.{first_member}") if first_type.is_list else record
    return forms


class Layout:
    """The fields of an array, without their values.

    Args:
        types: The type of each path. Those under "jets." have a row for each jet, and not for each event.
        of_events: Whether the records are events.
    """

    def __init__(self, types: Types, of_events: bool = False) -> None:
        self.types = dict(types)
        self.form = _record(_field_forms(types), "ColourtagEvents" if of_events else None)
        self._buffers = [key.rpartition("-")[::2] for key in self.form.expected_from_buffers()]

    def array(
        self,
        length: int,
        read: Reader,
        metadata: Callable[[], Mapping[str, Any]] | None = None,
        remember: bool = True,
    ) -> ak.Array:
        """An array of this `length`, which calls `read` with a path when it needs those values.

        It keeps them for the next time if told to `remember`. `metadata` gives those of the events' sample.
        """
        buffers = {f"{path}-{kind}": functools.partial(self._buffer, read, path, kind) for path, kind in self._buffers}
        attrs = {"@metadata": metadata} if metadata else None
        return ak.from_buffers(
            self.form, length, buffers, behavior=BEHAVIOR, attrs=attrs, enable_virtualarray_caching=remember
        )

    def _buffer(self, read: Reader, path: str, kind: str) -> np.ndarray:
        column = read(path)
        if kind == "offsets":
            assert isinstance(column, Ragged)
            values, dtype = column.offsets, "int64"
        else:
            values = column.values if isinstance(column, Ragged) else column
            dtype = "uint8" if self.types[path] == TEXT else self.types[path].dtype
        buffer = np.ascontiguousarray(values, dtype).view()
        buffer.flags.writeable = False  # other functions, and the jet table, get the same values
        return buffer


def vector_lists(offsets: np.ndarray, columns: Mapping[str, np.ndarray]) -> ak.Array:
    """Lists of four-vectors that behave as Coffea's, from flat `columns` that include pt, eta, phi and mass."""
    vectors = ak.zip(dict(columns), with_name=VECTOR, behavior=BEHAVIOR)
    return ak.unflatten(vectors, np.diff(offsets))
