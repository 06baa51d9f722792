"""Training one fold of one tagger: the unit of work that a process does, and that an interrupted training keeps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from colourtag.analysis.settings import Level
from colourtag.common.errors import ColourtagError
from colourtag.models.onnx_files import OnnxFile
from colourtag.models.tagger import JETS_PER_CALL, fold_of
from colourtag.models.training.data import BACKGROUND, SIGNAL, Examples, Feed, Labelled
from colourtag.models.training.taggers import Design

EXPORT_TOLERANCE = 1e-5
CHECKED_JETS = 2000


class Job(NamedTuple):
    design: Design
    fold: int
    folds: int
    seed: int
    epochs: int
    lund_bins: int


class Trained(NamedTuple):
    graph: bytes
    record: dict[str, Any]


class Exported(NamedTuple):
    graph: bytes
    original: Callable[[Feed], np.ndarray]
    record: dict[str, Any]


def train_fold(job: Job, levels: Sequence[Labelled], tick: Callable[[], object]) -> dict[Level, Trained]:
    """One model on all the given levels. An event is in the same fold at both, so neither leaks into the other."""
    held_out = [fold_of(jets.table["event_id"].to_numpy(), job.folds) == job.fold for jets in levels]
    training = [jets.where(~held) for jets, held in zip(levels, held_out, strict=True)]
    models = _network(job, training, tick) if job.design.architecture else [_trees(job, jets) for jets in training]
    trained = {}
    for jets, held, model in zip(levels, held_out, models, strict=True):
        unseen = jets.where(held & (np.cumsum(held) <= CHECKED_JETS))
        difference = _export_difference(model, Examples([unseen], job.design.inputs, job.lund_bins))
        if not difference <= EXPORT_TOLERANCE:
            raise ColourtagError(
                f"{job.design.description}: the ONNX scores differ from the model's by {difference:.1e}"
            )
        trained[jets.level] = Trained(model.graph, model.record | {"export_difference": difference})
    return trained


def _export_difference(model: Exported, examples: Examples) -> float:
    """The largest difference between the scores of a model and those of its ONNX export."""
    exported = OnnxFile(Path("the exported model"), model.graph)
    differences = []
    for _, feed in examples.batches(np.arange(examples.size), JETS_PER_CALL):
        exported_scores = exported.run(feed)[-1][:, -1]
        differences.append(np.abs(exported_scores - model.original(feed)).max())
    return float(np.max(differences))


def _trees(job: Job, jets: Labelled) -> Exported:
    from colourtag.models.training import trees

    jets = jets.where(jets.label <= SIGNAL)
    features = Examples([jets], job.design.inputs, job.lund_bins).arrays["jets"]
    booster = trees.fit_trees(features, jets.is_signal, jets.balanced_weights(), job.seed)
    record = {"importance": trees.importance(booster)}
    return Exported(trees.export(booster), lambda feed: booster.inplace_predict(feed["jets"]), record)


def _network(job: Job, levels: Sequence[Labelled], tick: Callable[[], object]) -> list[Exported]:
    import tensorflow as tf

    from colourtag.models.training import decorrelation, networks

    design = job.design
    examples = Examples(levels, design.inputs, job.lund_bins)
    targets = networks.Targets(
        np.concatenate([jets.label for jets in levels]).astype(np.int32),
        np.concatenate([jets.balanced_weights() for jets in levels]).astype(np.float32),
        np.concatenate([jets.simulation for jets in levels]).astype(np.int32),
    )
    seeds = np.random.default_rng(job.seed).integers(2**31, size=design.members - 1).tolist()
    members = [networks.fit_network(design, examples, targets, job.epochs, seed, tick) for seed in [job.seed, *seeds]]
    example = examples.batch(np.arange(1))

    def model(feed: Any) -> Any:
        return tf.add_n([networks.logit(member(feed)) for member in members]) / len(members)

    def exported(score: Callable[[Any], Any]) -> Exported:
        function = networks.predictor(score, example)
        return Exported(networks.export(function), lambda feed: function(feed).numpy()[:, 0], {})

    if not design.mass_blind:
        return [exported(lambda feed: tf.sigmoid(model(feed)))] * len(levels)

    columns = [design.inputs["jets"].index(name) for name in decorrelation.MASSES]
    logit_of = networks.predictor(model, example)
    level_of = np.repeat(np.arange(len(levels)), [len(jets.table) for jets in levels])

    def flattened(number: int, jets: Labelled) -> Exported:
        chosen = (jets.label == BACKGROUND) & (jets.simulation == 0)
        background = np.flatnonzero(level_of == number)[chosen]
        logits = networks.predict(logit_of, examples, background)
        masses = examples.arrays["jets"][background][:, columns]
        flatten = decorrelation.quantile_map(logits, masses, jets.weight[chosen])
        return exported(lambda feed: flatten(model(feed), tf.gather(feed["jets"], columns, axis=1)))

    return [flattened(number, jets) for number, jets in enumerate(levels)]
