"""What is compiled once on a machine and then used by every command, in the user's own cache folder."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from colourtag.common.files import whole

KEPT_FOR_SECONDS = 30 * 24 * 3600  # since an entry was last used


def fingerprint(*parts: object) -> str:
    """A short hash of values that have a stable `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    """$COLOURTAG_CACHE, or ~/.cache/colourtag. A batch job that can write to neither gets a temporary folder."""
    with suppress(OSError, RuntimeError):
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(os.environ.get("COLOURTAG_CACHE") or Path(caches, "colourtag")).resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _temporary_cache()


@functools.cache
def _temporary_cache() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="colourtag-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def entry_path(kind: str, key: str) -> Path:
    """Where an entry is, or would be."""
    return cache_folder() / f"{kind}-{key}.entry"


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder of an entry. Of several processes that ask for a missing one, one builds it and the others wait.

    Args:
        kind: What the entry holds, for those who look into the cache.
        key: A fingerprint of everything that the entry depends on.
        build: Fills the empty folder that it is given. The folder is renamed afterwards.
    """
    entry = entry_path(kind, key)
    with FileLock(entry.with_suffix(".lock")):
        if not entry.exists():
            _remove_unused(entry.parent)
            with whole(entry) as partial:
                partial.mkdir()
                build(partial)
        entry.touch()
    return entry


def _remove_unused(folder: Path) -> None:
    for entry in [*folder.glob("*.entry"), *folder.glob(".*.entry.*.partial")]:
        with suppress(FileNotFoundError):  # another process was faster
            if time.time() - entry.stat().st_mtime > KEPT_FOR_SECONDS:
                shutil.rmtree(entry)
