"""Writing a skim: the events that could pass, with only the rows and leaves that colourtag reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from colourtag.analysis.arrays import Ragged, rows_of, rows_where
from colourtag.analysis.selection.skimming import could_be_selected
from colourtag.analysis.settings import Level, Settings
from colourtag.common.errors import BadFileError
from colourtag.common.files import whole
from colourtag.models.tables import zipped
from colourtag.processors.inputs import coverage, delphes, totals
from colourtag.processors.inputs.leaves import Collections, Needs, UnsuitableError
from colourtag.processors.inputs.record import B_HADRON, CHARM_HADRON, Record
from colourtag.processors.inputs.root_files import DelphesFile

EVENTS_PER_BASKET = 1000
ROUNDED_BITS = 11  # of a float's 24, which leaves it right to 0.05%
KINEMATICS = ("PT", "ET", "Eta", "Phi", "Mass")
SMALL_INTEGERS = {"Status": np.int16, "Charge": np.int16, "IsPU": np.int8, "IsRecoPU": np.int8}


@dataclass(frozen=True)
class _AllNeeds(Needs):
    """What any of several analyses needs. With `at_best`, those that the file cannot serve are passed over."""

    analyses: tuple[Settings, ...] = ()
    at_best: bool = False

    def locate(self, find: Any, source: str) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        for settings in self.analyses:
            with suppress(*[UnsuitableError] if self.at_best else []):
                found |= Needs(settings, self.levels).locate(find, source)
        found = found or super().locate(find, source)
        return found | self.for_optional_cuts(find, source)


def write_skim(
    path: str,
    tree: str | None,
    target: Path,
    analyses: Sequence[Settings],
    levels: tuple[Level, ...],
    at_best: bool,
    rounded: bool,
) -> dict[str, int]:
    """Returns how many events were read and kept."""
    needs = _AllNeeds(analyses[0], levels, tuple(analyses), at_best)
    with closing(DelphesFile(path, tree, needs)) as file, whole(target) as partial, partial.open("w+b") as stream:
        served = _served(file, needs)
        counts = Counter(read=file.entries, kept=0)
        with uproot.recreate(stream, compression=uproot.ZSTD(9)) as output:
            name = needs.settings.input.tree
            for piece in _baskets(_kept_events(file, served, rounded), needs):
                if name not in output:
                    types = {collection: array.type.content for collection, array in piece.items()}
                    output.mktree(name, types, counter_name="{}_size".format, field_name="{}.{}".format)
                if kept := len(next(iter(piece.values()))):
                    output[name].extend(piece)
                counts["kept"] += kept
    return counts


def _served(file: DelphesFile, needs: _AllNeeds) -> list[Needs]:
    """The analyses that the file's first events suit."""
    collections, served, faults = file.read(0, min(file.entries, 100)), [], []
    if "skim" in collections:
        raise BadFileError(f"{file.path}: is a skim already; skim its source")
    stored = {needs.collection_name(name): leaves for name, leaves in collections.items()}
    for settings in needs.analyses:
        try:
            own = Needs(settings, needs.levels)
            own.locate(lambda collection, leaf: stored.get(collection, {}).get(leaf), file.path)
            delphes.events_from(collections, own, file.path)
            served.append(own)
        except UnsuitableError as error:
            faults.append(error)
    if not served or (faults and not needs.at_best):
        raise faults[0]
    return served


def _kept_events(file: DelphesFile, served: list[Needs], rounded: bool) -> Iterator[Collections]:
    analyses = [needs.settings for needs in served]
    room = max(coverage.LEAST_ROOM, *map(coverage.largest_scale, analyses))
    made_for = coverage.skim_record(analyses, served[0].levels, room)
    carried: dict[str, Any] = {}
    for first, stored in file.batches(0, file.entries):
        collections = delphes.in_gev(stored, served[0].settings)
        keep = np.zeros(len(collections["event"]["Weight"].values), bool)
        for needs in served:
            events = delphes.events_from(collections, needs, file.path)
            for level in needs.levels:
                keep |= could_be_selected(events, level, needs.settings, room, ~keep)
        if first + len(keep) == file.entries:
            keep[-1:] = True  # it carries the sums of those dropped before it
        entries = np.flatnonzero(keep)
        kept = {name: _rows(name, leaves, entries, analyses, room, rounded) for name, leaves in collections.items()}
        one_each = np.arange(len(entries) + 1)
        kept["skim"] = {"ID": Ragged(one_each, events.ids(entries))}
        for name, share in totals.shares(collections).items():
            kept["skim"][totals.SUMS[name][0]] = Ragged(one_each, _with_the_dropped(share, entries, carried, name))
        if "weights" in collections:
            kept["skim_weights"] = {
                "Sum": _alternative_sums(collections["weights"]["Weight"], entries, carried, file.path)
            }
        kept["skim_record"] = {"Byte": Ragged(one_each * len(made_for), np.tile(made_for, len(entries)))}
        yield kept


def _with_the_dropped(shares: np.ndarray, entries: np.ndarray, carried: dict[str, Any], name: str) -> np.ndarray:
    """For each kept event the sum of its share and those dropped since the last. What is left is carried on."""
    if not len(shares):
        return shares
    groups = np.zeros((len(entries) + 1, *shares.shape[1:]), shares.dtype)
    np.add.at(groups, np.searchsorted(entries, np.arange(len(shares))), shares)
    groups[0] += carried.get(name, 0)
    carried[name] = groups[-1]
    return groups[:-1]


def _alternative_sums(weights: Ragged, entries: np.ndarray, carried: dict[str, Any], path: str) -> Ragged:
    counts = set(np.diff(weights.offsets).tolist()) | carried.setdefault("counts", set())
    if len(counts) > 1:
        raise BadFileError(f"{path}: its events have different numbers of alternative weights")
    carried["counts"], count = counts, max(counts, default=0)
    matrix = weights.values.astype(np.float64).reshape(len(weights.offsets) - 1, count)
    return Ragged(
        count * np.arange(len(entries) + 1), _with_the_dropped(matrix, entries, carried, "alternatives").ravel()
    )


def _rows(
    name: str, leaves: dict[str, Ragged], entries: np.ndarray, analyses: list[Settings], room: float, rounded: bool
) -> dict[str, Ragged]:
    offsets = next(iter(leaves.values())).offsets
    kept_offsets, rows = rows_of(offsets, entries)
    if name == "particles":
        kept_offsets, places = rows_where(kept_offsets, _is_needed(leaves, analyses, room)[rows])
        rows = rows[places]
    kept = {}
    for leaf, (_, values) in leaves.items():
        values = values[rows].astype(SMALL_INTEGERS.get(leaf, values.dtype))
        kept[leaf] = Ragged(kept_offsets, with_fewer_bits(values) if rounded and leaf in KINEMATICS else values)
    return kept


def with_fewer_bits(values: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**ROUNDED_BITS), exponent - ROUNDED_BITS).astype(values.dtype)


def _is_needed(leaves: dict[str, Ragged], analyses: list[Settings], room: float) -> np.ndarray:
    """The generator particles that any of the analyses could cluster, miss, or label with."""
    pt = leaves["PT"].values
    needed = np.zeros(len(pt), bool)
    for settings in analyses:
        record = Record(leaves, settings)
        needed[record.of_kind(B_HADRON)] = needed[record.of_kind(CHARM_HADRON)] = True
        if "Status" in leaves:
            needed[record.b_partons()] = True
        if "Charge" in leaves:
            needed[record.stable] |= record.is_invisible | ~(
                pt[record.stable] * room * (1 + 1e-6) <= settings.truth.min_pt
            )
    return needed


def _baskets(batches: Iterator[Collections], needs: Needs) -> Iterator[dict[str, ak.Array]]:
    """Batches joined until they fill a basket, since small ones compress badly and read slowly."""
    held: list[dict[str, ak.Array]] = []

    def joined() -> dict[str, ak.Array]:
        return {name: ak.concatenate([batch[name] for batch in held]) for name in held[0]}

    for batch in batches:
        if sum(len(next(iter(earlier.values()))) for earlier in held) >= EVENTS_PER_BASKET:
            yield joined()
            held.clear()
        held.append({needs.collection_name(name): zipped(leaves) for name, leaves in batch.items()})
    yield joined()
