"""One tagger's way from a run's jet tables to its folder: each fold, then the card."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import Level
from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, whole, write_json
from colourtag.common.typed_files import read_json
from colourtag.models.card import Card
from colourtag.models.drift import typical_ranges
from colourtag.models.inputs import defining_settings
from colourtag.models.recipes import RECIPES
from colourtag.models.tables import with_columns
from colourtag.models.tagger import Tagger
from colourtag.models.training.data import Jets
from colourtag.models.training.figures import card_figures, scored
from colourtag.models.training.folds import Job, train_fold
from colourtag.processors.storage.run_folder import Run

LISTS = {"constituents": "constituent_", "splittings": "splitting_"}  # inputs, and how their columns' names start


class Training(NamedTuple):
    """One tagger at one level, or at both if they share a network."""

    run: Run
    folder: Path
    name: str
    levels: tuple[Level, ...]
    seed: int
    folds: int
    epochs: int

    def signal_samples(self) -> list[str]:
        return self.run.with_role("singlet" if RECIPES[self.name].mass_blind else "signal")

    @property
    def all_epochs(self) -> int:
        return self.folds * RECIPES[self.name].members * self.epochs

    def record(self) -> dict[str, Any]:
        """What decides the outcome. Files are named by their UUIDs, which survive moving them."""
        samples = {}
        for name in self.signal_samples() + self.run.with_role("background"):
            about = self.run.info["samples"][name]
            files = [
                {"name": file["path"].rsplit("/")[-1], "uuid": file["uuid"], "events": file["events"]}
                for file in about["files"]
            ]
            samples[name] = about["metadata"] | {"files": files}
        selection = self.run.settings.flat("jet.", "subjets.", "labelling.", "selection.")
        del selection["selection.preselection"]
        choices = {"seed": self.seed, "folds": self.folds, "epochs": self.epochs, "levels": list(self.levels)}
        return choices | {"samples": samples, "selection": selection}

    def definitions(self, level: Level) -> dict[str, Any]:
        return defining_settings(RECIPES[self.name].inputs, level, self.run.settings)

    @property
    def work(self) -> Path:
        key = json.dumps([self.name, self.record(), *map(self.definitions, self.levels)])
        return self.folder / ".work" / hashlib.sha256(key.encode()).hexdigest()[:16]

    def is_finished(self) -> bool:
        cards = [self.folder / level / self.name / "card.json" for level in self.levels]
        for level, path in zip(self.levels, cards, strict=True):
            if path.parent.exists():
                card = read_json(path)
                same = all(card.get("training", {}).get(key) == value for key, value in self.record().items())
                if not same or card.get("settings") != self.definitions(level):
                    raise ColourtagError(
                        f"{path.parent}: was trained differently. Remove it, or choose another folder."
                    )
        return all(path.exists() for path in cards)

    def jets(self, level: Level, signal: Sequence[str], also: Sequence[str] = ()) -> Jets:
        """With the long lists that the tagger takes, or that `also` names. They are nine tenths of a table."""
        unread = (
            "score_",
            *(start for name, start in LISTS.items() if name not in [*RECIPES[self.name].inputs, *also]),
        )
        # Singlets of each mass count equally, whatever their cross sections.
        pools = [[name] for name in signal] if signal == self.run.with_role("singlet") else [signal]
        parts = [self.run.pooled(pool, level, without=unread) for pool in [*pools, self.run.with_role("background")]]
        table = pa.concat_tables(part for part, _ in parts)
        weight = np.concatenate([weight / (weight.sum() or 1) for _, weight in parts])
        jets = Jets(level, table, np.arange(len(table)) < len(table) - len(parts[-1][0]), weight)
        for name in RECIPES[self.name].stacked_on:
            score = scored(Tagger.load(self.folder / level / name), jets, self.run.settings.lund.bins)
            jets = jets._replace(table=with_columns(jets.table, {f"score_{name}": score}))
        return jets


def do_fold(training: Training, fold: int) -> None:
    """Runs in a worker process, which reports its epochs as the size of a file."""
    began = time.process_time()
    job = Job(
        RECIPES[training.name],
        fold,
        training.folds,
        training.seed + fold,
        training.epochs,
        training.run.settings.lund.bins,
    )
    levels = [training.jets(level, training.signal_samples()) for level in training.levels]
    with (training.work / f"{fold}.ticks").open("wb", buffering=0) as ticks:
        trained = train_fold(job, levels, lambda: ticks.write(b"."))
    with whole(training.work / str(fold)) as partial:
        partial.mkdir()
        for level, (graph, record) in trained.items():
            (partial / f"{level}.onnx").write_bytes(graph)
            write_json(partial / f"{level}.json", record | {"cpu_seconds": round(time.process_time() - began, 1)})


def publish(training: Training) -> None:
    recipe, run, work = RECIPES[training.name], training.run, training.work
    for level in training.levels:
        graphs = tuple((work / str(fold) / f"{level}.onnx").read_bytes() for fold in range(training.folds))
        record = training.record() | {
            "of_each_fold": [read_json(work / str(k) / f"{level}.json") for k in range(training.folds)]
        }
        if recipe.stacked_on:
            record["stacked_on"] = {
                f"score_{n}": Tagger.load(training.folder / level / n).digest for n in recipe.stacked_on
            }
        jets = training.jets(level, run.with_role("signal") or training.signal_samples(), also=["constituents"])
        card = Card(
            level=level,
            description=recipe.description,
            inputs={name: list(features) for name, features in recipe.inputs.items()},
            files=[f"fold_{fold}.onnx" for fold in range(training.folds)],
            settings=training.definitions(level),
            typical=typical_ranges(jets.table),
            training=record,
        )
        target = training.folder / level / training.name
        figures = card_figures(Tagger(training.name, card, graphs, target), jets, run.settings.lund.bins)
        with whole(target) as partial:
            write_json(partial / "card.json", card.model_dump() | {"figures": figures})
            for name, graph in zip(card.files, graphs, strict=True):
                (partial / name).write_bytes(graph)
    remove(work)
