"""Observables that users add without editing the package."""

import os
from collections.abc import Iterable
from pathlib import Path

from colourtag.analysis.definition import Observable
from colourtag.common import user_code
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path

Observables = Observable | PathLike | Iterable[Observable | PathLike]


def load_observables(given: Observables) -> list[Observable]:
    """From one Observable, a Python file that defines some, or a list of either."""
    if isinstance(given, Observable):
        return [given]
    if isinstance(given, str | os.PathLike):
        return _observables_in(user_path(given))
    if not isinstance(given, Iterable):
        raise ColourtagError(f"observables: {given!r:.60} is neither a colourtag.Observable nor a Python file")
    return [observable for item in given for observable in load_observables(item)]


def _observables_in(path: Path) -> list[Observable]:
    """Run a Python file, and return the Observables among its global names. It can import the modules beside it."""
    names = user_code.run_file(path)
    observables = [value for value in names.values() if isinstance(value, Observable)]
    if not observables:
        raise ColourtagError(f"{path}: defines no colourtag.Observable")
    return observables
