"""The built-in columns of a jet table. Each file declares some; docs/outputs.md describes them."""

import functools

from colourtag.analysis.observables import (
    b_tagging,
    basics,
    colour_ring,
    d2,
    lund,
    n2,
    pull,
    rest_of_event,
    soft_drop,
    subjets,
    tau21,
)
from colourtag.analysis.observables.declaration import BuiltIn

COLOUR_SENSITIVE = ("t_par_a", "t_perp_a", "theta_a", "t_par_b", "t_perp_b", "theta_b", "colour_ring", "d2")
_FILES = (basics, colour_ring, d2, lund, b_tagging, n2, pull, rest_of_event, soft_drop, subjets, tau21)


@functools.cache
def observables() -> dict[str, BuiltIn]:
    """All of them, by name, in the order of the table."""
    return {column.name: column for file in _FILES for column in file.COLUMNS}
