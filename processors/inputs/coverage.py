"""Whether a sample still holds all the events that an analysis would keep, after generator cuts and skims."""

import functools
from collections.abc import Mapping

from pydantic import JsonValue

from colourtag.common.errors import ColourtagError, UnsuitableError
from colourtag.processors.inputs.batches import Collections
from colourtag.processors.inputs.leaves import Needs
from colourtag.processors.inputs.samples import ChunkMetadata, Metadata
from colourtag.processors.inputs.skim_records import Served, SkimRecord, deciding_settings, skim_records

# These settings may be tightened after skimming. The others that decide what a skim keeps are fixed.
MAY_RISE = ("jet.min_pt", "labelling.min_pt")
MAY_FALL = ("jet.max_rapidity", "subjets.max_delta_r", "labelling.max_delta_r")
ROUNDING = 1e-9


def require_skim_covers(collections: Collections, needs: Needs, source: str) -> None:
    """Refuse a skim that has dropped events or particles which the analysis needs."""
    for record in skim_records(collections):
        if shortfall := _shortfall(record, needs):
            raise UnsuitableError(f"{source}: this skim was made for {shortfall}. Skim its source with these settings.")


@functools.lru_cache(maxsize=32)
def _shortfall(stored: bytes, needs: Needs) -> str | None:
    record = SkimRecord.from_bytes(stored)
    if missing := [level for level in needs.levels if level not in record.levels]:
        return f"{record.levels[0]} level, not {missing[0]}"
    if needs.largest_scale > record.room * (1 + ROUNDING):
        return f"systematics.energy_scale up to {record.room - 1:.3g}, not {needs.largest_scale - 1:.3g}"
    if needs.reads_whole_record and not record.has_whole_record:
        return f"an analysis that names no leaf of {needs.collection_name('particles')}, and has only some of its rows"
    nearest = min((_looser(served, needs) for served in record.analyses), key=len)
    return "; ".join(nearest[:3]) or None


def _looser(served: Served, needs: Needs) -> list[str]:
    """In words, where an analysis would need more than one that the skim was made for."""
    wanted = deciding_settings(needs.settings)
    differences = [
        f"{name} = {kept}, not {wanted.get(name)}"
        for name, kept in served.settings.items()
        if not _is_covered(name, kept, wanted.get(name))
    ]
    return differences + _lacks_soft_bosons(served.min_vector_pt, needs)


def _is_covered(name: str, kept: JsonValue, wanted: JsonValue) -> bool:
    if isinstance(kept, int | float) and isinstance(wanted, int | float):
        if name in MAY_RISE:
            return wanted >= kept
        if name in MAY_FALL:
            return wanted <= kept
    return wanted == kept


def _lacks_soft_bosons(least_pt: float, needs: Needs) -> list[str]:
    if needs.min_vector_pt >= least_pt:
        return []
    if not needs.min_vector_pt:
        cut = f"a Cut with min_vector_pt={least_pt:g}"
        return [f"[channels] with pT(V) above {least_pt:g} GeV, as in --config vh, or {cut}; not for events without"]
    return [f"pT(V) from {least_pt:g} GeV, not {needs.min_vector_pt:g}"]


def require_room(gain: float, variation: str, collections: Collections, needs: Needs, chunk: ChunkMetadata) -> None:
    """Refuse a user's variation that would bring in jets from below a skim's cut.

    Args:
        gain: The factor by which the variation raises the events' summed pT.
        variation: Its name.
        collections: The events.
        needs: Of the analysis.
        chunk: Says whether another program has skimmed the events.
    """
    softest_jets = [chunk.own.skim_jet_pt] if chunk.own.skim_jet_pt else []
    for stored in skim_records(collections):
        record = SkimRecord.from_bytes(stored)
        usable = [served for served in record.analyses if not _looser(served, needs)]
        if not any(needs.own_variations <= set(served.own_variations) for served in usable):
            softest_jets.append(min(served.min_jet_pt for served in usable) / record.room)
    if softest_jets and needs.settings.jet.min_pt / gain < max(softest_jets) * (1 - ROUNDING):
        raise ColourtagError(
            f"{chunk.filename}: the variation '{variation}' raises momenta by {gain - 1:.1%}, but this skim holds only "
            f"jets above {max(softest_jets):.4g} GeV. Skim its source with this analysis, or raise jet.min_pt."
        )


def require_samples_cover(samples: Mapping[str, Metadata], needs: Needs) -> None:
    """Refuse samples whose generator cuts, or skims by other programs, would truncate the analysis.

    Of the slices of one process, only the softest has to reach low enough.
    """
    softest_jet = needs.settings.jet.min_pt / needs.largest_scale
    processes: dict[object, dict[str, list[str]]] = {}
    for name, metadata in samples.items():
        if metadata.skim_jet_pt and softest_jet < metadata.skim_jet_pt * (1 - ROUNDING):
            raise ColourtagError(
                f"sample '{name}' holds only jets above {metadata.skim_jet_pt:g} GeV (skim_jet_pt), but these "
                f"settings need jets from {softest_jet:.4g} GeV. Raise `min_pt` under [jet]."
            )
        process = (metadata.process, metadata.variant) if metadata.may_be_slice else name
        processes.setdefault(process, {})[name] = _truncations(metadata, needs)

    for slices in processes.values():
        if all(slices.values()):
            name, truncations = next(iter(slices.items()))
            cuts = ", ".join(f"{cut} = {value:g}" for cut, value in samples[name].generator.cuts.items())
            raise ColourtagError(
                f"sample '{name}': its generator cuts ({cuts:.100}) are safe only for {truncations[0]}"
            )


def _truncations(metadata: Metadata, needs: Needs) -> list[str]:
    generator = metadata.generator
    min_pt = needs.settings.jet.min_pt
    truncations = []
    if min_pt < generator.min_jet_pt:
        truncations.append(f"jet.min_pt from {generator.min_jet_pt:g} GeV, not {min_pt:g}")
    return truncations + _lacks_soft_bosons(generator.min_vector_pt, needs)
