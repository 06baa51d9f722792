"""Loading taggers from model folders, and evaluating them with onnxruntime."""

import functools
import graphlib
import hashlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import LEVELS, Level, Settings, differences
from colourtag.common.errors import ColourtagError, ModelMismatchError
from colourtag.common.files import PathLike
from colourtag.common.typed_files import read_json, read_limited
from colourtag.common.validation import check_name, suggestion, validated
from colourtag.models.card import Card
from colourtag.models.inputs import DERIVED, STRUCTURED, JetInputs, defining_settings

SHIPPED = Path(__file__).parent / "pretrained"
Models = PathLike | Sequence[PathLike] | None
JETS_PER_CALL = 128  # keeps a network's activations in the cache
RETRAIN = "Train taggers for this run with `colourtag train`, on a run made with `--models none`."


@functools.lru_cache(maxsize=512)
def session(graph: bytes) -> Any:
    """Sessions cannot be pickled, so each process makes its own on first use."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # the default is every core of the host
    options.enable_cpu_mem_arena = False  # each of dozens of sessions would keep its peak
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def fold_of(event_ids: np.ndarray, folds: int) -> np.ndarray:
    return event_ids % folds


@dataclass(frozen=True)
class Tagger:
    name: str
    card: Card
    graphs: tuple[bytes, ...] = field(repr=False)
    folder: Path

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        card = validated(Card, read_json(folder / "card.json"), folder / "card.json")
        try:
            check_name(folder.name)
        except ValueError as error:
            raise ColourtagError(f"{folder}: {error}") from None
        return cls(folder.name, card, tuple(read_limited(folder / name) for name in card.files), folder)

    @property
    def digest(self) -> str:
        use = self.card.model_dump_json(include={"inputs", "output"}).encode()
        return hashlib.sha256(b"".join([use, *self.graphs])).hexdigest()

    @property
    def columns(self) -> list[str]:
        """The table columns that it takes as they are."""
        per_jet = (features for name, features in self.card.inputs.items() if name not in STRUCTURED)
        return [feature for features in per_jet for feature in features if feature not in DERIVED]

    def check(self, level: Level, settings: Settings, columns: Collection[str]) -> None:
        made_for = self.card.settings
        if made_for is None:
            made_for = defining_settings(self.card.inputs, level, Settings())
        if found := differences({"level": self.card.level, **made_for}, {"level": level, **settings.flat()}):
            raise ModelMismatchError(f"{self.folder}: this tagger was made for {'; '.join(found)}. {RETRAIN}")
        if missing := [name for name in self.columns if name not in columns]:
            raise ModelMismatchError(
                f"{self.folder}: the jets have no '{missing[0]}'; {suggestion(missing[0], columns)}"
            )

    def score(self, inputs: JetInputs, fold: int) -> np.ndarray:
        try:
            model = session(self.graphs[fold % len(self.graphs)])
            output = self.card.output or model.get_outputs()[-1].name
            found = model.run([output], inputs.feed(self.card.inputs))[0]
            scores = np.asarray(found, np.float32).reshape(len(inputs.table), -1)[:, -1]
        except Exception as error:  # onnxruntime's exceptions share no base class
            raise ColourtagError(f"{self.folder}: cannot be evaluated: {' '.join(str(error).split())}") from None
        if not np.all((scores > -1e-6) & (scores < 1 + 1e-6)):
            raise ColourtagError(f"{self.folder}: its output '{output}' is not a score between 0 and 1")
        return scores.clip(0, 1)


def load_taggers(models: Models, level: Level) -> list[Tagger]:
    """The taggers of a level, each after those whose scores it takes. Later folders win on a shared name."""
    names = [models] if isinstance(models, str | os.PathLike) else models or []
    folders, taggers = [SHIPPED if name == "shipped" else Path(name) for name in names if name != "none"], {}
    for folder in folders:
        if not any(next((folder / other).glob("[!.]*/card.json"), None) for other in LEVELS):
            raise ColourtagError(f"{folder}: not a model folder: it has no LEVEL/TAGGER/card.json")
        for card in sorted((folder / level).glob("[!.]*/card.json")):
            taggers[f"score_{card.parent.name}"] = Tagger.load(card.parent)
    if folders and not taggers:
        raise ModelMismatchError(f"{folders[0]}: has taggers for the other level only, none for {level}; set --level")
    needs = {column: [name for name in tagger.columns if name in taggers] for column, tagger in taggers.items()}
    for column, tagger in taggers.items():
        made_with = tagger.card.training.get("stacked_on", {})
        if other := [
            name for name in needs[column] if made_with.get(name, taggers[name].digest) != taggers[name].digest
        ]:
            raise ModelMismatchError(f"{tagger.folder}: was trained on the {other[0]} of another model; retrain it too")
    try:
        return [taggers[column] for column in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        raise ColourtagError(f"{taggers[error.args[1][0]].folder}: needs its own score as an input") from None


def scores(table: pa.Table, taggers: Sequence[Tagger], level: Level, lund_bins: int) -> dict[str, np.ndarray]:
    """The `score_TAGGER` columns, each jet's from the file that was not trained on its event.

    Jets with no `event_id` get the mean over the files.
    """
    table = table.combine_chunks()  # or each `take` below would do it again
    columns = {f"score_{tagger.name}": np.zeros(len(table), np.float32) for tagger in taggers}
    folds = int(np.lcm.reduce([1, *(len(tagger.graphs) for tagger in taggers)]))
    has_ids = "event_id" in table.column_names
    for fold in range(folds) if taggers else ():
        rows = (
            np.flatnonzero(fold_of(table["event_id"].to_numpy(), folds) == fold) if has_ids else np.arange(len(table))
        )
        for start in range(0, len(rows), JETS_PER_CALL):
            batch = rows[start : start + JETS_PER_CALL]
            inputs = JetInputs(table.take(batch), level, lund_bins)
            for tagger, (name, column) in zip(taggers, columns.items(), strict=True):
                inputs.scores[name] = tagger.score(inputs, fold)
                column[batch] += inputs.scores[name] / (1 if has_ids else folds)
    return columns
