"""Writing a skim: the events that could pass, with only the rows and leaves that its analyses read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot
from pydantic import JsonValue

from colourtag.analysis.arrays import Ragged, rows_of, rows_where
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.selection.skimming import could_be_selected
from colourtag.analysis.settings import LEVELS, Level
from colourtag.common.errors import BadFileError, UnsuitableError
from colourtag.common.files import whole
from colourtag.models.tables import zipped
from colourtag.processors.inputs import delphes
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.energies import collision_energy_tev
from colourtag.processors.inputs.leaves import SKIM_COLLECTIONS, Needs
from colourtag.processors.inputs.record import B_HADRON, B_QUARK, CHARM_HADRON, CHARM_QUARK, Record
from colourtag.processors.inputs.root_files import DelphesFile
from colourtag.processors.inputs.skim_records import Served, SkimRecord
from colourtag.processors.inputs.totals import CarriedSums

Stored = dict[str, dict[str, Ragged]]  # leaves, by the names that their collections have in the file

EVENTS_PER_BASKET = 1000
TRIAL_EVENTS = 100
LEAST_ROOM = 1.05  # for a higher energy scale
ROUNDED_BITS = 11  # of a float's 24, which leaves it right to 0.05%
KINEMATICS = ("PT", "ET", "Eta", "Phi", "Mass")
SMALL_INTEGERS = {"Status": np.int16, "Charge": np.int16, "IsPU": np.int8, "IsRecoPU": np.int8}
# Coffea's DelphesSchema cannot open a collection that lacks one of these, where Delphes writes it.
FOR_DELPHES_SCHEMA = {"Vertex": ("T", "X", "Y", "Z"), "any other": (*KINEMATICS, "MET")}


class _Target(NamedTuple):
    """An analysis that the skim is to serve."""

    analysis: ResolvedAnalysis
    needs: Needs


def skim_terms(analysis: ResolvedAnalysis) -> JsonValue:
    """All that decides what a skim for this analysis holds."""
    served = Served.of(Needs.of(analysis, LEVELS)).model_dump(mode="json")
    return served | {"names": analysis.settings.flat("input.", "systematics."), "leaves": list(analysis.leaves)}


def write_skim(
    path: str,
    tree: str | None,
    target: Path,
    analyses: Sequence[ResolvedAnalysis],
    levels: tuple[Level, ...],
    at_best: bool,
    rounded: bool,
) -> dict[str, int]:
    """Skim one file. Returns how many events were read and kept.

    Args:
        path: The source.
        tree: Its tree, if that is not the one that the settings name.
        target: The file to write.
        analyses: Those that the skim is to serve.
        levels: Likewise.
        at_best: Whether to pass over the analyses that the source cannot serve, as long as it serves one.
        rounded: Whether to round momenta to ROUNDED_BITS.
    """
    tree_name = analyses[0].settings.input.tree
    wanted = [_Target(analysis, Needs.of(analysis, levels)) for analysis in analyses]
    with closing(DelphesFile(path, tree or tree_name)) as file, whole(target) as partial, partial.open("w+b") as stream:
        skimmer = _Skimmer(file, _served(file, wanted, at_best), rounded)
        counts = Counter(read=file.entries, kept=0)
        with uproot.recreate(stream, compression=uproot.ZSTD(9)) as output:
            for basket in _baskets(skimmer.kept_events()):
                if tree_name not in output:
                    make_tree(output, tree_name, basket)
                if _length(basket):
                    output[tree_name].extend(basket)
                counts["kept"] += _length(basket)
    return counts


def make_tree(output: uproot.WritableDirectory, name: str, collections: dict[str, ak.Array]) -> Any:
    """An empty tree for such collections.

    In Delphes' own files a leaf is a branch inside its collection's. uproot cannot write those, so each branch gets
    the whole path, "Particle/Particle.PT", as its name. That is what Coffea's DelphesSchema looks for.
    """
    types = {collection: array.type.content for collection, array in collections.items()}
    return output.mktree(name, types, counter_name="{}_size".format, field_name="{0}/{0}.{1}".format)


def _served(file: DelphesFile, wanted: list[_Target], at_best: bool) -> list[_Target]:
    """The analyses that the file's first events suit."""
    if SKIM_COLLECTIONS["skim"] in file.catalogue:
        raise BadFileError(f"{file.path}: is a skim already; skim its source")
    batch = file.batch(0, min(file.entries, TRIAL_EVENTS))
    served, faults = [], []
    for target in wanted:
        try:
            delphes.read(batch, target.needs)
            served.append(target)
        except UnsuitableError as error:
            faults.append(error)
    if not served or (faults and not at_best):
        raise faults[0]
    return served


class _Skimmer:
    def __init__(self, file: DelphesFile, targets: list[_Target], rounded: bool) -> None:
        self.file = file
        self.targets = targets
        self.rounded = rounded
        self.needs = targets[0].needs
        self.sums = CarriedSums(file.path)
        self.record = SkimRecord(
            analyses=[Served.of(needs) for _, needs in targets],
            levels=list(self.needs.levels),
            room=max(LEAST_ROOM, *(needs.largest_scale for _, needs in targets)),
            energy_tev=collision_energy_tev(file.batch(0, min(file.entries, 1)), self.needs),
            has_whole_record=any(needs.reads_whole_record for _, needs in targets),
        )

    def kept_events(self) -> Iterator[Stored]:
        record = self.record.as_bytes()
        for batch in self.file.batches(0, self.file.entries, self.needs):
            collections, events = delphes.read(batch, self.needs)
            entries = self._kept_entries(batch, len(events.weights))
            kept = {name: self._rows(name, leaves, entries) for name, leaves in self._leaves(batch).items()}

            one_each = np.arange(len(entries) + 1)
            sums, alternative_sums = self.sums.for_kept(collections, entries)
            identity_and_sums = {"ID": events.ids(entries)} | sums
            kept[SKIM_COLLECTIONS["skim"]] = {leaf: Ragged(one_each, of) for leaf, of in identity_and_sums.items()}
            if alternative_sums:
                kept[SKIM_COLLECTIONS["skim_weights"]] = {"Sum": alternative_sums}
            records = Ragged(one_each * len(record), np.tile(record, len(entries)))
            kept[SKIM_COLLECTIONS["skim_record"]] = {"Byte": records}
            yield kept

    def _kept_entries(self, batch: Batch, n_events: int) -> np.ndarray:
        keep = np.zeros(n_events, bool)
        for analysis, needs in self.targets:
            _, events = delphes.read(batch, needs)
            for level in needs.levels:
                keep |= could_be_selected(events, level, analysis, self.record.room, ~keep)
        if batch.first_entry + n_events == self.file.entries:
            keep[-1:] = True  # it carries the sums of those dropped before it
        return np.flatnonzero(keep)

    def _leaves(self, batch: Batch) -> Stored:
        """All that the skim keeps of a batch, before any row is dropped."""
        stored: Stored = {}
        for _, needs in self.targets:
            for name, leaf_names in needs.all_leaves(batch.catalogue, with_optional=True).items():
                stored[name] = batch.collection(name, leaf_names) | stored.get(name, {})
            # Without the dropped rows, a reader might not see that the masses are in MeV.
            for role, converted in delphes.in_gev(batch.collections(needs), needs.settings).items():
                stored[needs.collection_name(role)] |= converted

        for name, leaves in stored.items():
            expected = FOR_DELPHES_SCHEMA.get(name, FOR_DELPHES_SCHEMA["any other"])
            leaves |= batch.collection(
                name, [leaf for leaf in expected if leaf in batch.catalogue[name] and leaf not in leaves]
            )
            if "MET" in leaves and "Eta" not in leaves:
                leaves["Eta"] = _constant_like(leaves["MET"], 0.0)
            if name == self.needs.collection_name("tracks") and "Mass" not in leaves:
                leaves["Mass"] = _constant_like(leaves["PT"], delphes.PION_MASS)
        return stored

    def _rows(self, name: str, leaves: dict[str, Ragged], entries: np.ndarray) -> dict[str, Ragged]:
        """The part of a collection that belongs to these entries."""
        offsets, rows = rows_of(next(iter(leaves.values())).offsets, entries)
        if name == self.needs.collection_name("particles") and not self.record.has_whole_record:
            offsets, places = rows_where(offsets, self._is_needed(leaves)[rows])
            rows = rows[places]
        kept = {}
        for leaf, (_, values) in leaves.items():
            values = values[rows].astype(SMALL_INTEGERS.get(leaf, values.dtype))
            kept[leaf] = Ragged(offsets, with_fewer_bits(values) if self.rounded and leaf in KINEMATICS else values)
        return kept

    def _is_needed(self, particles: dict[str, Ragged]) -> np.ndarray:
        """The generator particles that any of the analyses could cluster, miss, or label with."""
        pt = particles["PT"].values
        is_needed = np.zeros(len(pt), bool)
        for _, needs in self.targets:
            record = Record(particles, needs.settings)
            for kind in (B_HADRON, CHARM_HADRON):
                is_needed[record.of_kind(kind)] = True
            for kind in (CHARM_QUARK, B_QUARK):  # the b quarks show that the record keeps quarks
                is_needed[record.without_charm_hadrons(record.of_kind(kind))] = True
            if "Status" in particles:
                is_needed[record.b_partons()] = True
            if "truth" in needs.levels:
                is_too_soft = pt[record.stable] * self.record.room * (1 + 1e-6) <= needs.settings.truth.min_pt
                is_needed[record.stable] |= record.is_invisible | ~is_too_soft
        return is_needed


def _constant_like(leaf: Ragged, value: float) -> Ragged:
    return Ragged(leaf.offsets, np.full_like(leaf.values, value))


def with_fewer_bits(values: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**ROUNDED_BITS), exponent - ROUNDED_BITS).astype(values.dtype)


def _length(collections: dict[str, ak.Array]) -> int:
    return len(next(iter(collections.values())))


def _baskets(batches: Iterator[Stored]) -> Iterator[dict[str, ak.Array]]:
    """Batches joined until they fill a basket, since small ones compress badly and read slowly."""
    held: list[dict[str, ak.Array]] = []

    def joined() -> dict[str, ak.Array]:
        return {name: ak.concatenate([batch[name] for batch in held]) for name in held[0]}

    for batch in batches:
        if sum(map(_length, held)) >= EVENTS_PER_BASKET:
            yield joined()
            held.clear()
        held.append({name: zipped(leaves) for name, leaves in batch.items()})
    yield joined()
