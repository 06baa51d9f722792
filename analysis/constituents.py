"""From Delphes collections to the four-vectors that are clustered."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from colourtag.analysis import identity
from colourtag.analysis.arrays import Particles, Ragged, joined, kernel
from colourtag.analysis.events import Events, unflagged
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.variations import Variation

PION_MASS = 0.13957
# Kinematics beyond these can only be damage, and their squares would overflow. NaN fails the same comparisons.
LARGEST_PT, LARGEST_ETA = 1e9, 100.0


@kernel
def _convert(
    offsets: np.ndarray,
    rows: np.ndarray,
    pt: np.ndarray,
    eta: np.ndarray,
    phi: np.ndarray,
    mass: np.ndarray,
    wanted: np.ndarray,
    min_pt: float,
    min_energy: float,
    scale: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    counts = np.zeros(len(offsets), np.int64)
    p4, kept = np.empty((len(rows), 4)), np.empty(len(rows), np.int64)
    event = n = non_finite = zero_pt = 0
    for i in rows:
        while i >= offsets[event + 1]:
            event += 1
        if pt[i] == 0:
            zero_pt += 1
        elif not (0 < pt[i] < LARGEST_PT and abs(eta[i]) < LARGEST_ETA and abs(phi[i]) + abs(mass[i]) < LARGEST_PT):
            non_finite += 1
        elif wanted[event] and scale * pt[i] > min_pt:
            t, m, angle = scale * pt[i], scale * mass[i], np.float64(phi[i])
            growth = np.exp(np.float64(eta[i]))
            pz = t * (growth - 1 / growth) / 2  # in half the time of sinh
            energy = np.sqrt(t * t + pz * pz + m * m)
            if energy > min_energy:
                p4[n, 0], p4[n, 1], p4[n, 2], p4[n, 3] = t * np.cos(angle), t * np.sin(angle), pz, energy
                kept[n] = i
                counts[event + 1] += 1
                n += 1
    return counts, p4[:n], kept[:n], non_finite, zero_pt


def four_vectors(
    collection: dict[str, Ragged],
    keep: np.ndarray,
    wanted: np.ndarray,
    dropped: Counter[str],
    *,
    min_pt: float = 0.0,
    min_energy: float = 0.0,
    scale: float = 1.0,
) -> Particles:
    """The rows in `keep` that pass the thresholds, for the events in `wanted`. Other events get empty lists.

    Unusable rows of all events are counted in `dropped`.
    """
    is_tower = "ET" in collection
    offsets, pt = collection["ET" if is_tower else "PT"]
    # The tracks of older Delphes have no mass.
    mass = collection["Mass"].values if "Mass" in collection else np.full_like(pt, 0 if is_tower else PION_MASS)
    angles = collection["Eta"].values, collection["Phi"].values
    counts, p4, kept, non_finite, zero_pt = _convert(
        offsets, np.flatnonzero(keep), pt, *angles, mass, wanted, min_pt, min_energy, scale
    )
    dropped.update(non_finite=non_finite, zero_pt=zero_pt)
    charge = collection["Charge"].values[kept] if "Charge" in collection else np.zeros(len(kept))
    return Particles(np.cumsum(counts), p4, np.sign(charge).astype(np.int8))


@kernel
def _magnitude_in(values: np.ndarray, choices: np.ndarray) -> np.ndarray:
    found = np.zeros(len(values), np.bool_)
    for choice in choices:
        for i in range(len(values)):
            found[i] |= (values[i] == choice) | (values[i] == -choice)
    return found


def magnitude_in(leaf: Ragged, choices: Sequence[int]) -> np.ndarray:
    return _magnitude_in(leaf.values, np.array(choices, np.int32))


def constituents(
    events: Events, level: Level, settings: Settings, variation: Variation, wanted: np.ndarray, dropped: Counter[str]
) -> Particles:
    """The constituents of each event in `wanted`."""

    def convert(name: str, keep: np.ndarray | None = None, **threshold: float) -> Particles:
        keep = unflagged(events[name], []) if keep is None else keep
        return four_vectors(events[name], keep, wanted, dropped, scale=variation.energy_scale, **threshold)

    record, truth, reco = events["particles"], settings.truth, settings.reco
    if level == "truth":
        visible = (record["Status"].values == 1) & ~magnitude_in(record["PID"], truth.invisible_pids)
        particles = convert("particles", visible & unflagged(record, ["IsPU"]), min_pt=truth.min_pt)
    elif reco.constituents == "towers":
        particles = convert("towers", min_energy=reco.tower_min_energy)
    else:
        particles = joined(
            convert("tracks", unflagged(events["tracks"], reco.pileup_flags), min_pt=reco.track_min_pt),
            convert("photons", min_energy=reco.photon_min_energy),
            convert("neutral_hadrons", min_energy=reco.neutral_hadron_min_energy),
        )
    if variation.track_loss:
        ids = identity.event_ids(record, np.arange(len(wanted)))
        lost = identity.uniforms(ids, particles.offsets, particles.p4) < variation.track_loss
        particles = particles.where(~lost | (particles.charge == 0))
    return particles
