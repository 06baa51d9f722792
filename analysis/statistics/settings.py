"""The settings of a fit."""

from typing import Annotated, Literal

from pydantic import Field

from colourtag.common.validation import NonNegative, Strict

Mass = Literal["jet_softdrop_mass", "jet_mass", "mbb"]


class Fit(Strict, frozen=True):
    level: Literal["truth", "reco"] = "reco"
    mass: Mass = "jet_softdrop_mass"
    tagger: str = "mass_blind"
    signal_efficiency: float = Field(default=0.5, gt=0, lt=1)
    cut: Annotated[float, Field(gt=0, lt=1)] | None = None
    mass_range: tuple[NonNegative, NonNegative] = (50.0, 200.0)
    bins: int = Field(default=15, ge=1, le=100)
    b_tagging_efficiency: float = Field(default=0.7, gt=0, le=1)
