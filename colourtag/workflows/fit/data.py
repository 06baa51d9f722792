"""A user's histograms of data."""

from pathlib import Path

import numpy as np
import uproot

from colourtag.analysis.statistics.model import Counts, Model
from colourtag.common.errors import ColourtagError, blaming

EDGE_TOLERANCE = 1e-3  # as a share of the fit's narrowest bin


def read_histograms(path: Path, model: Model) -> Counts:
    """A histogram for each category, summed into the category's bins."""
    counts = {}
    with blaming(str(path), "cannot be read"), uproot.open(path) as file:
        for name, category in model.items():
            if name not in file or not file.classname_of(name).startswith("TH1"):
                raise ColourtagError(f"{path}: has no TH1 '{name}'")
            contents, edges = file[name].to_numpy()

            tolerance = EDGE_TOLERANCE * np.diff(category.edges).min()
            matches = np.abs(category.edges[:, np.newaxis] - edges) <= tolerance
            if missing := category.edges[~matches.any(axis=1)].tolist():
                raise ColourtagError(f"{path}: '{name}' has no bin edge at {missing[0]:g}, which the fit's bins have")

            *starts, stop = matches.argmax(axis=1)
            counts[name] = np.add.reduceat(contents[:stop].astype(float), starts)
            if not np.all(np.isfinite(counts[name]) & (counts[name] >= 0)):
                raise ColourtagError(f"{path}: '{name}' has a count that is negative or not finite")
    return counts
