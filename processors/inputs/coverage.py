"""Whether a sample still holds all the events that a selection would keep, after generator cuts and skims."""

import functools
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import shifts
from colourtag.common.errors import ColourtagError
from colourtag.processors.inputs.batches import Collections
from colourtag.processors.inputs.leaves import Needs, UnsuitableError
from colourtag.processors.inputs.samples import Metadata

# The settings that decide which events and particles a skim keeps. Those below may be tightened; the others are fixed.
DECIDING = ("truth.", "reco.", "leptons.", "pileup.", "jet.", "subjets.radius", "subjets.max_delta_r", "labelling.")
MAY_RISE = ("jet.min_pt", "labelling.min_pt")
MAY_FALL = ("jet.max_rapidity", "subjets.max_delta_r", "labelling.max_delta_r")
LEAST_ROOM = 1.05  # for a higher energy scale


def largest_scale(settings: Settings) -> float:
    return max(shift.scale for shift in shifts(settings.systematics).values())


def skim_terms(settings: Settings) -> dict[str, Any]:
    terms = settings.flat(*DECIDING)
    del terms["jet.choice"]  # a skim keeps an event for any of its jets
    # Under other names a skim would lack these collections, and others would silently stand in for them.
    return terms | settings.flat("input.electrons", "input.muons", "input.missing_et")


def skim_record(
    analyses: Iterable[Settings], levels: Iterable[Level], room: float, energy_tev: float | None
) -> np.ndarray:
    """What a skim is made for, as the bytes that each of its events carries, so that no reader or merge loses it."""
    made_for = [{"settings": skim_terms(item), "channels": _channel_terms(item)} for item in analyses]
    record = {"analyses": made_for, "levels": list(levels), "room": room, "energy_tev": energy_tev}
    return np.frombuffer(zlib.compress(json.dumps(record).encode()), np.uint8)


def read_skim_record(stored: bytes) -> dict[str, Any]:
    return json.loads(zlib.decompress(stored))


def _channel_terms(settings: Settings) -> dict[str, Any] | None:
    return {"min_vector_pt": settings.channels.vector_pt_edges[0]} if settings.channels.use else None


def require_skim_covers(collections: Collections, needs: Needs, source: str) -> None:
    if "skim_record" not in collections:
        return
    offsets, content = collections["skim_record"]["Byte"]
    stored = content.astype(np.uint8, copy=False).tobytes()
    for record in {stored[start:stop] for start, stop in zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)}:
        if shortfall := _shortfall(record, needs):
            raise UnsuitableError(f"{source}: this skim was made for {shortfall}. Skim its source with these settings.")


@functools.lru_cache(maxsize=32)
def _shortfall(stored: bytes, needs: Needs) -> str | None:
    record, settings = read_skim_record(stored), needs.settings
    if missing := [level for level in needs.levels if level not in record["levels"]]:
        return f"{record['levels'][0]} level, not {missing[0]}"
    if largest_scale(settings) > record["room"] * (1 + 1e-12):
        return f"systematics.energy_scale up to {record['room'] - 1:.3g}, not {largest_scale(settings) - 1:.3g}"
    nearest = min((_looser(made_for, settings) for made_for in record["analyses"]), key=len)
    return "; ".join(nearest[:3]) or None


def _looser(made_for: Mapping[str, Any], settings: Settings) -> list[str]:
    """The settings that would need more than this analysis kept."""
    found, wanted = [], skim_terms(settings)
    for name, kept in made_for["settings"].items():
        value = wanted.get(name)
        if name in MAY_RISE and value is not None:
            is_covered = value >= kept
        elif name in MAY_FALL and value is not None:
            is_covered = value <= kept
        else:
            is_covered = value == kept
        if not is_covered:
            found.append(f"{name} = {kept}, not {value}")
    if made_for["channels"]:
        found += _lacks_soft_bosons(made_for["channels"]["min_vector_pt"], settings)
    return found


def _lacks_soft_bosons(least_pt: float, settings: Settings) -> list[str]:
    if not settings.channels.use:
        return [f"[channels] with pT(V) above {least_pt:g} GeV, as in --config vh, not for events without"]
    if (lowest := settings.channels.vector_pt_edges[0]) < least_pt:
        return [f"channels.vector_pt_edges from {least_pt:g} GeV, not {lowest:g}"]
    return []


def require_samples_cover(samples: Mapping[str, Metadata], settings: Settings) -> None:
    """Of the slices of one process, the softest has to reach low enough."""
    softest_jet = settings.jet.min_pt / largest_scale(settings)
    processes: dict[object, dict[str, list[str]]] = {}
    for name, metadata in samples.items():
        if metadata.skim_jet_pt and softest_jet < metadata.skim_jet_pt * (1 - 1e-12):
            raise ColourtagError(
                f"sample '{name}' holds only jets above {metadata.skim_jet_pt:g} GeV (skim_jet_pt), but these "
                f"settings need jets from {softest_jet:.4g} GeV. Raise `min_pt` under [jet]."
            )
        slices = (metadata.process, metadata.variant) if metadata.may_be_slice else name
        processes.setdefault(slices, {})[name] = _truncations(metadata, settings)
    for found in processes.values():
        if all(found.values()):
            name, (truncation, *_) = next(iter(found.items()))
            cuts = ", ".join(f"{cut} = {value:g}" for cut, value in samples[name].generator.cuts.items())
            raise ColourtagError(f"sample '{name}': its generator cuts ({cuts:.100}) are safe only for {truncation}")


def _truncations(metadata: Metadata, settings: Settings) -> list[str]:
    generator, found = metadata.generator, []
    if settings.jet.min_pt < generator.min_jet_pt:
        found.append(f"jet.min_pt from {generator.min_jet_pt:g} GeV, not {settings.jet.min_pt:g}")
    if generator.min_vector_pt:
        found += _lacks_soft_bosons(generator.min_vector_pt, settings)
    return found
