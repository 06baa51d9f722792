"""One writer for a folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def _acquired(folder: Path) -> BaseFileLock:
    """The system drops a real lock when its holder dies. Where it has none, a file that names the holder serves."""
    lock: BaseFileLock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in NO_LOCKS:
            raise
        lock = SoftFileLock(folder / ".lock.holder")
        lock.acquire(timeout=1)  # long enough to see that its holder is dead
    return lock


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = _acquired(folder)
    except Timeout as error:
        raise ColourtagError(
            f"{folder}: another colourtag command is writing here, and holds {error.lock_file}"
        ) from None
    try:
        for leftover in list(folder.rglob(".*.partial")):
            remove(leftover)
        yield
    finally:
        lock.release()
