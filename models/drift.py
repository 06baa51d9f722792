"""Noticing jets that are unlike those a tagger was trained on."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import rows_where, sums
from colourtag.models.card import Card
from colourtag.models.tables import ragged

OUTER_RADIUS = 0.7
TAIL = 0.05  # of the training jets, on each side of the typical range
ALARM = 0.2  # of a sample's jets, on one side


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


class Drift:
    """Counts a sample's jets beyond the typical ranges of each tagger."""

    def __init__(self, cards: Mapping[str, Card]) -> None:
        self.cards, self.jets = cards, 0
        self.beyond: Counter[tuple[str, str, str]] = Counter()

    def fill(self, table: pa.Table) -> None:
        self.jets += len(table)
        quantities = watched(table) if self.cards else {}
        for tagger, card in self.cards.items():
            for column in card.typical.keys() & quantities.keys():
                values, (low, high) = quantities[column], card.typical[column]
                self.beyond[column, "below", tagger] += int(np.sum(values < low))
                self.beyond[column, "above", tagger] += int(np.sum(values > high))

    def warning(self) -> str | None:
        chance = TAIL * self.jets + 5 * np.sqrt(TAIL * self.jets) + 2
        found = {key: count for key, count in self.beyond.items() if count > max(ALARM * self.jets, chance)}
        if not found:
            return None
        worst = {(column, side): count for (column, side, _), count in sorted(found.items(), key=lambda item: item[1])}
        shifts = ", ".join(f"{n / self.jets:.0%} have {column} {side}" for (column, side), n in sorted(worst.items()))
        return (
            f"the jets are unlike those that trained {', '.join(sorted({key[2] for key in found}))}: {shifts} the "
            f"usual range, against {TAIL:.0%} in training. Retrain on such events with `colourtag train`."
        )
