"""What a skim was made for. Each of its events carries this, so that no reader or merge loses it."""

import json
import zlib
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, JsonValue, model_validator

from colourtag.analysis.settings import Level, Settings
from colourtag.processors.inputs.batches import Collections
from colourtag.processors.inputs.leaves import Needs

# The settings that decide which events and particles a skim keeps. Under other names in [input] it would lack the
# leptons or the missing momentum, and something else would silently stand in for them.
DECIDING = (
    *("truth.", "reco.", "leptons.", "pileup.", "jet.", "subjets.radius", "subjets.max_delta_r", "labelling."),
    *("input.electrons", "input.muons", "input.missing_et"),
)


def deciding_settings(settings: Settings) -> dict[str, JsonValue]:
    deciding = settings.flat(*DECIDING)
    del deciding["jet.choice"]  # a skim keeps an event for any of its jets
    return deciding


class Served(BaseModel):
    """One analysis that a skim serves."""

    settings: dict[str, JsonValue]
    min_vector_pt: float = 0.0
    own_variations: list[str] = []  # the fingerprints of the user's functions

    @classmethod
    def of(cls, needs: Needs) -> Self:
        return cls(
            settings=deciding_settings(needs.settings),
            min_vector_pt=needs.min_vector_pt,
            own_variations=sorted(needs.own_variations),
        )

    @model_validator(mode="before")
    @classmethod
    def _from_release_0_2(cls, given: Any) -> Any:
        """Its skims kept `min_vector_pt` one level down."""
        return given | (given.get("channels") or {})

    @property
    def min_jet_pt(self) -> float:
        return float(str(self.settings["jet.min_pt"]))


class SkimRecord(BaseModel):
    analyses: list[Served]
    levels: list[Level]
    room: float  # the largest energy scale that it serves
    energy_tev: float | None = None
    has_whole_record: bool = False  # whether it keeps every generator particle

    def as_bytes(self) -> np.ndarray:
        return np.frombuffer(zlib.compress(self.model_dump_json().encode()), np.uint8)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls.model_validate(json.loads(zlib.decompress(stored)))


def skim_records(collections: Collections) -> set[bytes]:
    """The different records that some events carry. Events that are no skim have none."""
    if "skim_record" not in collections:
        return set()
    offsets, content = collections["skim_record"]["Byte"]
    stored = content.astype(np.uint8, copy=False).tobytes()
    return {stored[start:stop] for start, stop in pairwise(offsets.tolist())}
