"""The events of a finished run, put together again from its jet table.

The table has all that the analysis used. Any other object, such as the photons of an analysis that never looked at
them, is made from the input files when it is first read. If those are gone, or lack it, the events do not have it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import Column, Ragged, concatenated, offsets_from, take
from colourtag.analysis.lazy_arrays import COMPONENTS, JETS, TEXT, ColumnType, Layout, vector_clashes
from colourtag.analysis.objects.constituents import Shift
from colourtag.analysis.objects.event_objects import DETECTOR_TAGS, OBJECT_TYPES, EventObjects
from colourtag.analysis.objects.subjets import labels_of
from colourtag.analysis.outline import AnalysisOutline
from colourtag.analysis.selection.jet_columns import vector_component
from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.models import tables
from colourtag.processors import table_columns
from colourtag.processors.inputs import delphes
from colourtag.processors.inputs.leaves import Needs
from colourtag.processors.inputs.root_files import DelphesFile
from colourtag.processors.storage.record import FileRecord

OF_EVERY_EVENT = ("file", "entry", "weight", "event_id", table_columns.ANALYSIS_WEIGHT, table_columns.EXPECTED_EVENTS)


class StoredEvents:
    """Reads the fields of one sample's events at one level.

    Args:
        table: Its jet table.
        outline: Of the run's analysis.
        needs: The run's settings, the level, and the leaves that the analysis named.
        files: The sample's input files.
    """

    def __init__(self, table: pa.Table, outline: AnalysisOutline, needs: Needs, files: list[FileRecord]) -> None:
        self.table = table
        self.needs = needs
        self.files = {file["path"]: file for file in files}
        self.first_jets = np.flatnonzero(table_columns.is_first_of_event(table))
        self._from_files: dict[str, Column] = {}

        of_events = [*OF_EVERY_EVENT, *outline.event_columns]
        of_events += [table_columns.of_region(region.name) for region in outline.regions]
        of_events += [table_columns.of_weight(nuisance.name) for nuisance in outline.nuisances]
        # For each path of the events, the column that holds it.
        self.columns = {name: name for name in of_events if name in table.column_names}
        self.columns |= {path: table_columns.of_path(path) for path in (*OBJECT_TYPES, *needs.leaves)}

        # A jet is a four-vector, on which `rho`, say, would give its pT and not the user's column.
        clashes = vector_clashes(table.column_names)
        self.jet_columns = {f"jet_{name}" if name in clashes else name: name for name in table.column_names}

    def array(self, metadata: Mapping[str, Any]) -> ak.Array:
        types = {f"{JETS}.{name}": ColumnType() for name in ("pt", "eta", "phi", "mass")}
        types |= {f"{JETS}.{name}": self._type(column) for name, column in self.jet_columns.items()}
        stored = [path for path in self.columns if self._is_stored(path)]
        in_files = [path for path in self._paths_in_files() if path not in stored]
        types |= {path: OBJECT_TYPES.get(path) or self._type(self.columns[path]) for path in (*stored, *in_files)}
        events = Layout(types, of_events=True).array(len(self.first_jets), self._read, lambda: metadata)

        # Printing shows only values that have been read.
        ak.materialize(events[JETS])
        for path in stored:
            ak.materialize(events[tuple(path.split("."))])
        return events

    def _is_stored(self, path: str) -> bool:
        if path in table_columns.ALWAYS_ZERO:
            path = f"{path.partition('.')[0]}.pt"
        return self.columns[path] in self.table.column_names

    def _open(self, path: str) -> DelphesFile:
        return DelphesFile(path, self.files[path].get("tree", self.needs.settings.input.tree))  # format 2 has no tree

    def _paths_in_files(self) -> list[str]:
        """Those that the sample's first file can give."""
        try:
            with closing(self._open(next(iter(self.files)))) as file:
                catalogue = file.catalogue
        except BadFileError:
            return []

        def has(role: str, leaf: str) -> bool:
            return leaf in catalogue.get(self.needs.collection_name(role), ())

        has_leptons = self.needs.levels == ("truth",) or has("electrons", "Phi") or has("tracks", "PID")
        is_there = {"photons": has("isolated_photons", "PT"), "leptons": has_leptons}
        is_there |= {tag: has("jets", tag) for tag in DETECTOR_TAGS}
        return [path for path in OBJECT_TYPES if all(is_there.get(word, True) for word in path.split("."))]

    def _type(self, column: str) -> ColumnType:
        arrow_type = self.table.field(column).type
        if pa.types.is_string(arrow_type):
            return TEXT
        is_list = pa.types.is_list(arrow_type)
        dtype = (arrow_type.value_type if is_list else arrow_type).to_pandas_dtype()
        return ColumnType(np.dtype(dtype).name, is_list)

    def _of_jets(self, column: str) -> Column:
        if self._type(column) == TEXT:
            texts = [text.encode() for text in self.table[column].to_pylist()]
            return Ragged(offsets_from(np.array([*map(len, texts)])), np.frombuffer(b"".join(texts), np.uint8))
        return tables.column(self.table, column)

    def _read(self, path: str) -> Column:
        collection, _, name = path.partition(".")
        if path == JETS:
            return Ragged(np.append(self.first_jets, len(self.table)), np.arange(len(self.table)))
        if collection == JETS and name in COMPONENTS:
            return vector_component(name, self._of_jets)
        if collection == JETS:
            return self._of_jets(self.jet_columns[name])
        if path in table_columns.ALWAYS_ZERO:
            pt = self._read(f"{collection}.pt")
            return Ragged(pt.offsets, np.zeros(len(pt.values))) if isinstance(pt, Ragged) else np.zeros(len(pt))
        if self.columns[path] in self.table.column_names:
            return take(self._of_jets(self.columns[path]), self.first_jets)
        if path not in self._from_files:
            self._from_files |= self._made_again(path)
        return self._from_files[path]

    def _made_again(self, path: str) -> dict[str, Column]:
        if not len(self.first_jets):
            return {path: Ragged(np.zeros(1, np.int64), np.empty(0)) if OBJECT_TYPES[path].is_list else np.empty(0)}
        try:
            parts = [_columns(objects, entries, path) for objects, entries in self._batches()]
        except BadFileError as error:
            raise ColourtagError(
                f"the analysis did not use `{path}`, so the run has not stored it, and it cannot be made again: {error}"
            ) from None
        return {name: concatenated([part[name] for part in parts]) for name in parts[0]}

    def _batches(self) -> Iterator[tuple[EventObjects, np.ndarray]]:
        """Each batch of the input files that has selected events, with their positions in it."""
        settings, (level,) = self.needs.settings, self.needs.levels
        paths = self.table["file"].to_numpy()[self.first_jets]
        all_entries = self.table["entry"].to_numpy()[self.first_jets]
        for path in dict.fromkeys(paths):
            entries = all_entries[paths == path]
            with closing(self._open(path)) as file:
                if file.uuid != self.files[path]["uuid"]:
                    raise BadFileError(f"{path}: has changed since the run")
                for batch in file.batches(int(entries[0]), int(entries[-1]) + 1, self.needs):
                    _, events = delphes.read(batch, self.needs)
                    positions = entries - batch.first_entry
                    labels = labels_of(events, settings, Counter())
                    objects = EventObjects(events, labels, level, settings, Shift(), Counter())
                    yield objects, positions[(positions >= 0) & (positions < len(events.weights))]


def _columns(objects: EventObjects, entries: np.ndarray, path: str) -> dict[str, Column]:
    """One path, with any that it is made from or with."""
    columns: dict[str, Column] = {}

    def column(wanted: str) -> Column:
        if wanted not in columns:
            columns.update(objects.columns(wanted, entries, column))
        return columns[wanted]

    column(path)
    return columns
