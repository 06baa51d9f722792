"""The finished chunks of a run, in one SQLite file: each is there whole or not at all, whenever the run dies.

A chunk's jets are here only until they are in the run's tables. After that the ledger knows their rows.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypedDict

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove
from colourtag.processors.accumulation import Output
from colourtag.processors.storage.record import Recipe
from colourtag.processors.workload import Chunk, Done, Source

LEDGER = "chunks.sqlite"
VERSION = 3
SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA secure_delete = OFF;
PRAGMA foreign_keys = ON;
BEGIN;
CREATE TABLE IF NOT EXISTS requests (recipe TEXT PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, recipe TEXT, content TEXT, tree TEXT, start INTEGER, stop INTEGER,
    path TEXT, modified TEXT, metadata TEXT, uuid TEXT, file_entries INTEGER, counts BLOB,
    UNIQUE (recipe, content, tree, start, stop));
CREATE TABLE IF NOT EXISTS waiting (
    chunk INTEGER REFERENCES chunks ON DELETE CASCADE, name TEXT, arrow BLOB, UNIQUE (chunk, name));
CREATE TABLE IF NOT EXISTS placed (
    chunk INTEGER REFERENCES chunks ON DELETE CASCADE, results TEXT, sample TEXT, rows TEXT, UNIQUE (chunk, results));
PRAGMA user_version = {VERSION};
COMMIT;
"""
# A file that was written again in its place is read again. One that was moved is not. A chunk has its sample's
# metadata only if the analysis read them, and then holds only for those. Otherwise it has just the sample's kind.
OF_SOURCE = "recipe = ? AND content = ? AND tree = ? AND (path != ? OR modified = ?) AND metadata IN (?, ?)"


class Begun(TypedDict):
    """What was asked of a command, as far as resuming it needs to know."""

    recipe: Recipe
    limit_events: int | None
    chunk_size: int


class Kept(NamedTuple):
    id: int
    uuid: str
    counts: Output


class Place(NamedTuple):
    sample: str
    rows: dict[str, tuple[int, int]]  # the first and how many, in each table


def _kind(source: Source) -> str:
    """Only simulation is weighted."""
    return "data" if source.is_data else "simulation"


class Ledger:
    """Its chunks are those of `recipe`, which `begin` sets."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db, self.recipe, self.results = database, "", ""

    def latest_request(self) -> Begun | None:
        """What was asked of the last command that finished a chunk."""
        row = self._db.execute("SELECT json FROM requests JOIN chunks USING (recipe) ORDER BY id DESC").fetchone()
        return row and json.loads(row[0])

    def begin(self, recipe: str, request: Begun, results: str) -> None:
        """`results` names the tables that are in the folder. Chunks whose jets are nowhere are forgotten."""
        self.recipe, self.results = recipe, results
        with self._db:
            lost = "id NOT IN (SELECT chunk FROM waiting) AND id NOT IN (SELECT chunk FROM placed WHERE results = ?)"
            self._db.execute(f"DELETE FROM chunks WHERE {lost}", (results,))
            update = "ON CONFLICT (recipe) DO UPDATE SET json = ?2 WHERE json != ?2"
            self._db.execute(f"INSERT INTO requests VALUES (?1, ?2) {update}", (recipe, json.dumps(request)))

    def _source(self, source: Source) -> tuple[str, ...]:
        file = (source.stamp.content, source.tree, source.path, source.stamp.modified)
        return (self.recipe, *file, _kind(source), source.metadata)

    def add(self, done: Done, counts: Output) -> int:
        """Keep a chunk. Returns its number."""
        source, start, stop = done.chunk
        place = (self.recipe, source.stamp.content, source.tree, start, stop, source.path, source.stamp.modified)
        row = (*place, source.metadata if done.read_metadata else _kind(source), done.uuid, done.file_entries)
        with self._db:
            insert = "REPLACE INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            number = self._db.execute(insert, (*row, zlib.compress(json.dumps(counts).encode()))).lastrowid or 0
            self._db.executemany("INSERT INTO waiting VALUES (?, ?, ?)", [(number, *t) for t in done.tables.items()])
        return number

    def entries_of(self, source: Source) -> int | None:
        row = self._db.execute(f"SELECT file_entries FROM chunks WHERE {OF_SOURCE}", self._source(source)).fetchone()
        return row and row[0]

    def events(self) -> int:
        return self._db.execute("SELECT total(stop - start) FROM chunks WHERE recipe = ?", (self.recipe,)).fetchone()[0]

    def id_of(self, chunk: Chunk) -> int | None:
        query = f"SELECT id FROM chunks WHERE {OF_SOURCE} AND start = ? AND stop = ?"
        row = self._db.execute(query, (*self._source(chunk.source), chunk.start, chunk.stop)).fetchone()
        return row and row[0]

    def has(self, chunk: Chunk) -> bool:
        return self.id_of(chunk) is not None

    def kept(self, chunk: Chunk) -> Kept:
        query = "SELECT id, uuid, counts FROM chunks WHERE id = ?"
        number, uuid, counts = self._db.execute(query, (self.id_of(chunk),)).fetchone()
        return Kept(number, uuid, json.loads(zlib.decompress(counts)))

    def waiting(self, number: int) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT name, arrow FROM waiting WHERE chunk = ?", (number,)))

    def place_of(self, number: int) -> Place:
        query = "SELECT sample, rows FROM placed WHERE chunk = ? AND results = ?"
        sample, rows = self._db.execute(query, (number, self.results)).fetchone()
        return Place(sample, json.loads(rows))

    def record_places(self, results: str, places: Mapping[int, Place]) -> None:
        rows = [(number, results, place.sample, json.dumps(place.rows)) for number, place in places.items()]
        with self._db:
            self._db.executemany("REPLACE INTO placed VALUES (?, ?, ?, ?)", rows)

    def keep_only(self, results: str) -> None:
        """Once those results are in the folder."""
        with self._db:
            self._db.execute("DELETE FROM waiting")
            self._db.execute("DELETE FROM placed WHERE results != ?", (results,))
            self._db.execute("DELETE FROM chunks WHERE id NOT IN (SELECT chunk FROM placed)")

    def forget(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM chunks")


def _connected(path: Path) -> sqlite3.Connection:
    # The folder's lock keeps other writers out, and some network disks have no locks for SQLite to take.
    return sqlite3.connect(f"{path.resolve().as_uri()}?nolock=1", uri=True)


def _is_sound(path: Path) -> bool:
    try:
        with closing(_connected(path)) as database:
            answers = [database.execute(f"PRAGMA {query}").fetchone()[0] for query in ("user_version", "quick_check")]
            return answers == [VERSION, "ok"]
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return False


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """A damaged ledger, or one of an older format, is begun again. That costs time, and no result."""
    path = folder / LEDGER
    try:
        if is_new := not _is_sound(path):
            for stale in (path, path.with_name(f"{LEDGER}-journal")):
                remove(stale)
        with closing(_connected(path)) as database:
            database.executescript(SCHEMA if is_new else "PRAGMA secure_delete = OFF; PRAGMA foreign_keys = ON;")
            yield Ledger(database)
    except (sqlite3.Error, zlib.error) as error:
        raise ColourtagError(f"{path}: {error}") from None
