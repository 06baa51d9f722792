"""The errors that users are meant to read: each names a file or setting, and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class ColourtagError(Exception):
    """A problem with what was asked for or given, as opposed to a bug."""


class BadFileError(ColourtagError):
    """An input file cannot be read, wholly or in part."""


class UnsuitableError(BadFileError):
    """The events are whole, but lack something that the analysis needs."""


class NewerFormatError(ColourtagError):
    """A folder was written by a later release."""


class ModelMismatchError(ColourtagError):
    """A tagger was made for other inputs than those it would get."""


@contextmanager
def blaming(path: str, doing: str) -> Iterator[None]:
    """A damaged file can make uproot raise anything."""
    try:
        yield
    except (ColourtagError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError):
            cause = str(error.__cause__ or "no such file")
        elif isinstance(error, ImportError) and path.startswith("root:"):
            cause = "root:// needs colourtag's `xrootd` extra"
        else:
            cause = getattr(error, "strerror", None) or str(error).strip().split("\n")[0] or type(error).__name__
        raise BadFileError(f"{path}: {doing}: {cause:.200}") from None
