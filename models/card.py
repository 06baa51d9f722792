"""A tagger's card: what it takes, what it was made from, and how well it does."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from colourtag.analysis.settings import Level
from colourtag.common.typed_files import read_json
from colourtag.common.validation import Name, Strict, validated
from colourtag.models.definitions import FlatSettings
from colourtag.models.inputs import full_feature_names

FORMAT_VERSION = 2
# In format 1 the constituents' features on the left were mirrored, which format 2 says in their names.
MIRRORED_IN_FORMAT_1 = {"dy": "mirrored_dy", "dphi": "mirrored_dphi", "charge": "mirrored_charge"}

Range = Annotated[list[float], Field(min_length=2, max_length=2)]


class Card(Strict, frozen=True):
    """The content of card.json. docs/taggers.md explains each key."""

    format_version: int = FORMAT_VERSION
    level: Level
    inputs: dict[str, list[str]] = Field(min_length=1)
    # Of K files, number k scores the events with event_id % K == k, and was trained on none of them.
    files: list[Name] = Field(min_length=1)
    output: str | None = None
    # The settings that define the inputs; None stands for the defaults.
    settings: FlatSettings | None = None
    description: str = ""
    # These two are free in form, since users may keep their own notes in them.
    training: dict[str, Any] = {}
    figures: dict[str, Any] = {}
    # For some columns, the central range of the training jets: see drift.py.
    typical: dict[str, Range] = {}

    @field_validator("format_version")
    @classmethod
    def _known_format(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(f"written by a newer colourtag (format {version}); upgrade to read it")
        return version

    @field_validator("inputs")
    @classmethod
    def _inputs_have_features(cls, inputs: dict[str, list[str]]) -> dict[str, list[str]]:
        for name, features in inputs.items():
            if not full_feature_names(name, features):
                raise ValueError(f"'{name}' needs a list of features")
        return inputs

    def usage(self) -> bytes:
        """How the ONNX files are fed and read, for a tagger's digest.

        It is spelt as in format 1, because older cards hold the digests of the taggers whose scores they take.
        """
        spellings = {}
        for short_name, mirrored_name in MIRRORED_IN_FORMAT_1.items():
            spellings[mirrored_name] = short_name
            spellings[short_name] = f"constituent_{short_name}"
        respelt = _with_constituent_features_renamed(self, spellings)
        return respelt.model_dump_json(include={"inputs", "output"}).encode()


def read_card(path: Path) -> Card:
    """The card at `path`, in today's format."""
    card = validated(Card, read_json(path), path)
    if card.format_version == 1 and _was_written_by_train(card):
        card = _with_constituent_features_renamed(card, MIRRORED_IN_FORMAT_1)
    return card.model_copy(update={"format_version": FORMAT_VERSION})


def _was_written_by_train(card: Card) -> bool:
    """Only those networks learnt from mirrored features. A user's own learnt from the columns of a jet table."""
    fold_files = [f"fold_{fold}.onnx" for fold in range(len(card.files))]
    return "of_each_fold" in card.training and card.files == fold_files


def _with_constituent_features_renamed(card: Card, new_names: dict[str, str]) -> Card:
    if "constituents" not in card.inputs:
        return card
    features = [new_names.get(feature, feature) for feature in card.inputs["constituents"]]
    return card.model_copy(update={"inputs": card.inputs | {"constituents": features}})
