"""Running a user's Python file, and sending its functions to workers that cannot see it."""

import importlib
import pickle
import runpy
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cloudpickle

from colourtag.common import fingerprints
from colourtag.common.errors import ColourtagError

# The modules that users' files have imported from beside themselves.
_helpers: set[str] = set()


def run_file(path: Path, has_helpers: bool = True) -> dict[str, Any]:
    """Run a Python file, and return its global names. With `has_helpers`, it can import the modules beside it."""
    if not path.is_file():
        raise ColourtagError(f"{path}: no such file")
    path = path.resolve()
    if has_helpers:
        _look_for_helpers_in(path.parent)

    modules_before = set(sys.modules)
    writes_bytecode = not sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # Python would miss an edit of the same length that follows within a second
    try:
        return runpy.run_path(str(path))
    except ColourtagError:
        raise
    except SyntaxError as error:
        raise ColourtagError(f"{error.filename or path}, line {error.lineno}: SyntaxError: {error.msg}") from None
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}, line {frames[-1].lineno}" if frames else str(path)
        raise ColourtagError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = not writes_bytecode
        if has_helpers:
            # From now on a user's hist.py, say, must not hide the library. Functions can still import their helpers.
            sys.path.remove(str(path.parent))
            if str(path.parent) not in sys.path:
                sys.path.append(str(path.parent))
        _helpers.update(name for name in sys.modules.keys() - modules_before if _lies_in(name, path.parent))


def _look_for_helpers_in(folder: Path) -> None:
    # In a notebook, a helper may have been edited since the last run, or be another folder's of the same name.
    for name in _helpers:
        sys.modules.pop(name, None)
    _helpers.clear()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _lies_in(module_name: str, folder: Path) -> bool:
    file = getattr(sys.modules[module_name], "__file__", None)
    return bool(file and Path(file).is_relative_to(folder) and fingerprints.is_own_module(module_name))


def dumps(value: object, functions: Iterable[object]) -> bytes:
    """Pickle a value that holds these functions, with the content of the user's modules that they need."""
    modules = {name: importlib.import_module(name) for name in fingerprints.own_modules(functions)}
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for name, module in modules.items() if name not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((value, modules))
    except Exception:
        pass  # a module holds something that no pickle can, such as an open file; workers must then import it
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return cloudpickle.dumps((value, {}))
    except Exception as error:
        raise ColourtagError(
            f"the analysis cannot be sent to workers: {error}. Create that object inside the function that uses it."
        ) from None


def loads(content: bytes) -> Any:
    """The value that `dumps` pickled. Its modules become importable, for functions that import them as they run."""
    value, modules = pickle.loads(content)
    for name, module in modules.items():
        was_imported_from_its_file = name in sys.modules and name not in _helpers
        if not was_imported_from_its_file:
            sys.modules[name] = module
            _helpers.add(name)
    return value
