"""The columns of a jet table. Each file declares some; docs/outputs.md describes them."""

import math
import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from colourtag.analysis.declarations import declared_in
from colourtag.common.errors import ColourtagError

if TYPE_CHECKING:
    from colourtag.analysis.settings import Settings

COLOUR_SENSITIVE = ("t_par_a", "t_perp_a", "theta_a", "t_par_b", "t_perp_b", "theta_b", "colour_ring", "d2")
UNDEFINED = -1.0
ABOVE = 1 + 1e-6  # upper edges are exclusive, so those that a value can reach lie a little above it
MOST_BINS = 100_000


@dataclass(frozen=True)
class Observable:
    """A column of the jet tables, and its histogram.

    `function` gets an awkward array of jets, with the columns of a jet table, and returns a number for each.
    `bins` is (number, lower edge, upper edge), or None for no histogram. `placeholder` marks jets that have no value.
    """

    name: str
    function: Callable[[Any], Any]
    bins: tuple[int, float, float] | None = None
    label: str = ""
    _: KW_ONLY
    placeholder: float | None = None
    latex: str = ""  # the label in figures
    defined_by: tuple[str, ...] = ()  # how the names start of the settings that give it its meaning
    on_objects: bool = False  # `function` gets objects.jets.Jets instead, and may return lists
    of_event: bool = False  # it needs more than the jet
    when: Callable[["Settings"], bool] | None = None  # by default, always

    def __post_init__(self) -> None:
        if not (self.name.isidentifier() and self.name.isascii()) or self.name.startswith("score_"):
            raise ColourtagError(f"observable {self.name!r}: the name must be an identifier not starting with score_")
        if self.bins is not None:
            object.__setattr__(self, "bins", self._plain_bins(self.bins))

    def _plain_bins(self, bins: Any) -> tuple[int, float, float]:
        """Python's own numbers, since numpy's cannot be written as JSON."""
        try:
            number, low, high = operator.index(bins[0]), *map(float, bins[1:])
            if 1 <= number <= MOST_BINS and -math.inf < low < high < math.inf:
                return number, low, high
        except (TypeError, ValueError, IndexError):
            pass
        raise ColourtagError(f"observable '{self.name}': bins must be (whole number, lower edge, upper edge)")


def built_in(name: str, function: Callable[[Any], Any], *histogram: Any, **details: Any) -> Observable:
    return Observable(name, function, *histogram, on_objects=True, **details)


def observables() -> dict[str, Observable]:
    return declared_in(__name__)
