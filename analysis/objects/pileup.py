import numpy as np


def subtracted(particles, pileup_tracks):
    return particles


def from_other_vertices(offsets, z, pt, charged):
    return np.zeros(len(z), bool)
