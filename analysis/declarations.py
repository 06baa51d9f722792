"""Finding what the files of a package declare, so that a new file needs no entry in a list."""

import functools
import importlib
import pkgutil
from typing import Any


@functools.cache
def declared_in(package: str) -> dict[str, Any]:
    """By name, the items of each file's `DECLARED`."""
    files = pkgutil.iter_modules(importlib.import_module(package).__path__)
    modules = (importlib.import_module(f"{package}.{file.name}") for file in files)
    return {item.name: item for module in modules for item in getattr(module, "DECLARED", ())}
