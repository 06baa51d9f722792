"""Loading taggers from model folders, and scoring jets with them."""

import graphlib
import hashlib
import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import LEVELS, Level, Settings
from colourtag.common.errors import ColourtagError, ModelMismatchError
from colourtag.common.files import PathLike
from colourtag.common.validation import check_name, suggestion
from colourtag.models.card import Card, read_card
from colourtag.models.definitions import changed_definitions, defining_settings
from colourtag.models.inputs import DERIVED, JetInputs, all_features
from colourtag.models.onnx_files import OnnxFile

SHIPPED = Path(__file__).parent / "pretrained"
Models = PathLike | Sequence[PathLike] | None
JETS_PER_CALL = 128  # keeps a network's activations in the cache
SCORE_ROUNDING = 1e-6  # how far a float32 probability may stray beyond 0 or 1
RETRAIN = "Train taggers for this run with `colourtag train`, on a run made with `--models none`."


def fold_of(event_ids: np.ndarray, folds: int) -> np.ndarray:
    """For each event, which of a tagger's `folds` files was not trained on it."""
    return event_ids % folds


@dataclass(frozen=True)
class Tagger:
    """A folder with a card and an ONNX file for each fold."""

    name: str
    card: Card
    files: tuple[OnnxFile, ...]
    folder: Path

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        """Read the tagger in `folder`, which gives it its name."""
        card = read_card(folder / "card.json")
        try:
            check_name(folder.name)
        except ValueError as error:
            raise ColourtagError(f"{folder}: {error}") from None
        files = tuple(OnnxFile.load(folder / name) for name in card.files)
        return cls(folder.name, card, files, folder)

    @property
    def digest(self) -> str:
        """A hash of all that decides its scores."""
        digest = hashlib.sha256(self.card.usage())
        for file in self.files:
            for content in file.contents:
                digest.update(content)
        return digest.hexdigest()

    @property
    def score_column(self) -> str:
        return f"score_{self.name}"

    @property
    def columns(self) -> list[str]:
        """The table columns that it takes as they are."""
        return [feature for feature in all_features(self.card.inputs) if feature not in DERIVED]

    def check(self, level: Level, settings: Settings, columns: Collection[str]) -> None:
        """Refuse a run whose `level` or `settings` it was not made for, or whose `columns` lack one that it takes."""
        if self.card.level != level:
            raise self._made_for(f"level = {self.card.level}, not {level}")

        made_for = self.card.settings
        if made_for is None:
            made_for = defining_settings(self.card.inputs, level, Settings())
        if changes := changed_definitions(made_for, settings):
            raise self._made_for("; ".join(changes))

        for name in self.columns:
            if name not in columns:
                advice = suggestion(name, [*columns, *DERIVED])
                raise ModelMismatchError(f"{self.folder}: the jets have no '{name}'; {advice}")

    def _made_for(self, difference: str) -> ModelMismatchError:
        return ModelMismatchError(f"{self.folder}: this tagger was made for {difference}. {RETRAIN}")

    def score(self, jets: JetInputs, fold: int) -> np.ndarray:
        """The scores that the file of one `fold` gives to the `jets`."""
        file = self.files[fold % len(self.files)]
        if not file.batch_size:
            return self._score_at_once(file, jets)

        # Batches are cut from the jets and not from the arrays, whose rows may be constituents.
        batch_scores = []
        for start in range(0, len(jets), file.batch_size):
            rows = np.arange(start, start + file.batch_size)
            rows = rows.clip(max=len(jets) - 1)  # the last jet fills up the last batch
            batch_scores.append(self._score_at_once(file, jets.take(rows)))
        return np.concatenate(batch_scores)[: len(jets)]

    def _score_at_once(self, file: OnnxFile, jets: JetInputs) -> np.ndarray:
        try:
            feed = jets.feed(self.card.inputs)
        except ColourtagError as error:
            raise ColourtagError(f"{self.folder}: {error}") from None
        output_name = self.card.output or file.output_names[-1]
        [output] = file.run(feed, [output_name])

        fault = f"{self.folder}: its output '{output_name}'"
        if output.shape[:1] != (len(jets),) or output.size == 0:
            raise ColourtagError(f"{fault} has the shape {output.shape}, not a row for each of {len(jets)} jets")
        last_column = output.reshape(len(jets), -1)[:, -1]
        if not _are_scores(last_column):
            raise ColourtagError(f"{fault} is not a score between 0 and 1")
        return last_column.astype(np.float32).clip(0, 1)


def _are_scores(values: np.ndarray) -> bool:
    if values.dtype.kind not in "biuf":  # a classifier's labels may be text
        return False
    return bool(np.all((values >= -SCORE_ROUNDING) & (values <= 1 + SCORE_ROUNDING)))


def load_taggers(models: Models, level: Level) -> list[Tagger]:
    """The taggers of a `level`, each after those whose scores it takes.

    `models` is a model folder, "shipped", "none", or a list of these. Later folders win on a shared name.
    """
    folders = _model_folders(models)
    taggers = {}
    for folder in folders:
        if not any(_tagger_folders(folder, any_level) for any_level in LEVELS):
            raise ColourtagError(f"{folder}: not a model folder: it has no LEVEL/TAGGER/card.json")
        for tagger_folder in _tagger_folders(folder, level):
            tagger = Tagger.load(tagger_folder)
            taggers[tagger.score_column] = tagger
    if folders and not taggers:
        raise ModelMismatchError(f"{folders[0]}: has taggers for the other level only, none for {level}; set --level")
    return _in_order_of_need(taggers)


def _model_folders(models: Models) -> list[Path]:
    names = [models] if isinstance(models, str | os.PathLike) else models or []
    return [SHIPPED if name == "shipped" else Path(name).expanduser() for name in names if name != "none"]


def _tagger_folders(model_folder: Path, level: Level) -> list[Path]:
    cards = (model_folder / level).glob("[!.]*/card.json")
    return [card.parent for card in sorted(cards)]


def _in_order_of_need(taggers: dict[str, Tagger]) -> list[Tagger]:
    """`taggers` are given by their score columns."""
    needed_scores = {}
    for column, tagger in taggers.items():
        needed_scores[column] = [name for name in tagger.columns if name in taggers]
        for name in needed_scores[column]:
            _require_trained_on(tagger, taggers[name])
    try:
        ordered_columns = list(graphlib.TopologicalSorter(needed_scores).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise ColourtagError(f"{taggers[cycle[0]].folder}: needs its own score as an input") from None
    return [taggers[column] for column in ordered_columns]


def _require_trained_on(tagger: Tagger, source: Tagger) -> None:
    """A tagger that takes the score of `source` must have learnt from that very model."""
    digests_in_training = tagger.card.training.get("stacked_on", {})
    column = source.score_column
    if column in digests_in_training and digests_in_training[column] != source.digest:
        raise ModelMismatchError(f"{tagger.folder}: was trained on the {column} of another model; retrain it too")


def scores(table: pa.Table, taggers: Sequence[Tagger], level: Level, lund_bins: int) -> dict[str, np.ndarray]:
    """Score the jets of a table, each with the file that was not trained on its event.

    Args:
        table: A jet table. If it has no `event_id`, each jet gets the mean over the files.
        taggers: In the order that `load_taggers` gives.
        level: The level of the jets.
        lund_bins: The number of pixels along each side of a Lund image.

    Returns:
        The column `score_NAME` of each tagger.
    """
    if not taggers:
        return {}
    table = table.combine_chunks()  # or each `take` below would do it again
    columns = {tagger.score_column: np.zeros(len(table), np.float32) for tagger in taggers}
    folds = math.lcm(*(len(tagger.files) for tagger in taggers))
    has_event_ids = "event_id" in table.column_names
    folds_per_jet = 1 if has_event_ids else folds

    for fold in range(folds):
        if has_event_ids:
            rows = np.flatnonzero(fold_of(table["event_id"].to_numpy(), folds) == fold)
        else:
            rows = np.arange(len(table))
        for start in range(0, len(rows), JETS_PER_CALL):
            batch = rows[start : start + JETS_PER_CALL]
            jets = JetInputs(table.take(batch), level, lund_bins)
            for tagger in taggers:
                batch_scores = tagger.score(jets, fold)
                jets.scores[tagger.score_column] = batch_scores
                columns[tagger.score_column][batch] += batch_scores / folds_per_jet
    return columns
