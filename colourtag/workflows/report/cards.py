"""What a report takes from the taggers' cards. A user's own tagger may have no card, or one without any of this."""

from contextlib import suppress

import numpy as np
from pydantic import BaseModel, ValidationError

from colourtag.analysis.settings import Level
from colourtag.plots.performance import TrainingShapes
from colourtag.processors.storage.run_folder import Run


class _ScoreShapes(BaseModel):
    train: dict[str, list[float]]
    test: dict[str, list[float]]


class _Figures(BaseModel):
    score_shapes: _ScoreShapes
    auc: tuple[float, float]
    train_auc: tuple[float, float]


class _Fold(BaseModel):
    importance: list[float]


class _Training(BaseModel):
    of_each_fold: list[_Fold]


class _Inputs(BaseModel):
    jets: list[str]


class _CardWithFigures(BaseModel):
    figures: _Figures


class _CardWithImportance(BaseModel):
    inputs: _Inputs
    training: _Training


def _card(run: Run, level: Level, tagger: str) -> object:
    return run.info["models"][level][tagger]["card"] if tagger in run.taggers(level) else None


def training_shapes(run: Run, level: Level, taggers: list[str]) -> dict[str, TrainingShapes]:
    """Of those of the taggers whose cards have them."""
    shapes = {}
    for tagger in taggers:
        with suppress(ValidationError):
            figures = _CardWithFigures.model_validate(_card(run, level, tagger)).figures
            scores = figures.score_shapes
            shapes[tagger] = TrainingShapes(scores.train, scores.test, figures.train_auc[0], figures.auc[0])
    return shapes


def importance(run: Run, level: Level) -> dict[str, float]:
    """Of each input of `cs_lund`, the largest first. It is empty if the run has no such record."""
    try:
        card = _CardWithImportance.model_validate(_card(run, level, "cs_lund"))
    except ValidationError:
        return {}
    if not card.training.of_each_fold:
        return {}
    means = np.mean([fold.importance for fold in card.training.of_each_fold], axis=0).tolist()
    return dict(sorted(zip(card.inputs.jets, means, strict=True), key=lambda item: -item[1]))
