"""Per-event lists as flat arrays with offsets, which numba, FastJet and Arrow all take without a copy."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numba
import numpy as np


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a loop. Division follows numpy, so that it needs no check on each quotient."""
    compiled = numba.njit(function, error_model="numpy")
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return compiled


class Ragged(NamedTuple):
    """List i is `values[offsets[i] : offsets[i + 1]]`."""

    offsets: np.ndarray
    values: np.ndarray

    def take(self, lists: np.ndarray) -> "Ragged":
        offsets, rows = rows_of(self.offsets, lists)
        return Ragged(offsets, self.values[rows])


# A number, or a list, for each event or jet.
Column = np.ndarray | Ragged


def take(column: Column, rows: np.ndarray) -> Column:
    """Some rows of a column, chosen by index or by mask."""
    return column.take(rows) if isinstance(column, Ragged) else column[rows]


def concatenated(columns: Sequence[Column]) -> Column:
    """Columns of one kind, each after the one before."""
    lists = [column for column in columns if isinstance(column, Ragged)]
    if not lists:
        return np.concatenate(columns)
    counts = np.concatenate([np.diff(column.offsets) for column in lists])
    return Ragged(offsets_from(counts), np.concatenate([column.values for column in lists]))


def repeated(column: Column, times: int) -> Column:
    """A column followed by copies of itself."""
    length = len(column.offsets) - 1 if isinstance(column, Ragged) else len(column)
    return take(column, np.tile(np.arange(length), times))


class Particles(NamedTuple):
    """A list of four-vectors for each event or jet. A row of `p4` is (px, py, pz, E)."""

    offsets: np.ndarray
    p4: np.ndarray
    charge: np.ndarray

    def at(self, rows: Ragged) -> "Particles":
        return Particles(rows.offsets, self.p4.take(rows.values, axis=0), self.charge[rows.values])

    def take(self, lists: np.ndarray) -> "Particles":
        return self.at(rows_of(self.offsets, lists))

    def where(self, keep: np.ndarray) -> "Particles":
        return self.at(rows_where(self.offsets, keep))


def offsets_from(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each row, the number of its list."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(owners(offsets), values, len(offsets) - 1).astype(np.float64)


def vector_sums(offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([sums(offsets, column) for column in rows.T], axis=1)


def rows_of(offsets: np.ndarray, lists: np.ndarray) -> Ragged:
    """The row numbers of some lists, chosen by index or by mask."""
    starts, counts = offsets[:-1][lists], np.diff(offsets)[lists]
    taken = offsets_from(counts)
    return Ragged(taken, np.arange(taken[-1]) + np.repeat(starts - taken[:-1], counts))


def rows_where(offsets: np.ndarray, keep: np.ndarray) -> Ragged:
    rows = np.flatnonzero(keep)
    return Ragged(np.searchsorted(rows, offsets), rows)


def ranks(offsets: np.ndarray) -> np.ndarray:
    """For each row, its position in its list."""
    return np.arange(offsets[-1]) - offsets[owners(offsets)]


def nth(offsets: np.ndarray, values: np.ndarray, position: int, default: float) -> np.ndarray:
    """For each list its row at a position, or the default where it is too short."""
    found = np.full((len(offsets) - 1, *values.shape[1:]), default, values.dtype)
    long_enough = np.diff(offsets) > position
    found[long_enough] = values[offsets[:-1][long_enough] + position]
    return found


def joined(*parts: Particles) -> Particles:
    """For each event, the particles of all parts, one part after the other."""
    if len(parts) == 1:
        return parts[0]
    offsets = np.sum([part.offsets for part in parts], axis=0)
    whole = Particles(offsets, np.empty((offsets[-1], 4)), np.empty(offsets[-1], parts[0].charge.dtype))
    starts = offsets[:-1].copy()
    for part in parts:
        _place(*part, starts, whole.p4, whole.charge)
    return whole


@kernel
def _place(
    offsets: np.ndarray, p4: np.ndarray, charge: np.ndarray, starts: np.ndarray, all_p4: np.ndarray, charges: np.ndarray
) -> None:
    """Copy each list to its start, which moves on."""
    for event in range(len(starts)):
        for i in range(offsets[event], offsets[event + 1]):
            for axis in range(4):
                all_p4[starts[event], axis] = p4[i, axis]
            charges[starts[event]] = charge[i]
            starts[event] += 1
