"""One tagger's way from a run's jet tables to its folder: each fold, then the card."""

import hashlib
import inspect
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from colourtag.analysis.settings import Level
from colourtag.common import fingerprints
from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, whole, write_json
from colourtag.common.typed_files import read_json
from colourtag.models import inputs, subjet_frame
from colourtag.models.card import Card
from colourtag.models.definitions import defining_settings
from colourtag.models.drift import typical_ranges
from colourtag.models.onnx_files import OnnxFile
from colourtag.models.tables import with_columns
from colourtag.models.tagger import Tagger
from colourtag.models.training import folds
from colourtag.models.training.data import Labelled
from colourtag.models.training.figures import card_figures, scored
from colourtag.models.training.taggers import Design
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.train.selection import classes_of, labelled_jets

CHOOSING_JETS = ("jet.", "subjets.", "labelling.", "selection.", "leptons.", "pileup.", "b_tagging.")
PARTS_CHOOSING_JETS = ("cut ", "region ", "weight ")


def _code_of(design: Design) -> str:
    """A hash of the design, and of all the code that trains it."""
    sources = [Path(inputs.__file__), Path(subjet_frame.__file__), *sorted(Path(folds.__file__).parent.glob("*.py"))]
    if design.architecture:
        sources.append(Path(inspect.getfile(design.architecture)))
    choices = repr(design._replace(architecture=None, description=""))
    return hashlib.sha256((fingerprints.of_sources(sources) + choices).encode()).hexdigest()[:16]


class Training(NamedTuple):
    """One tagger at one level, or at both if they share a network."""

    run: Run
    folder: Path
    design: Design
    levels: tuple[Level, ...]
    seed: int
    folds: int
    epochs: int

    @property
    def all_epochs(self) -> int:
        return self.folds * self.design.members * self.epochs

    @property
    def columns(self) -> Sequence[str]:
        return self.design.inputs.get("jets", ())

    def record(self) -> dict[str, JsonValue]:
        """What decides the outcome."""
        recipe = self.run.info["recipe"]
        own_columns = [name for name in self.columns if f"observable {name}" in recipe]
        return {
            "seed": self.seed,
            "folds": self.folds,
            "epochs": self.epochs,
            "levels": list(self.levels),
            "code": _code_of(self.design),
            "observables": {name: recipe[f"observable {name}"] for name in own_columns},
            "samples": self._samples(),
            "selection": self._selection(),
        }

    def _samples(self) -> dict[str, JsonValue]:
        """Files are named by their UUIDs, which survive moving them."""
        by_simulation = classes_of(self.run, self.design).values()
        names = [name for by_class in by_simulation for members in by_class for name in members]
        samples: dict[str, JsonValue] = {}
        for name in names:
            sample = self.run.info["samples"][name]
            files: list[JsonValue] = [
                {"name": file["path"].rsplit("/")[-1], "uuid": file["uuid"], "events": file["events"]}
                for file in sample["files"]
            ]
            samples[name] = {**sample["metadata"], "files": files}
        return samples

    def _selection(self) -> dict[str, JsonValue]:
        """The settings, the analysis's parameters and the hashes of its functions that choose and weight the jets."""
        selection = self.run.settings.flat(*CHOOSING_JETS)
        del selection["selection.preselection"]
        for section, parameters in self.run.info["parameters"].items():
            selection |= {f"{section}.{key}": value for key, value in parameters.items()}
        recipe = self.run.info["recipe"]
        return selection | {part: value for part, value in recipe.items() if part.startswith(PARTS_CHOOSING_JETS)}

    def definitions(self, level: Level) -> dict[str, JsonValue]:
        """The settings that give the tagger's inputs their meaning."""
        return defining_settings(self.design.inputs, level, self.run.settings)

    @property
    def work(self) -> Path:
        key = json.dumps([self.record(), *map(self.definitions, self.levels)])
        return self.folder / ".work" / hashlib.sha256(key.encode()).hexdigest()[:16]

    def is_finished(self) -> bool:
        cards = [self.folder / level / self.design.name / "card.json" for level in self.levels]
        for level, path in zip(self.levels, cards, strict=True):
            if path.parent.exists():
                card = read_json(path)
                earlier = card.get("training", {}) | {"settings": card.get("settings")}
                wanted = self.record() | {"settings": self.definitions(level)}
                if changed := [key for key, value in wanted.items() if earlier.get(key) != value]:
                    raise ColourtagError(
                        f"{path.parent}: was trained differently (other {', '.join(changed)}). Remove it, or choose "
                        "another folder."
                    )
        return all(path.exists() for path in cards)

    def jets(self, level: Level, signal: str | None = None, also: Sequence[str] = ()) -> Labelled:
        """With the long lists that the tagger takes, or that `also` names. They are nine tenths of a table."""
        unread = [start for name, start in inputs.FEATURE_PREFIXES.items() if name not in [*self.design.inputs, *also]]
        unread += [f"score_{name}" for name in self.design.stacked_on]
        jets = labelled_jets(self.run, level, classes_of(self.run, self.design, signal), unread)
        for name in self.design.stacked_on:
            score = scored(Tagger.load(self.folder / level / name), jets, self.run.settings.lund.bins)
            jets = jets._replace(table=with_columns(jets.table, {f"score_{name}": score}))
        return jets

    def stacked_on(self, level: Level) -> dict[str, str]:
        """The models behind the scores that it takes: trained with it, or else those of the run."""
        digests = {name: model["sha256"] for name, model in self.run.info["models"][level].items()}
        digests |= {name: Tagger.load(self.folder / level / name).digest for name in self.design.stacked_on}
        return {f"score_{name}": digest for name, digest in digests.items() if f"score_{name}" in self.columns}


def do_fold(training: Training, fold: int, work: Path) -> None:
    """Runs in a worker process, which reports its epochs as the size of a file."""
    began = time.process_time()
    lund_bins = training.run.settings.lund.bins
    job = folds.Job(training.design, fold, training.folds, training.seed + fold, training.epochs, lund_bins)
    levels = [training.jets(level) for level in training.levels]
    with (work / f"{fold}.ticks").open("wb", buffering=0) as ticks:
        trained = folds.train_fold(job, levels, lambda: ticks.write(b"."))
    with whole(work / str(fold)) as partial:
        partial.mkdir()
        for level, (graph, record) in trained.items():
            (partial / f"{level}.onnx").write_bytes(graph)
            write_json(partial / f"{level}.json", record | {"cpu_seconds": round(time.process_time() - began, 1)})


def publish(training: Training, work: Path) -> None:
    """Turn the finished folds in `work` into the tagger's folder, with its card."""
    design = training.design
    run = training.run
    numbers = range(training.folds)
    for level in training.levels:
        files = tuple(OnnxFile.load(work / str(fold) / f"{level}.onnx") for fold in numbers)
        record = training.record()
        record["of_each_fold"] = [read_json(work / str(fold) / f"{level}.json") for fold in numbers]
        record["stacked_on"] = dict(training.stacked_on(level))
        jets = training.jets(level, "signal" if run.with_role("signal") else design.signal, also=["constituents"])
        card = Card(
            level=level,
            description=design.description,
            inputs={name: list(features) for name, features in design.inputs.items()},
            files=[f"fold_{fold}.onnx" for fold in numbers],
            settings=training.definitions(level),
            typical=typical_ranges(jets.table),
            training=record,
        )
        target = training.folder / level / design.name
        nominal = jets.where(jets.simulation == 0)
        figures = card_figures(Tagger(design.name, card, files, target), nominal, run.settings.lund.bins)
        with whole(target) as partial:
            write_json(partial / "card.json", card.model_dump() | {"figures": figures})
            for name, file in zip(card.files, files, strict=True):
                (partial / name).write_bytes(file.graph)
    remove(work)
