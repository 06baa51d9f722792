"""Observables that users add without editing the package."""

import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from colourtag.common.errors import ColourtagError

if TYPE_CHECKING:
    from colourtag.analysis.observables import Observable


def observables_in(path: Path) -> list["Observable"]:
    """Run a Python file, and return the Observables among its global names. It can import the modules beside it."""
    from colourtag.analysis.observables import Observable

    sys.path.append(str(path.resolve().parent))
    try:
        names = runpy.run_path(str(path.resolve()))
    except Exception as error:
        raise ColourtagError(f"{path}: {type(error).__name__}: {error}") from error
    if not (found := [value for value in names.values() if isinstance(value, Observable)]):
        raise ColourtagError(f"{path}: defines no colourtag.Observable")
    return found
