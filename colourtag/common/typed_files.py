"""Reading the files that users type."""

import gzip
import io
import json
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from colourtag.common.errors import ColourtagError

LARGEST_TEXT_FILE = 256 * 2**20  # a samples file of a million paths is half of this


def read_json(path: Path) -> Any:
    """JSON, plain or gzipped. A key given twice is refused, since one of its values would be lost."""

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise ValueError(f"the key '{repeated[0]}' is given twice")
        return dict(pairs)

    try:
        return json.loads(read_limited(path), object_pairs_hook=distinct)
    except (ValueError, RecursionError) as error:
        cause = _with_line(error, getattr(error, "doc", ""))
        raise ColourtagError(f"{path}: not valid JSON (no comments, no comma after a last item): {cause}") from None


def read_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_limited(path)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ColourtagError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ColourtagError(f"{path}: not valid TOML: {_with_line(error, text)}") from None


def _with_line(error: Exception, text: str) -> str:
    """The parser's complaint, and the line that it names, with invisible characters shown."""
    named, lines = re.search(r"line (\d+)", str(error)), text.split("\n")
    if named and not text.strip():
        return "the file is empty"
    return f"{error}: {lines[int(named[1]) - 1].strip(' ')!r:.80}" if named else str(error)


def read_limited(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(LARGEST_TEXT_FILE + 1)
    except (OSError, EOFError) as error:
        raise ColourtagError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > LARGEST_TEXT_FILE:
        raise ColourtagError(f"{path}: larger than the limit of {LARGEST_TEXT_FILE // 2**20} MB")
    return content
