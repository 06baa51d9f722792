"""Making a score independent of the jet's masses, in the background."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from colourtag.analysis.statistics.metrics import quantiles

MASSES = ("jet_mass", "mbb", "jet_softdrop_mass")
KNOTS = np.array([0.005, 0.03, 0.08, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.92, 0.97, 0.995])
QUANTILES = (np.arange(50) + 0.5) / 50
SOFTNESS = 0.1  # of each quantile's step, in units of the logit
RIDGE, NEWTON_STEPS = 1e-5, 30


def _ramps(masses: Any, knots: np.ndarray) -> Any:
    """A basis of the sums of piecewise linear functions of each mass, constant beyond the outer knots."""
    starts, widths = knots[:, :-1], np.maximum(np.diff(knots), 1e-3)
    ramps = tf.reshape(tf.clip_by_value((masses[:, :, None] - starts) / widths, 0, 1), [-1, starts.size])
    return tf.concat([tf.ones_like(ramps[:, :1]), ramps], axis=1)


def quantile_map(logits: np.ndarray, masses: np.ndarray, weights: np.ndarray) -> Callable[[Any, Any], Any]:
    """From the background's logits and masses, a function (logit, masses) → the share of background below.

    Each quantile of the logit is fitted as a sum of one function for each mass. At the fit's minimum the same share
    passes at every value of each mass, while what the masses say jointly (radiation outside the subjets) is kept.
    """
    knots = np.array([quantiles(mass, weights, KNOTS) for mass in masses.T], np.float32)
    basis = _ramps(tf.constant(masses, tf.float32), knots).numpy().astype(np.float64)
    weighted = basis * (weights / weights.sum())[:, None]
    ridge = RIDGE * np.diag(np.arange(basis.shape[1]) > 0)
    fitted, start = [], np.linalg.solve(weighted.T @ basis + ridge, weighted.T @ logits)
    residuals = logits - basis @ start
    for share in QUANTILES:
        coefficients = start + np.eye(len(start))[0] * quantiles(residuals, weights, [share])
        for _ in range(NEWTON_STEPS):  # on the pinball loss, smoothed as the score's steps are
            above = (1 + np.tanh((logits - basis @ coefficients) / (2 * SOFTNESS))) / 2
            gradient = weighted.T @ (1 - above - share) + ridge @ coefficients
            curvature = (weighted.T * (above * (1 - above) / SOFTNESS + 1e-3)) @ basis + ridge
            step = np.linalg.solve(curvature, gradient)
            size = np.abs(basis @ step).max()
            coefficients -= step / max(1.0, 2 * size)
            if size < 0.01:
                break
        fitted.append(coefficients)
    thresholds = np.array(fitted, np.float32).T

    def flattened(logit: Any, masses: Any) -> Any:
        steps = tf.sigmoid((logit - _ramps(masses, knots) @ thresholds) / SOFTNESS)
        # A product, because the last bit of onnxruntime's mean depends on a jet's place in the batch.
        return steps @ np.full((len(QUANTILES), 1), 1 / len(QUANTILES), np.float32)

    return flattened
