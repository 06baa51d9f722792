"""Writing a skim: the events that could pass, with only the rows and leaves that colourtag reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from colourtag.analysis.arrays import Ragged, rows_of, rows_where
from colourtag.analysis.objects.events import Events
from colourtag.analysis.selection.skimming import could_be_selected
from colourtag.analysis.settings import Level, Settings
from colourtag.common.errors import BadFileError
from colourtag.common.files import whole
from colourtag.models.tables import zipped
from colourtag.processors.inputs import coverage, delphes, totals
from colourtag.processors.inputs.advice import advising
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.energies import collision_energy_tev
from colourtag.processors.inputs.leaves import Needs, UnsuitableError
from colourtag.processors.inputs.record import B_HADRON, B_QUARK, CHARM_HADRON, CHARM_QUARK, Record
from colourtag.processors.inputs.root_files import DelphesFile

EVENTS_PER_BASKET = 1000
ROUNDED_BITS = 11  # of a float's 24, which leaves it right to 0.05%
KINEMATICS = ("PT", "ET", "Eta", "Phi", "Mass")
SMALL_INTEGERS = {"Status": np.int16, "Charge": np.int16, "IsPU": np.int8, "IsRecoPU": np.int8}


# Coffea's DelphesSchema cannot open a collection that lacks one of these, where Delphes writes it.
FOR_DELPHES_SCHEMA = ("PT", "ET", "MET", "Eta", "Phi", "Mass")
TRIAL_EVENTS = 100


def write_skim(
    path: str,
    tree: str | None,
    target: Path,
    analyses: Sequence[Settings],
    levels: tuple[Level, ...],
    at_best: bool,
    rounded: bool,
) -> dict[str, int]:
    """Returns how many events were read and kept. With `at_best`, analyses that the file cannot serve are left out."""
    tree_name = analyses[0].input.tree
    with closing(DelphesFile(path, tree or tree_name)) as file, whole(target) as partial, partial.open("w+b") as stream:
        served = _served(file, [Needs(settings, levels) for settings in analyses], at_best)
        counts = Counter(read=file.entries, kept=0)
        with uproot.recreate(stream, compression=uproot.ZSTD(9)) as output:
            for piece in _baskets(_kept_events(file, served, rounded)):
                if tree_name not in output:
                    make_tree(output, tree_name, piece)
                if kept := len(next(iter(piece.values()))):
                    output[tree_name].extend(piece)
                counts["kept"] += kept
    return counts


def make_tree(output: uproot.WritableDirectory, name: str, collections: dict[str, ak.Array]) -> Any:
    """An empty tree for such collections.

    In Delphes' own files a leaf is a branch inside its collection's. uproot cannot write those, so each branch gets
    the whole path, "Particle/Particle.PT", as its name. That is what Coffea's DelphesSchema looks for.
    """
    types = {collection: array.type.content for collection, array in collections.items()}
    return output.mktree(name, types, counter_name="{}_size".format, field_name="{0}/{0}.{1}".format)


def _served(file: DelphesFile, wanted: list[Needs], at_best: bool) -> list[Needs]:
    """The analyses that the file's first events suit."""
    if wanted[0].collection_name("skim") in file.catalogue:
        raise BadFileError(f"{file.path}: is a skim already; skim its source")
    batch = file.batch(0, min(file.entries, TRIAL_EVENTS))
    served, faults = [], []
    for needs in wanted:
        try:
            _events(batch, needs)
            served.append(needs)
        except UnsuitableError as error:
            faults.append(error)
    if not served or (faults and not at_best):
        raise faults[0]
    return served


def _events(batch: Batch, needs: Needs) -> Events:
    with advising(batch, needs):
        return delphes.events_from(batch.collections(needs), needs)


def _stored(batch: Batch, served: list[Needs]) -> dict[str, dict[str, Ragged]]:
    """The leaves that the skim keeps, by the names of their collections."""
    stored: dict[str, dict[str, Ragged]] = {}
    for needs in served:
        for name, leaves in needs.by_collection(needs.optional(batch.catalogue)).items():
            stored[name] = batch.collection(name, leaves) | stored.get(name, {})
        for role, converted in delphes.in_gev(batch.collections(needs), needs.settings).items():
            stored.setdefault(needs.collection_name(role), {}).update(converted)
        tracks = stored.get(needs.collection_name("tracks"), {})
        if tracks and "Mass" not in tracks:
            offsets, pt = tracks["PT"]
            tracks["Mass"] = Ragged(offsets, np.full_like(pt, delphes.PION_MASS))
    for name, kept in stored.items():
        is_tower = "ET" in kept
        missing = [leaf for leaf in FOR_DELPHES_SCHEMA if leaf in batch.catalogue[name] and leaf not in kept]
        kept |= batch.collection(name, [] if is_tower else missing)
        if "MET" in kept and "Eta" not in kept:
            kept["Eta"] = Ragged(kept["MET"].offsets, np.zeros_like(kept["MET"].values))
    return stored


def _kept_events(file: DelphesFile, served: list[Needs], rounded: bool) -> Iterator[dict[str, dict[str, Ragged]]]:
    analyses, name_of = [needs.settings for needs in served], served[0].collection_name
    room = max(coverage.LEAST_ROOM, *map(coverage.largest_scale, analyses))
    energy_tev = collision_energy_tev(file.batch(0, min(file.entries, 1)), served[0])
    made_for = coverage.skim_record(analyses, served[0].levels, room, energy_tev)
    carried: dict[str, Any] = {}
    for batch in file.batches(0, file.entries, served[0]):
        collections = batch.collections(served[0])
        keep = np.zeros(len(collections["event"]["Weight"].values), bool)
        for needs in served:
            events = _events(batch, needs)
            for level in needs.levels:
                keep |= could_be_selected(events, level, needs.settings, room, ~keep)
        if batch.first_entry + len(keep) == file.entries:
            keep[-1:] = True  # it carries the sums of those dropped before it
        entries = np.flatnonzero(keep)
        kept = {
            name: _rows(name == name_of("particles"), leaves, entries, analyses, room, rounded)
            for name, leaves in _stored(batch, served).items()
        }
        one_each = np.arange(len(entries) + 1)
        skim = kept[name_of("skim")] = {"ID": Ragged(one_each, events.ids(entries))}
        for name, share in totals.shares(collections).items():
            skim[totals.SUMS[name][0]] = Ragged(one_each, _with_the_dropped(share, entries, carried, name))
        if "weights" in collections:
            sums = _alternative_sums(collections["weights"]["Weight"], entries, carried, file.path)
            kept[name_of("skim_weights")] = {"Sum": sums}
        kept[name_of("skim_record")] = {"Byte": Ragged(one_each * len(made_for), np.tile(made_for, len(entries)))}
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
    is_record: bool,
    leaves: dict[str, Ragged],
    entries: np.ndarray,
    analyses: list[Settings],
    room: float,
    rounded: bool,
) -> dict[str, Ragged]:
    offsets = next(iter(leaves.values())).offsets
    kept_offsets, rows = rows_of(offsets, entries)
    if is_record:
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
        for kind in (CHARM_QUARK, B_QUARK):  # the b quarks show that the record keeps quarks
            needed[record.without_charm_hadrons(record.of_kind(kind))] = True
        if "Status" in leaves:
            needed[record.b_partons()] = True
        if "Charge" in leaves:
            needed[record.stable] |= record.is_invisible | ~(
                pt[record.stable] * room * (1 + 1e-6) <= settings.truth.min_pt
            )
    return needed


def _baskets(batches: Iterator[dict[str, dict[str, Ragged]]]) -> Iterator[dict[str, ak.Array]]:
    """Batches joined until they fill a basket, since small ones compress badly and read slowly."""
    held: list[dict[str, ak.Array]] = []

    def joined() -> dict[str, ak.Array]:
        return {name: ak.concatenate([batch[name] for batch in held]) for name in held[0]}

    for batch in batches:
        if sum(len(next(iter(earlier.values()))) for earlier in held) >= EVENTS_PER_BASKET:
            yield joined()
            held.clear()
        held.append({name: zipped(leaves) for name, leaves in batch.items()})
    yield joined()
