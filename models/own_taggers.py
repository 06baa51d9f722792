"""A user's Tagger: any ONNX network, on inputs that the user's function builds."""

import hashlib
from collections.abc import Mapping

import awkward as ak
import numpy as np

from colourtag.analysis import definition, user_functions
from colourtag.analysis.selection.jet_columns import JetColumns
from colourtag.common import fingerprints
from colourtag.common.errors import ColourtagError
from colourtag.models.onnx_files import OnnxFile
from colourtag.models.tagger import JETS_PER_CALL, fold_of


class OwnTagger:
    """A Tagger whose files have been read, so that it runs on workers that cannot see them."""

    def __init__(self, tagger: definition.Tagger) -> None:
        self.tagger = tagger
        self.name = tagger.name
        self.score_column = f"score_{tagger.name}"
        try:
            self.files = [OnnxFile.load(path) for path in tagger.paths()]
        except ColourtagError as error:
            raise tagger.error(str(error)) from None

    @property
    def digest(self) -> str:
        """A hash of its networks and functions."""
        functions = fingerprints.of_function(self.tagger.functions())
        return hashlib.sha256(" ".join([functions, *(file.digest for file in self.files)]).encode()).hexdigest()

    def __call__(self, jets: JetColumns) -> dict[str, np.ndarray]:
        """Its score column. Jets that have no `event_id` get the mean over its files."""
        scores = np.zeros(len(jets), np.float32)
        has_folds = len(self.files) > 1 and "event_id" in jets.provenance
        with user_functions.in_progress(self.tagger, jets.in_progress):
            for fold, file in enumerate(self.files):
                rows = np.arange(len(jets))
                if has_folds:
                    rows = rows[fold_of(np.asarray(jets.column("event_id")), len(self.files)) == fold]
                for start in range(0, len(rows), JETS_PER_CALL):
                    batch = rows[start : start + JETS_PER_CALL]
                    scores[batch] += self._scores(file, jets.array[batch]) / (1 if has_folds else len(self.files))
        return {self.score_column: scores}

    def _scores(self, file: OnnxFile, jets: ak.Array) -> np.ndarray:
        feed = self._feed(jets)
        try:
            outputs = file.run(feed)
        except ColourtagError as error:
            raise user_functions.fault(self.tagger, "inputs", str(error)) from None

        if self.tagger.score:
            result = user_functions.call(self.tagger, "score", outputs)
            return user_functions.one_each(self.tagger, "score", result, len(jets), "jet")
        last_output = outputs[-1]
        last_column = last_output.reshape(len(last_output), -1)[:, -1] if last_output.ndim else last_output
        return user_functions.one_each(self.tagger, "inputs", last_column, len(jets), "jet")

    def _feed(self, jets: ak.Array) -> dict[str, np.ndarray]:
        inputs = user_functions.call(self.tagger, "inputs", jets)
        if not isinstance(inputs, Mapping):
            cause = f"it must give a dictionary of the network's inputs, not {user_functions.describe(inputs)}"
            raise user_functions.fault(self.tagger, "inputs", cause)
        feed = {}
        for name, values in inputs.items():
            try:
                feed[name] = ak.to_numpy(values, allow_missing=False)
            except (ValueError, TypeError):
                cause = f"'{name}' is not rectangular. Pad it with ak.pad_none(..., clip=True) and ak.fill_none"
                raise user_functions.fault(self.tagger, "inputs", cause) from None
        return feed
