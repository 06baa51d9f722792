"""Imports run one way: the front door → processors → models → analysis → common. No two folders import each other."""

import ast
import graphlib
from collections import defaultdict

import pytest
from support import ROOT

LAYERS = ["common", "analysis", "models", "processors"]  # then the front door
PRESETS = ROOT / "analysis" / "presets"


def source_files():
    for folder in ("analysis", "models", "processors"):
        yield from ((path, path.relative_to(ROOT)) for path in (ROOT / folder).rglob("*.py"))
    front_door = ROOT / "colourtag"
    for path in front_door.rglob("*.py"):
        if path.relative_to(front_door).parts[0] not in ("analysis", "models", "processors"):
            yield path, path.relative_to(front_door)


def imported_by(path):
    """The dotted name of each import, also of those inside functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports():
    """Pairs of an importing module and what it imports, as tuples of names below `colourtag`."""
    for path, relative in source_files():
        if path.parent != PRESETS or path.name == "__init__.py":
            for name in imported_by(path):
                if name.split(".")[0] == "colourtag":
                    yield relative.with_suffix("").parts, tuple(name.split(".")[1:])


def height(module):
    return LAYERS.index(module[0]) if module and module[0] in LAYERS else len(LAYERS)


def test_no_layer_imports_one_above_it():
    assert [pair for pair in own_imports() if height(pair[1]) > height(pair[0])] == []


def test_no_files_or_folders_import_each_other():
    """Among the entries of each folder, where a subfolder counts as one."""
    needs = defaultdict(set)
    for importer, imported in own_imports():
        shared = next((n for n, (a, b) in enumerate(zip(importer, imported, strict=False)) if a != b), None)
        if shared is not None:
            needs[importer[: shared + 1]].add(imported[: shared + 1])
    assert len(needs) > 50
    graphlib.TopologicalSorter(needs).prepare()


def test_executors_store_nothing_and_storage_knows_no_executor():
    folders = {("processors", "execution"), ("processors", "storage")}
    assert [pair for pair in own_imports() if {pair[0][:2], pair[1][:2]} == folders] == []


def test_analysis_takes_arrays_and_no_files():
    forbidden = {"uproot", "dask", "distributed", "pyarrow", "keras", "tensorflow", "xgboost", "onnxruntime"}
    for path in (ROOT / "analysis").rglob("*.py"):
        assert not {name.split(".")[0] for name in imported_by(path)} & forbidden, path


@pytest.mark.parametrize("name", ["default", "paper", "vh"])
def test_the_built_in_analyses_use_only_what_a_user_can(name):
    assert [module for module in imported_by(PRESETS / f"{name}.py") if "colourtag" in module] == ["colourtag"]
