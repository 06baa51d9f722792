"""What a finished run says about its analysis: all that the fit, the report and training need to know of it."""

from typing import Literal

from pydantic import BaseModel, Field


class RegionOutline(BaseModel, frozen=True, extra="forbid"):
    """A region of the analysis.

    Attributes:
        name: its name in histograms, cutflows and the fit's categories.
        label: what figures call it. It may hold formulae between dollar signs.
        is_control: whether it only measures backgrounds. Training leaves such regions out, and the fit never
            blinds them.
    """

    name: str
    label: str
    is_control: bool = False


class NuisanceOutline(BaseModel, frozen=True, extra="forbid"):
    """A systematic uncertainty whose variations the run holds.

    Attributes:
        name: its name in the fit.
        kind: a kinematic variation has jet tables of its own. A weight variation uses the nominal tables.
        variations: the names of its variations, up and then down. The fit mirrors a single one.
        size: the value of the setting `systematics.NAME` that the variations were made with, or None if the user
            defined them.
    """

    name: str
    kind: Literal["kinematic", "weight"]
    variations: tuple[str, ...] = Field(min_length=1, max_length=2)
    size: float | None = None


class AnalysisOutline(BaseModel, frozen=True, extra="forbid"):
    """The parts of an analysis, without its functions.

    Attributes:
        regions: in the order of the rows of `Run.region_factors`.
        nuisances: the kinematic and weight variations that the run holds.
        tags_by_flavour: whether b-tagging is by weights that depend on the subjets' flavours. If not, the selected
            subjets count as true b subjets, and the fit applies a tagging efficiency.
        event_columns: the columns of the jet table that describe the event. They are repeated for each of its jets,
            and the row with `jet_rank == 0` stands for the event.
    """

    regions: tuple[RegionOutline, ...] = ()
    nuisances: tuple[NuisanceOutline, ...] = ()
    tags_by_flavour: bool = False
    event_columns: tuple[str, ...] = ()
