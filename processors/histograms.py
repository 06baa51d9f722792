"""The histograms of a jet table."""

from collections.abc import Iterable
from typing import NamedTuple

import hist
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import owners
from colourtag.analysis.settings import Lund
from colourtag.models.tables import ragged

# Upper edges are exclusive, so those that a value can reach lie a little above it.
ABOVE = 1 + 1e-6


class Axis(NamedTuple):
    bins: int
    low: float
    high: float
    label: str


AXES = {
    "jet_pt": Axis(100, 0, 2000, "Jet pT [GeV]"),
    "jet_y": Axis(50, -2.5, 2.5, "Jet rapidity"),
    "jet_phi": Axis(32, -np.pi, np.pi * ABOVE, "Jet azimuth"),
    "jet_mass": Axis(80, 0, 400, "Jet mass [GeV]"),
    "jet_softdrop_mass": Axis(80, 0, 400, "Soft-drop mass [GeV]"),
    "mbb": Axis(80, 0, 400, "Mass of the b-subjets [GeV]"),
    "n_constituents": Axis(100, -0.5, 199.5, "Constituents"),
    "n_subjets": Axis(12, -0.5, 11.5, "Subjets"),
    **{f"t_par_{name}": Axis(50, -0.005, 0.005, f"Parallel pull of {name}") for name in "ab"},
    **{f"t_perp_{name}": Axis(50, -0.005, 0.005, f"Perpendicular pull of {name}") for name in "ab"},
    **{f"theta_{name}": Axis(25, 0, np.pi * ABOVE, f"Pull angle of {name}") for name in "ab"},
    "colour_ring": Axis(50, 0, 10, "Colour ring"),
    "d2": Axis(50, 0, 5, "D2"),
}


def score_axes(taggers: Iterable[str]) -> dict[str, Axis]:
    return {f"score_{name}": Axis(50, 0, ABOVE, f"{name} score") for name in taggers}


class Histograms(dict[str, hist.Hist]):
    """One for each axis, and `lund_image`. The placeholder -1 falls in the underflow."""

    def __init__(self, axes: dict[str, Axis], lund: Lund) -> None:
        super().__init__()
        for name, (bins, low, high, label) in axes.items():
            self[name] = hist.Hist.new.Reg(bins, low, high, name=name, label=label).Weight()
        self["lund_image"] = (
            hist.Hist.new.Reg(lund.bins, *lund.ln_inverse_delta_range, name="ln_inverse_delta", label="ln(1/Delta)")
            .Reg(lund.bins, *lund.ln_kt_range, name="ln_kt", label="ln(kT/GeV)")
            .Weight()
        )

    def fill(self, table: pa.Table, weights: np.ndarray) -> "Histograms":
        for name, histogram in self.items():
            if name != "lund_image":
                histogram.fill(table[name].to_numpy(), weight=weights)
        offsets, pixels = ragged(table, "lund_pixels")
        across, up = self["lund_image"].axes
        column, row = np.divmod(pixels, up.size)
        self["lund_image"].fill(across.centers[column], up.centers[row], weight=weights[owners(offsets)])
        return self
