"""The settings of a fit."""

from typing import Annotated, Literal

from pydantic import Field

from colourtag.common.validation import NonNegative, Strict

Mass = Literal["jet_softdrop_mass", "jet_mass", "mbb"]
Efficiency = Annotated[float, Field(gt=0, lt=1)]
SEVERAL = Field(min_length=1, max_length=9)


class Fit(Strict, frozen=True):
    level: Literal["truth", "reco"] = "reco"
    mass: Mass = "jet_softdrop_mass"
    tagger: str = "mass_blind"
    signal_efficiency: Efficiency | Annotated[tuple[Efficiency, ...], SEVERAL] = 0.5
    cut: float | Annotated[tuple[float, ...], SEVERAL] | None = None
    mass_range: tuple[NonNegative, NonNegative] = (50.0, 200.0)
    bins: int = Field(default=15, ge=1, le=100)
    b_tagging_efficiency: float = Field(default=0.7, gt=0, le=1)
    mass_shifts: bool = False
    floating: tuple[str, ...] = ()
    cross_check: tuple[str, ...] = ()
    b_pairs: tuple[tuple[str, str], ...] = (("Wjets", "Wbb"), ("Zjets", "Zbb"))
