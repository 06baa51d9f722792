"""An event's identity, and random numbers that follow from it.

Model folders depend on `event_ids` to know which of their files never saw an event, so it must never change.
"""

import numpy as np

from colourtag.analysis.arrays import kernel


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _hash(offsets: np.ndarray, pt: np.ndarray, phi: np.ndarray, keep: np.ndarray, entries: np.ndarray) -> np.ndarray:
    ids = np.empty(len(entries), np.int64)
    for n, entry in enumerate(entries):
        total = np.uint64(0)  # a sum, so that the order of the rows does not matter
        for i in range(offsets[entry], offsets[entry + 1]):
            if keep[i]:
                total += _mix(np.uint64(pt[i]) << np.uint64(32) | np.uint64(phi[i]))
        ids[n] = _mix(total) >> np.uint64(1)
    return ids


def event_ids(
    offsets: np.ndarray, pt: np.ndarray, phi: np.ndarray, keep: np.ndarray, entries: np.ndarray
) -> np.ndarray:
    """For some entries, a 63-bit hash of the pT and φ of the particles in `keep`."""
    pt_bits, phi_bits = (values.astype(np.float32, copy=False).view(np.uint32) for values in (pt, phi))
    return _hash(offsets, pt_bits, phi_bits, keep, entries)


@kernel
def uniforms(ids: np.ndarray, offsets: np.ndarray, p4: np.ndarray) -> np.ndarray:
    """For each particle a number in [0, 1), seeded by its event and its momentum in MeV."""
    numbers = np.empty(len(p4))
    for event in range(len(ids)):
        for i in range(offsets[event], offsets[event + 1]):
            bits = np.uint64(ids[event])
            for axis in range(3):
                bits = _mix(bits + np.uint64(np.int64(p4[i, axis] * 1000)))
            numbers[i] = (bits >> np.uint64(11)) * 2.0**-53
    return numbers
