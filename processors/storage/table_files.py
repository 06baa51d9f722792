"""A jet table on disk: Parquet files of a fixed number of rows, so that they do not show how the work was divided."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from colourtag.analysis.systematics import NOMINAL

ROWS_PER_GROUP = 5_000  # about 15 MB in memory
GROUPS_PER_FILE = 40
PARTS = "part_[0-9][0-9][0-9][0-9][0-9].parquet"


def prefix_of(variation: str) -> str:
    """Of a variation's tables in the folder, and of its histograms in their file."""
    return "" if variation == NOMINAL else f"variations/{variation}/"


def table_folder(table: str, sample: str) -> str:
    """`table` is "VARIATION/LEVEL"."""
    variation, level = table.split("/")
    return f"{prefix_of(variation)}jets/{level}/{sample}"


def _part(folder: Path, group: int) -> Path:
    return folder / f"part_{group // GROUPS_PER_FILE:05d}.parquet"


def read_table(folder: Path, columns: Sequence[str] | None, most: int | None, without: tuple[str, ...]) -> pa.Table:
    """The table in a `folder`. `Run.table` describes the other arguments."""
    parts: list[pa.Table] = []
    for path in sorted(folder.glob(PARTS)):
        file = pq.ParquetFile(path)
        if most == 0:
            return file.schema_arrow.empty_table()
        names = dict.fromkeys(file.schema_arrow.names if columns is None else columns)
        parts.append(file.read([name for name in names if not name.startswith(without)]))
        if most is not None and sum(map(len, parts)) >= most:
            break
    return pa.concat_tables(parts)


class TableWriter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder, self.rows, self._groups = folder, 0, 0
        self._held: list[pa.Table] = []
        self._file: pq.ParquetWriter | None = None

    def append(self, table: pa.Table) -> None:
        self._held.append(table)
        self.rows += len(table)
        while self.rows > (self._groups + 1) * ROWS_PER_GROUP:
            self._write_group()

    def _write_group(self) -> None:
        held = pa.concat_tables(self._held)
        if self._file is None or self._groups % GROUPS_PER_FILE == 0:
            if self._file:
                self._file.close()
            path = _part(self.folder, self._groups)
            self._file = pq.ParquetWriter(path, held.schema, use_dictionary=["file"], write_statistics=False)
        self._file.write_table(held.slice(0, ROWS_PER_GROUP).combine_chunks())
        self._held, self._groups = [held.slice(ROWS_PER_GROUP)], self._groups + 1

    def close(self) -> None:
        self._write_group()  # the last, which may be empty
        assert self._file
        self._file.close()


class TableReader:
    """Reads ranges of rows. It keeps the last group, since the next range usually starts in it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._last = folder, (-1, pa.table({}))

    def _group(self, number: int) -> pa.Table:
        if self._last[0] != number:
            self._last = number, pq.ParquetFile(_part(self.folder, number)).read_row_group(number % GROUPS_PER_FILE)
        return self._last[1]

    def rows(self, first: int, count: int) -> pa.Table:
        if not count:
            return pq.read_schema(_part(self.folder, 0)).empty_table()
        groups = range(first // ROWS_PER_GROUP, (first + count - 1) // ROWS_PER_GROUP + 1)
        return pa.concat_tables(map(self._group, groups)).slice(first % ROWS_PER_GROUP, count)
