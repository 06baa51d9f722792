"""The settings of a fit. docs/settings.md lists them, and docs/fit.md explains them."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from colourtag.common.validation import Name, Positive, Strict

MOST_BINS = 100
Efficiency = Annotated[float, Field(gt=0, lt=1)]
SEVERAL = Field(min_length=1, max_length=9)
BinCount = Annotated[int, Field(ge=1, le=MOST_BINS)]
BinEdges = Annotated[tuple[float, ...], Field(min_length=2, max_length=MOST_BINS + 1)]
Order = Annotated[int, Field(ge=0, le=8)]


class Binning(Strict, frozen=True):
    """The fitted column and its bins. What is None follows from the column."""

    mass: str = "jet_softdrop_mass"
    mass_range: tuple[float, float] | None = None
    bins: BinCount | BinEdges | None = None

    @model_validator(mode="after")
    def _edges_ascend(self) -> Self:
        if isinstance(self.bins, tuple) and any(low >= high for low, high in pairwise(self.bins)):
            raise ValueError("the edges in `bins` must ascend")
        return self


class RegionBinning(Binning, frozen=True):
    """Another column or other bins for some regions."""

    mass: str = ""  # empty for the column of the other regions
    regions: tuple[str, ...] = Field(min_length=1)


class TransferFactor(Strict, frozen=True):
    """A background that is taken from the data: its passing events are its failing ones times a polynomial."""

    process: Name
    regions: tuple[tuple[str, str], ...] = ()  # pairs (passing, failing); by default the tagger's cuts make the pairs
    positions: tuple[float, ...] = ()  # of the pairs or regions, such as their pT; by default they are evenly spaced
    order: tuple[Order, Order] | None = None  # in the fitted column and in the position; by default an F-test's


class Fit(Binning, frozen=True):
    level: Literal["truth", "reco"] = "reco"
    tagger: str = "mass_blind"
    signal_efficiency: Efficiency | Annotated[tuple[Efficiency, ...], SEVERAL] = 0.5
    cut: float | Annotated[tuple[float, ...], SEVERAL] | None = None
    regions: tuple[str, ...] = ()
    region_binning: tuple[RegionBinning, ...] = ()
    b_tagging_efficiency: float = Field(default=0.7, gt=0, le=1)
    smoothing: bool = True
    shape_uncertainty: float = Field(default=0.15, ge=0, lt=1)
    mass_shifts: bool = False
    floating: tuple[str, ...] = ()
    cross_check: tuple[str, ...] = ()
    b_pairs: tuple[tuple[str, str], ...] = (("Wjets", "Wbb"), ("Zjets", "Zbb"))
    transfer_factor: TransferFactor | None = None
    signal_mass: Positive | None = None
    toys: int = Field(default=500, ge=0, le=1_000_000)
