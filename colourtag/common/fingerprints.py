"""Hashes of code, which change when what it computes can change, and not when it is moved or commented."""

import ast
import dis
import functools
import hashlib
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import cloudpickle

COMMENT = re.compile(rb"^ *#.*\n|  # .*", re.MULTILINE)
# Where installed packages lie, also those of another Python's that PYTHONPATH names, as at sites that use CVMFS.
PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
SCRIPTS = ("__main__", "<run_path>")  # the names of modules that were run, not imported


def of_sources(paths: Iterable[Path]) -> str:
    """A hash of some source files, without their comments."""
    return hashlib.sha256(b"".join(COMMENT.sub(b"", path.read_bytes()) for path in paths)).hexdigest()


def of_function(function: object) -> str:
    """A hash of a function, with the values that it refers to, and the user's own modules that it can reach."""
    return hashlib.sha256(b"\0".join(_Walk().pieces(function))).hexdigest()


def own_modules(functions: Iterable[object]) -> set[str]:
    """The names of the modules that these functions can reach, and that are the user's own and not installed."""
    walk = _Walk()
    for function in functions:
        for _ in walk.pieces(function):
            pass
    return {name for name in walk.module_names if is_own_module(name)}


def is_own_module(name: str) -> bool:
    """Whether a module is the user's own, and not installed."""
    return _own_source(name) is not None


def _own_source(module_name: str) -> importlib.machinery.ModuleSpec | None:
    """Where a module is, if it is the user's own."""
    if module_name in SCRIPTS or module_name.split(".")[0] in ("colourtag", *sys.stdlib_module_names):
        return None
    with suppress(Exception):  # to find a submodule, Python runs its package, which may raise anything
        spec = importlib.util.find_spec(module_name)
        if spec and spec.origin and spec.origin.endswith(".py") and not PACKAGE_FOLDERS & set(Path(spec.origin).parts):
            return spec
    return None


def _is_own(function_or_class: FunctionType | type) -> bool:
    module_name = function_or_class.__module__ or ""
    return module_name in SCRIPTS or module_name not in sys.modules or is_own_module(module_name)


class _Walk:
    """Goes through all that a value depends on, and gives bytes for each piece."""

    def __init__(self) -> None:
        self.module_names: set[str] = set()
        self._hashed_modules: set[str] = set()
        self._visited: dict[int, object] = {}

    def pieces(self, value: object) -> Iterator[bytes]:
        if type(value) in (str, bytes, int, float, bool, type(None)):
            yield repr(value).encode()
        elif isinstance(value, set | frozenset):
            yield repr(sorted(map(repr, value))).encode()  # their order differs between processes
        elif isinstance(value, ModuleType):
            yield from self._of_module(value.__name__)
        elif (members := self._members(value)) is None:
            yield _pickled(value)
        elif isinstance(value, tuple) or id(value) not in self._visited:
            self._visited[id(value)] = value
            yield f"{type(value).__name__} of {len(members)}".encode()
            for member in members:
                yield from self.pieces(member)
            if isinstance(value, FunctionType):
                yield from self._imported_inside(value)

    def _members(self, value: object) -> list[object] | None:
        """What a value consists of, or None if its pickle says it all.

        Pickles of the user's functions and classes hold line numbers and random numbers, so those are taken apart.
        """
        if isinstance(value, tuple | list):
            return list(value)
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, *value.co_consts]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, FunctionType | type):
            if not _is_own(value):
                return None
            self.module_names.add(value.__module__)
            return _of_class(value) if isinstance(value, type) else _of_function(value)
        if hasattr(value, "__dict__") and "__wrapped__" in vars(value):  # as by numba, functools.cache or staticmethod
            return [vars(value)["__wrapped__"]]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, SimpleNamespace) or _is_own(type(value)):
            return [type(value), getattr(value, "__dict__", None) or repr(value).split(" at 0x")[0]]
        return None

    def _imported_inside(self, function: FunctionType) -> Iterator[bytes]:
        for name in _imports(function.__code__):
            yield from self._of_module(name)

    def _of_module(self, name: str) -> Iterator[bytes]:
        """The source of a user's module, and of those that it imports."""
        if name in self._hashed_modules:
            return
        self._hashed_modules.add(name)
        spec = _own_source(name)
        if not (spec and spec.origin):
            return
        self.module_names.add(name)
        tree = ast.parse(Path(spec.origin).read_bytes())
        yield ast.dump(tree).encode()
        for node in ast.walk(tree):
            imported = []
            if isinstance(node, ast.Import):
                imported = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), spec.parent)
                imported = [base, *(f"{base}.{alias.name}" for alias in node.names)]
            for other in imported:
                yield from self._of_module(other)


def _pickled(value: object) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception:  # an open file or a lock, say: only its type can be compared
        return type(value).__qualname__.encode()


def _of_function(function: FunctionType) -> list[object]:
    code = function.__code__
    constants = list(code.co_consts)
    if function.__doc__ and constants[0] == function.__doc__:
        constants[0] = None  # as in a function without a docstring
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    used_globals = [function.__globals__[name] for name in _names(code) if name in function.__globals__]
    return [code.co_code, code.co_names, *constants, *enclosed, *defaults, *used_globals]


def _of_class(cls: type) -> list[object]:
    attributes = {name: value for name, value in vars(cls).items() if not name.startswith("_") or callable(value)}
    return [*cls.__bases__, attributes]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType) -> list[str]:
    """The global names that some code reads."""
    instructions = [instruction for inner in _nested(code) for instruction in dis.get_instructions(inner)]
    return [instruction.argval for instruction in instructions if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


@functools.lru_cache(maxsize=1024)
def _imports(code: CodeType) -> list[str]:
    """The modules that some code may import as it runs."""
    modules = []
    for inner in _nested(code):
        imported = ""
        for instruction in dis.get_instructions(inner):
            if instruction.opname == "IMPORT_NAME":
                imported = instruction.argval
                modules.append(imported)
            elif instruction.opname == "IMPORT_FROM":
                modules.append(f"{imported}.{instruction.argval}")
    return modules
