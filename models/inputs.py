"""The arrays that ONNX files are fed, built from a jet table. Training uses the same ones.

Cards name these features, so a feature's meaning is fixed once a release has it: add new ones instead.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import Ragged, owners
from colourtag.analysis.settings import Level
from colourtag.common.errors import ColourtagError
from colourtag.models import tables
from colourtag.models.subjet_frame import CONSTITUENT_FEATURES, JET_FEATURES, SubjetFrame

Inputs = Mapping[str, Sequence[str]]  # for each input of an ONNX file, its features in order

# Features that are not columns of a jet table.
DERIVED = ("is_reco", *JET_FEATURES, *(f"constituent_{name}" for name in CONSTITUENT_FEATURES))
# In these inputs a feature may leave out the start of its name: "dy" stands for "constituent_dy".
FEATURE_PREFIXES = {"constituents": "constituent_", "splittings": "splitting_"}
# Inputs with a shape of their own, and the column that each is made from.
SHAPED_INPUTS = {"lund_image": "lund_pixels", "splitting_neighbours": "splitting_parent"}
# Inputs that give the jet of each row of a list, and a column that has such lists.
JET_INDEX_INPUTS = {
    "constituent_jet": "constituent_pt",
    "splitting_jet": "splitting_parent",
    "subjet_jet": "subjet_pt",
    "lepton_jet": "lepton_pt",
    "outside_jet": "outside_pt",
    "lund_jet": "lund_pixels",
}


def full_feature_names(input_name: str, features: Sequence[str]) -> list[str]:
    """The columns and derived features that one input is made from, given its `features` as a card spells them."""
    if input_name in SHAPED_INPUTS:
        return [SHAPED_INPUTS[input_name]]
    if input_name in JET_INDEX_INPUTS:
        return [JET_INDEX_INPUTS[input_name]]
    prefix = FEATURE_PREFIXES.get(input_name, "")
    return [prefix + feature.removeprefix(prefix) for feature in features]


def all_features(inputs: Inputs) -> list[str]:
    """The columns and derived features that all these `inputs` are made from."""
    return [feature for name, features in inputs.items() for feature in full_feature_names(name, features)]


class JetInputs:
    """The inputs of the jets in one table. What several taggers share is computed once.

    Args:
        table: A jet table.
        level: The level of its jets.
        lund_bins: The number of pixels along each side of a Lund image.
    """

    def __init__(self, table: pa.Table, level: Level, lund_bins: int) -> None:
        self.table = table
        self.level = level
        self.lund_bins = lund_bins
        self.scores: dict[str, np.ndarray] = {}  # by column, for taggers that take other taggers' scores

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray) -> "JetInputs":
        """The inputs of the jets in these `rows`."""
        taken = JetInputs(self.table.take(rows), self.level, self.lund_bins)
        taken.scores = {name: scores[rows] for name, scores in self.scores.items()}
        return taken

    def feed(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """An array for each of the `inputs`. Features keep the precision that they have in the table."""
        return {name: self._input(name, features) for name, features in inputs.items()}

    def _input(self, name: str, features: Sequence[str]) -> np.ndarray:
        if name == "lund_image":
            return self._lund_image()
        if name == "splitting_neighbours":
            return self._splitting_neighbours()
        if name in JET_INDEX_INPUTS:
            lists = tables.ragged(self.table, JET_INDEX_INPUTS[name])
            return owners(lists.offsets).astype(np.int32)
        return self._matrix(full_feature_names(name, features))

    def _matrix(self, features: Sequence[str]) -> np.ndarray:
        """A column for each feature. There is a row for each jet or, if the features are lists, for each entry."""
        columns = [self._feature(feature) for feature in features]
        for feature, column in zip(features, columns, strict=True):
            if not _have_same_rows(column, columns[0]):
                raise ColourtagError(f"'{features[0]}' and '{feature}' differ in their rows, and cannot share an input")

        arrays = [column.values if isinstance(column, Ragged) else column for column in columns]
        return np.stack(arrays, axis=1, dtype=np.result_type(np.float32, *arrays))

    def _feature(self, name: str) -> np.ndarray | Ragged:
        if name == "is_reco":
            return np.full(len(self), self.level == "reco")
        if name in JET_FEATURES:
            return self._frame.jet_features[name]
        if name in DERIVED:
            values = self._frame.constituent_features[name.removeprefix("constituent_")]
            return Ragged(self._frame.offsets, values)
        if name in self.scores:
            return self.scores[name]
        try:
            return tables.column(self.table, name)
        except KeyError:
            raise ColourtagError(f"the jets have no '{name}'") from None

    @cached_property
    def _frame(self) -> SubjetFrame:
        return SubjetFrame(self.table)

    def _lund_image(self) -> np.ndarray:
        offsets, pixels = tables.ragged(self.table, "lund_pixels")
        image = np.zeros((len(self), self.lund_bins**2), np.float32)
        image[owners(offsets), pixels] = 1
        return image.reshape(-1, self.lund_bins, self.lund_bins, 1)

    def _splitting_neighbours(self) -> np.ndarray:
        """For each splitting, the steps in rows to its parent and its two children; 0 where there is none."""
        offsets, parent_in_jet = tables.ragged(self.table, "splitting_parent")
        first_row_of_jet = offsets[owners(offsets)]
        child_rows = np.flatnonzero(parent_in_jet >= 0)
        parent_rows = first_row_of_jet[child_rows] + parent_in_jet[child_rows]
        steps_to_child = child_rows - parent_rows
        child_slots = np.where(steps_to_child == 1, 1, 2)  # the first child directly follows its parent

        steps = np.zeros((len(parent_in_jet), 3), np.int32)
        steps[child_rows, 0] = -steps_to_child
        steps[parent_rows, child_slots] = steps_to_child
        return steps


def _have_same_rows(one: np.ndarray | Ragged, other: np.ndarray | Ragged) -> bool:
    if isinstance(one, Ragged) and isinstance(other, Ragged):
        return one.offsets is other.offsets or np.array_equal(one.offsets, other.offsets)
    return not isinstance(one, Ragged) and not isinstance(other, Ragged)
