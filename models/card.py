"""A tagger's card: what it takes, what it was made from, and how well it does."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from colourtag.analysis.settings import Level
from colourtag.common.validation import Name, Strict

FORMAT_VERSION = 1


class Card(Strict, frozen=True):
    format_version: int = FORMAT_VERSION
    level: Level
    inputs: dict[str, list[str]] = Field(min_length=1)
    # Of K files, number k scores the events with event_id % K == k, and was trained on none of them.
    files: list[Name] = Field(min_length=1)
    output: str | None = None
    # The settings that define the inputs; None stands for the defaults.
    settings: dict[str, Any] | None = None
    description: str = ""
    training: dict[str, Any] = {}
    figures: dict[str, Any] = {}
    # For some columns, the central range of the training jets: see drift.py.
    typical: dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]] = {}

    @field_validator("format_version")
    @classmethod
    def _known_format(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(f"written by a newer colourtag (format {version}); upgrade to read it")
        return version
