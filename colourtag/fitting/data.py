"""A user's histograms of data."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import uproot

from colourtag.analysis.statistics.templates import Category
from colourtag.common.errors import ColourtagError, blaming


def read_data(path: Path, categories: Mapping[str, Category]) -> dict[str, np.ndarray]:
    """A histogram for each category, summed into the category's bins."""
    data = {}
    with blaming(str(path), "cannot be read"), uproot.open(path) as file:
        for name, category in categories.items():
            if name not in file or not file.classname_of(name).startswith("TH1"):
                raise ColourtagError(f"{path}: has no TH1 '{name}'")
            counts, edges = file[name].to_numpy()
            matches = np.isclose(category.edges[:, None], edges, rtol=0, atol=1e-4)
            if missing := category.edges[~matches.any(axis=1)].tolist():
                raise ColourtagError(
                    f"{path}: '{name}' has no bin edge at {missing[0]:g} GeV, which the fit's bins have"
                )
            places = matches.argmax(axis=1)
            data[name] = np.add.reduceat(counts[: places[-1]].astype(float), places[:-1])
            if not np.all(np.isfinite(data[name]) & (data[name] >= 0)):
                raise ColourtagError(f"{path}: '{name}' has a count that is negative or not finite")
    return data
