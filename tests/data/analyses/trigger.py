"""A helper module, which the analysis beside it imports."""

import numpy as np

PLATEAU = 0.95


def efficiency(events, shift=0.0):
    return PLATEAU / (1 + np.exp(-(events.jets[:, 0].pt - 400 + shift) / 50))
