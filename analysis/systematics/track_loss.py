"""A share of the charged constituents is lost, chosen by numbers that follow from the event."""

import numpy as np

from colourtag.analysis.arrays import Particles
from colourtag.analysis.objects.identity import uniforms
from colourtag.analysis.systematics import Shift, Systematic


def _shifts(size: float) -> dict[str, Shift]:
    def lose_tracks(particles: Particles, event_ids: np.ndarray) -> Particles:
        unlucky = uniforms(event_ids, particles.offsets, particles.p4) < size
        return particles.where(~unlucky | (particles.charge == 0))

    return {"track_loss": Shift(change=lose_tracks)}


DECLARED = [Systematic("track_loss", "moves", _shifts)]
