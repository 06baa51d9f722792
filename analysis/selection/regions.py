"""b-tagging by weights, and the regions that share each jet's weight. All follows from a jet table's columns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from colourtag.analysis.arrays import sums
from colourtag.analysis.objects.subjets import BOTTOM, CHARM
from colourtag.analysis.selection.channels import channels
from colourtag.analysis.settings import BTagging, Channels

Column = Callable[[str], Any]  # gives a column by its name
COLUMNS = ("channel", "vector_pt", "n_other_jets", "outside_pt", "outside_flavour")


class Part(NamedTuple):
    label: str
    # From the chance that no jet outside is b-tagged, and the columns: each jet's share in this part.
    share: Callable[[np.ndarray, Column], np.ndarray]
    is_control: bool = False


WHOLE = {"signal": Part("", lambda untagged, column: np.ones(len(untagged)))}
AGAINST_TOP = {
    "high_purity": Part("high purity", lambda untagged, column: untagged * (column("n_other_jets") == 0)),
    "low_purity": Part("low purity", lambda untagged, column: untagged * (column("n_other_jets") > 0)),
    "top_control": Part("top control", lambda untagged, column: 1 - untagged, is_control=True),
}


class Region(NamedTuple):
    channel: str
    vector_pt: tuple[float, float]
    part: Part


def regions(settings: Channels) -> dict[str, Region]:
    found: dict[str, Region] = {}
    edges = [*settings.vector_pt_edges, np.inf]
    for channel in settings.use:
        parts = AGAINST_TOP if channels()[channel].has_top_background else WHOLE
        for low, high in zip(edges, edges[1:], strict=False):
            found |= {f"{channel}_{low:g}_{name}": Region(channel, (low, high), part) for name, part in parts.items()}
    return found


def tagging_rates(flavour: np.ndarray, pt: np.ndarray, rates: BTagging) -> np.ndarray:
    pt_bin = np.searchsorted(rates.pt_edges, pt, "right")
    b, c, light = (np.broadcast_to(rate, len(rates.pt_edges) + 1)[pt_bin] for rate in (rates.b, rates.c, rates.light))
    return np.select([flavour == BOTTOM, flavour == CHARM], [b, c], light)


def region_shares(column: Column, settings: Channels, rates: BTagging) -> dict[str, np.ndarray]:
    """For each region, the share of each jet's weight that counts in it."""
    if not settings.use:
        return {}
    offsets, flavour = column("outside_flavour")
    missed = 1 - tagging_rates(flavour, column("outside_pt").values, rates)
    untagged = np.exp(sums(offsets, np.log(missed.clip(1e-300))))
    shares = {}
    for name, (channel, (low, high), part) in regions(settings).items():
        inside = (column("channel") == settings.use.index(channel)) & (low < column("vector_pt"))
        shares[name] = (inside & (column("vector_pt") <= high)) * part.share(untagged, column)
    return shares
