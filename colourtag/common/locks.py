"""One writer for a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold a folder against other processes. The system drops the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ColourtagError(f"{folder}: another colourtag command is writing here") from None
    with lock:
        for leftover in list(folder.rglob(".*.partial")):
            remove(leftover)
        yield
