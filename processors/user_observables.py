"""Observables that users add without editing the package."""

import hashlib
import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import cloudpickle
import numpy as np

from colourtag.common.errors import ColourtagError


@dataclass(frozen=True)
class Observable:
    """A column of the jet tables, and its histogram.

    `function` gets an awkward array of jets, with the columns of a jet table, and returns a number for each.
    `bins` is (number, lower edge, upper edge).
    """

    name: str
    function: Callable[[ak.Array], Any]
    bins: tuple[int, float, float]
    label: str = ""

    def __post_init__(self) -> None:
        if not (self.name.isidentifier() and self.name.isascii()) or self.name.startswith("score_"):
            raise ColourtagError(f"observable {self.name!r}: the name must be an identifier not starting with score_")
        if len(self.bins) != 3 or not (self.bins[0] >= 1 and self.bins[1] < self.bins[2]):
            raise ColourtagError(f"observable '{self.name}': bins must be (number, lower edge, upper edge)")

    def __call__(self, jets: ak.Array) -> np.ndarray:
        try:
            values = np.asarray(self.function(jets), np.float64) if len(jets) else np.empty(0)
        except Exception as error:
            raise ColourtagError(f"observable '{self.name}' failed: {type(error).__name__}: {error}") from error
        if values.shape != (len(jets),) or not np.isfinite(values).all():
            raise ColourtagError(f"observable '{self.name}' must give one finite number for each jet")
        return values

    @property
    def digest(self) -> str:
        """Changes with the code. The function of an importable module is pickled by name, so its source is added."""
        module = inspect.getmodule(self.function)
        path = getattr(module, "__file__", None) if module and module.__name__ != "__main__" else None
        return hashlib.sha256(cloudpickle.dumps(self.function) + (Path(path).read_bytes() if path else b"")).hexdigest()


def observables_in(path: Path) -> list[Observable]:
    """Run a Python file, and return the Observables among its global names."""
    try:
        names = runpy.run_path(str(path.resolve()))
    except Exception as error:
        raise ColourtagError(f"{path}: {type(error).__name__}: {error}") from error
    if not (found := [value for value in names.values() if isinstance(value, Observable)]):
        raise ColourtagError(f"{path}: defines no colourtag.Observable")
    return found
