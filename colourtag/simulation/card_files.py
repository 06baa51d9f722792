"""What all kinds of card share: numbered lines, and the files that a card names."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from colourtag.common.errors import ColourtagError, blaming
from colourtag.common.typed_files import read_text
from colourtag.simulation.cache import fingerprint

LARGEST_SENT = 20 * 2**20  # bytes; workers have to see a larger file at the same path as this machine
# MadGraph leaves such files in a model's folder. They are not part of the model.
LEFTOVERS = ("*.pyc", "*.pkl", ".*")


class Line(NamedTuple):
    """A line of a user's card."""

    path: Path
    number: int
    text: str

    def refusal(self, cause: str) -> ColourtagError:
        """The error that names this line."""
        return ColourtagError(f"{self.path}, line {self.number}: `{self.text.strip():.80}`: {cause}")

    def locate(self, name: str) -> Path | None:
        """The file or folder of this name, beside the card or else in the working folder."""
        path = Path(name).expanduser()
        candidates = (self.path.parent / path, path)
        return next((candidate for candidate in candidates if os.path.exists(candidate)), None)  # noqa: PTH110


def numbered_lines(path: Path) -> list[Line]:
    """The lines of a text file, whatever its line ends."""
    return [Line(path, number, text) for number, text in enumerate(read_text(path).split("\n"), start=1)]


@dataclass
class NamedFiles:
    """The files that a card names. They travel with each job, since a worker may not see the user's folders."""

    contents: dict[str, bytes] = field(default_factory=dict)  # these three are by the path in the job's folder
    links: dict[str, Path] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)

    def add(self, path: Path, as_text: bool = False) -> str:
        """Take a file or a folder along, and return the path that it has in a job's folder.

        Args:
            path: Where it is now.
            as_text: Whether to remove a byte-order mark and carriage returns, which the programs cannot read.
        """
        if path.is_dir():
            members = {str(member.relative_to(path)): member for member in sorted(path.rglob("*")) if _belongs(member)}
        else:
            members = {"": path}
        hashes = {name: file_hash(member) for name, member in members.items()}

        plain_name = re.sub(r"[^\w.+-]", "_", path.resolve().name, flags=re.ASCII)
        place = Path("named", fingerprint(hashes), plain_name)
        for name, member in members.items():
            self._add_file(member, str(place / name), hashes[name], as_text)
        return f"./{place}"

    def _add_file(self, path: Path, place: str, content_hash: str, as_text: bool) -> None:
        self.hashes[place] = content_hash
        if path.stat().st_size > LARGEST_SENT:
            self.links[place] = path.resolve()
        else:
            self.contents[place] = read_text(path).encode() if as_text else path.read_bytes()

    def put_into(self, folder: Path) -> None:
        """Write the files into a job's folder."""
        for place in self.hashes:
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
        for place, content in self.contents.items():
            (folder / place).write_bytes(content)
        for place, path in self.links.items():
            if not path.exists():
                raise ColourtagError(f"{path}: is too large to send with each job, and a worker cannot see it")
            (folder / place).unlink(missing_ok=True)
            (folder / place).symlink_to(path)


def _belongs(path: Path) -> bool:
    return path.is_file() and not any(path.match(pattern) for pattern in LEFTOVERS)


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with blaming(str(path), "cannot be read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
