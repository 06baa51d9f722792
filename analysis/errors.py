"""The errors that users are meant to read: each names a file or setting, and the cause."""


class ColourtagError(Exception):
    """A problem with what was asked for or given, as opposed to a bug."""


class BadFileError(ColourtagError):
    """An input file cannot be read, wholly or in part."""


class ModelMismatchError(ColourtagError):
    """A tagger was made for other inputs than those it would get."""
