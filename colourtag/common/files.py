"""Writing files whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """A path as a user gave it to a Python function, where no shell has expanded its `~`."""
    return Path(path).expanduser()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a temporary path, for a file or a folder, that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk does not say which file it hit
        raise
    finally:
        remove(partial)


def write_json(path: Path, content: Any) -> None:
    import pydantic_core  # not needed for --help

    with whole(path) as partial:
        partial.write_bytes(pydantic_core.to_json(content, indent=1) + b"\n")  # json's own indenting is slow


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Remove these files, and the subfolders that this leaves empty. Whatever else is there stays."""
    for name in names:
        if ".." not in Path(name).parts and not Path(name).is_absolute():
            (folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (folder / parent).rmdir()


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def move_files(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
