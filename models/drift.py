"""Noticing jets that are unlike those a tagger was trained on."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import rows_where, sums
from colourtag.analysis.objects.subjets import BOTTOM, UNKNOWN
from colourtag.models.tables import ragged
from colourtag.models.tagger import Tagger

OUTER_RADIUS = 0.7
TAIL = 0.05  # of the training jets, on each side of the typical range
ALARM = 0.2  # of a sample's jets, on one side


class Counts(TypedDict):
    """Chunks add up."""

    jets: int
    beyond: dict[str, dict[str, int]]  # the jets beyond a typical range, by "COLUMN SIDE" and tagger


def watched(table: pa.Table) -> dict[str, np.ndarray]:
    """Quantities that move with the pT range, with pile-up and with the detector, and little with the process."""
    offsets, pt = ragged(table, "constituent_pt")
    dy, dphi, charge = (ragged(table, f"constituent_{name}").values for name in ("dy", "dphi", "charge"))
    softest = np.zeros(len(table))
    neutral_offsets, neutrals = rows_where(offsets, charge == 0)
    found = np.diff(neutral_offsets) > 0
    softest[found] = pt[neutrals[neutral_offsets[1:][found] - 1]]  # constituents are sorted by pT
    return {
        name: table[name].to_numpy() for name in ("jet_pt", "n_constituents", "charged_share", "charged_pt_share")
    } | {
        "softest_neutral_pt": softest,
        "outer_neutrals": sums(offsets, (charge == 0) & (dy * dy + dphi * dphi > OUTER_RADIUS**2)),
    }


def typical_ranges(table: pa.Table) -> dict[str, list[float]]:
    return {name: np.quantile(values, [TAIL, 1 - TAIL]).tolist() for name, values in watched(table).items()}


def counts(table: pa.Table, taggers: Sequence[Tagger]) -> Counts:
    """How many jets lie beyond each tagger's typical ranges."""
    beyond: dict[str, dict[str, int]] = {}
    # Jets that are known to lack b hadrons differ by their nature, and count for little once they are b-tagged.
    table = table.filter(
        np.isin(table["flavour_b"], (BOTTOM, UNKNOWN)) & np.isin(table["flavour_a"], (BOTTOM, UNKNOWN))
    )
    quantities = watched(table) if taggers else {}
    for tagger in taggers:
        for column, (low, high) in tagger.card.typical.items():
            if column in quantities:
                beyond.setdefault(f"{column} below", {})[tagger.name] = int(np.sum(quantities[column] < low))
                beyond.setdefault(f"{column} above", {})[tagger.name] = int(np.sum(quantities[column] > high))
    return {"jets": len(table), "beyond": beyond}


def warning(counted: Counts) -> str | None:
    jets = counted["jets"]
    by_chance = TAIL * jets + 5 * np.sqrt(TAIL * jets) + 2
    too_many = max(ALARM * jets, by_chance)
    shifts, taggers = [], set()
    for side, by_tagger in sorted(counted["beyond"].items()):
        if (most := max(by_tagger.values())) > too_many:
            shifts.append(f"{most / jets:.0%} have {side}")
            taggers |= {name for name, count in by_tagger.items() if count > too_many}
    if not shifts:
        return None
    return (
        f"the jets are unlike those that trained {', '.join(sorted(taggers))}: {', '.join(shifts)} the usual range, "
        f"against {TAIL:.0%} in training. Retrain on such events with `colourtag train`."
    )
