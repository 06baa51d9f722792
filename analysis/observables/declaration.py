"""How a built-in column of the jet tables is declared."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from colourtag.analysis.arrays import Column
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.settings import Settings

UNDEFINED = -1.0
ABOVE = 1 + 1e-6  # upper edges are exclusive, so those that a value can reach lie a little above it


@dataclass(frozen=True)
class BuiltIn:
    """A column of the jet tables, and its histogram.

    Unlike a user's Observable, its function takes the jets' own objects, and may give a list for each jet.
    """

    name: str
    function: Callable[[Jets], Column]
    bins: tuple[int, float, float] | None = None  # (number, low, high)
    label: str = ""
    _: KW_ONLY
    placeholder: float | None = None  # marks the jets that have no value
    latex: str = ""  # the label in figures
    defined_by: tuple[str, ...] = ()  # how the names start of the settings that give it its meaning
    of_event: bool = False  # it needs more than the jet
    when: Callable[[Settings], bool] = lambda settings: True
    on_demand: bool = False  # it is slow, so only an analysis that reads it gets it
