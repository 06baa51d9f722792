"""Systematic variations. Each file declares one, and its size is the setting of the same name."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from colourtag.analysis.arrays import Particles
from colourtag.analysis.declarations import declared_in
from colourtag.analysis.settings import Systematics

NOMINAL = "nominal"


class Shift(NamedTuple):
    """How the particles are moved, after which the whole analysis is done again."""

    scale: float = 1.0  # of every constituent, before its threshold
    change: Callable[[Particles, np.ndarray], Particles] | None = None  # also gets the events' ids


class Systematic(NamedTuple):
    """`variations` gives, from the size, a Shift or a factor for each variation's name.

    The fit takes two variations as up and down, and mirrors a single one. Of weights it takes the envelope.
    """

    name: str
    kind: Literal["moves", "reweights", "scales"]
    variations: Callable[[float], Mapping[str, Shift] | Mapping[str, float]] = lambda size: {}
    per_process: bool = False  # whether each process has a nuisance of its own


def systematics() -> dict[str, Systematic]:
    return declared_in(__name__)


def in_use(settings: Systematics, kind: str) -> list[Systematic]:
    return [item for item in systematics().values() if item.kind == kind and item.name in settings.variations]


def variations_of(systematic: Systematic, settings: Systematics) -> dict:
    return dict(systematic.variations(getattr(settings, systematic.name)))


def shifts(settings: Systematics) -> dict[str, Shift]:
    """The nominal analysis, and each variation under which it is done again."""
    found = {NOMINAL: Shift()}
    for systematic in in_use(settings, "moves"):
        found |= variations_of(systematic, settings)
    return found
