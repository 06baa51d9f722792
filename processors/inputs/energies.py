"""The energy of the collisions. Samples of different energies have no luminosity in common, so they are never mixed."""

import math
from collections.abc import Mapping

import numpy as np

from colourtag.common.errors import ColourtagError
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.leaves import Needs
from colourtag.processors.inputs.skim_records import SkimRecord

BEAM_STATUS = 4
GEV_PER_TEV = 1000
TOLERANCE = 0.01


def collision_energy_tev(first_event: Batch, needs: Needs) -> float | None:
    """From the beams in an event's generator record, or from what a skim noted of them. None if neither is there."""
    skim_record = needs.collection_name("skim_record")
    if skim_record in first_event.catalogue:
        stored = first_event.collection(skim_record, ["Byte"])["Byte"].values.astype(np.uint8).tobytes()
        return SkimRecord.from_bytes(stored).energy_tev if stored else None

    particles = needs.collection_name("particles")
    if not {"Status", "E"} <= set(first_event.catalogue.get(particles, ())):
        return None
    leaves = first_event.collection(particles, ["Status", "E"])
    beams = leaves["E"].values[leaves["Status"].values == BEAM_STATUS].astype(float)
    if len(beams) != 2 or not np.all(beams > 0):
        return None
    return round(2 * math.sqrt(beams[0] * beams[1]) / GEV_PER_TEV, 4)


def require_one_energy(energies_tev: Mapping[str, float | None]) -> None:
    """Refuse a mixture of energies. The keys name the samples or files; None stands for an unknown energy."""
    known = {name: energy for name, energy in energies_tev.items() if energy}
    if not known:
        return
    lowest = min(known, key=known.__getitem__)
    highest = max(known, key=known.__getitem__)
    if known[highest] > known[lowest] * (1 + TOLERANCE):
        raise ColourtagError(
            f"{lowest} is at {known[lowest]:g} TeV, but {highest} is at {known[highest]:g} TeV. Events of different "
            "energies cannot be added, compared or trained on together: make a run for each energy."
        )
