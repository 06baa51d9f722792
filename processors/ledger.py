"""The finished chunks of a run, in one SQLite file: each is there whole or not at all, whenever the run dies."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from colourtag.common.errors import ColourtagError
from colourtag.processors.chunks import Chunk, Done, Source

LEDGER = "chunks.sqlite"
# The folder's lock keeps other writers out, so SQLite need not lock for each transaction on a network disk.
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = 16384;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, path TEXT, tree TEXT, stamp TEXT, start INTEGER, stop INTEGER,
    uuid TEXT, file_entries INTEGER, counts TEXT, UNIQUE (path, tree, stamp, start, stop));
CREATE TABLE IF NOT EXISTS tables (
    chunk INTEGER REFERENCES chunks ON DELETE CASCADE, name TEXT, arrow BLOB, UNIQUE (chunk, name));
PRAGMA foreign_keys = ON;
"""
SOURCE = "path = ? AND tree = ? AND stamp = ?"
CHUNK = f"{SOURCE} AND start = ? AND stop = ?"


def _key(chunk: Chunk) -> tuple[Any, ...]:
    return (*chunk.source, chunk.start, chunk.stop)


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        database.executescript(SCHEMA)

    def note(self, name: str, default: Any = None) -> Any:
        row = self._db.execute("SELECT json FROM notes WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set_notes(self, *, forget_chunks: bool = False, **notes: Any) -> None:
        with self._db:
            if forget_chunks:
                self._db.execute("DELETE FROM chunks")
            self._db.executemany("REPLACE INTO notes VALUES (?, ?)", [(k, json.dumps(v)) for k, v in notes.items()])

    def add(self, done: Done) -> None:
        with self._db:
            row = (*_key(done.chunk), done.uuid, done.file_entries, json.dumps(done.counts))
            number = self._db.execute("REPLACE INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            self._db.executemany(
                "INSERT INTO tables VALUES (?, ?, ?)", [(number, *item) for item in done.tables.items()]
            )

    def paths(self) -> set[str]:
        return {path for (path,) in self._db.execute("SELECT DISTINCT path FROM chunks")}

    def about(self, source: Source) -> tuple[str, int] | None:
        """A file's UUID and number of entries, if any of its chunks is done."""
        return self._db.execute(f"SELECT uuid, file_entries FROM chunks WHERE {SOURCE} LIMIT 1", source).fetchone()

    def counts(self, chunk: Chunk) -> Any:
        """None for a chunk that is not done."""
        row = self._db.execute(f"SELECT counts FROM chunks WHERE {CHUNK}", _key(chunk)).fetchone()
        return row and json.loads(row[0])

    def table(self, chunk: Chunk, name: str) -> bytes | None:
        query = f"SELECT arrow FROM tables JOIN chunks ON chunk = id WHERE {CHUNK} AND name = ?"
        row = self._db.execute(query, (*_key(chunk), name)).fetchone()
        return row and row[0]

    def keep_only(self, chunks: Iterable[Chunk]) -> None:
        wanted = set(map(_key, chunks))
        rows = self._db.execute("SELECT id, path, tree, stamp, start, stop FROM chunks")
        with self._db:
            self._db.executemany("DELETE FROM chunks WHERE id = ?", [row[:1] for row in rows if row[1:] not in wanted])


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    try:
        with closing(sqlite3.connect(folder / LEDGER)) as database:
            yield Ledger(database)
    except sqlite3.Error as error:
        raise ColourtagError(f"{folder / LEDGER}: {error}") from None
