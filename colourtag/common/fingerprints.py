"""Hashes of code, which change when what it computes can change, and not when it is moved or commented."""

import ast
import hashlib
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import cloudpickle

COMMENT = re.compile(rb"^ *#.*\n|  # .*", re.MULTILINE)
INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def of_sources(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(COMMENT.sub(b"", path.read_bytes()) for path in paths)).hexdigest()


def of_function(function: object) -> str:
    """With the values that it refers to, and the user's own modules that it can reach."""
    return hashlib.sha256(b"\0".join(_parts(function, set()))).hexdigest()


def _parts(value: object, seen: set[object]) -> Iterator[bytes]:
    if isinstance(value, ModuleType):
        yield from _module_parts(value.__name__, seen)
    elif isinstance(value, FunctionType) and not value.__code__.co_filename.startswith(INSTALLED):
        if value not in seen:
            seen.add(value)
            yield from _function_parts(value, seen)
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        for constant in value.co_consts:
            yield from _parts(constant, seen)
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value))).encode()  # their order differs between processes
    else:
        yield cloudpickle.dumps(value)
        inner = getattr(value, "func", value)  # of a functools.partial
        yield from _module_parts(getattr(inner, "__module__", None) or "", seen)


def _function_parts(function: FunctionType, seen: set[object]) -> Iterator[bytes]:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for value in (function.__code__, *enclosed, *defaults):
        yield from _parts(value, seen)
    for name in _names(function.__code__):
        if name in function.__globals__:
            yield from _parts(function.__globals__[name], seen)
        else:
            yield from _module_parts(name, seen)  # it may be imported inside the function


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _module_parts(name: str, seen: set[object]) -> Iterator[bytes]:
    """The source of a user's module, and of those that it imports."""
    spec = None
    if name not in seen and name != "__main__" and name.split(".")[0] not in ("colourtag", *sys.stdlib_module_names):
        seen.add(name)
        with suppress(ImportError, ValueError, AttributeError):
            spec = importlib.util.find_spec(name)
    if not (spec and spec.origin and spec.origin.endswith(".py")) or spec.origin.startswith(INSTALLED):
        return
    tree = ast.parse(Path(spec.origin).read_bytes())
    yield ast.dump(tree).encode()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), spec.parent)
            imported = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        else:
            continue
        for other in imported:
            yield from _module_parts(other, seen)
