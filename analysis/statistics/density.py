"""A smooth shape from a histogram of weighted events, by penalised likelihood.

With η the logarithm of the density and x the fitted variable scaled to [0, 1], the shape maximises

    Σ (n ln ν − ν)  −  λ/2 ∫ s(x) (η″² + η′²) dx,        ν = bin width × exp(η).

This is Tikhonov regularisation of the curvature, or equally a Gaussian process for η. The stiffness s is low where
events are dense, as the width of an adaptive kernel is. λ is the value with the highest marginal likelihood, so a peak
or an edge stays if the events support it, and a sample that is large enough comes back as it is.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

STRENGTHS = np.logspace(1, -7, 17)  # λ, from a flat shape to no smoothing at all
PILOT_WIDTH = 0.045  # as a share of the bins: of the kernel that gives a first idea of where events are dense
PILOT_FLOOR = 0.1  # of the mean content; it keeps the stiffness finite where there are no events
LARGEST_STEP = 3.0  # of η in one iteration
MOST_ITERATIONS = 50
TOLERANCE = 1e-3  # of the log-likelihood


class Density(NamedTuple):
    """A smooth shape.

    Attributes:
        shape: the share of the events in each bin.
        response: the matrix that turns a small change of the histogram into the relative change of `shape`.
        uncertainty: the matrix that turns unit Gaussian numbers into a relative change of `shape` that the events
            allow. It covers both their noise and the detail that smoothing may have removed.
    """

    shape: np.ndarray
    response: np.ndarray
    uncertainty: np.ndarray


def smooth_density(sums: np.ndarray, variances: np.ndarray, edges: np.ndarray) -> Density:
    """Smooth a histogram.

    Args:
        sums: the sum of weights in each bin. Some may be negative, but not their total.
        variances: the sum of squared weights in each bin.
        edges: of the bins, which may be uneven.
    """
    # In units of its own mean weight, a bin is as precise as a count of unweighted events. So one heavy event does not
    # pass for a peak. A bin with few events takes its unit from the whole histogram.
    mean_weight = variances.sum() / sums.sum()
    units = (variances + mean_weight**2) / (np.abs(sums) + mean_weight)
    counts = sums / units
    widths = np.diff(edges) / (edges[-1] - edges[0])
    exposures = widths * mean_weight / units

    pilot = gaussian_filter1d(counts.clip(0), PILOT_WIDTH * len(counts))
    roughness = _roughness(widths, stiffness=1 / (pilot / pilot.mean() + PILOT_FLOOR))

    candidates = []
    log_density = np.full(len(counts), np.log(sums.sum() / mean_weight))
    for strength in STRENGTHS:
        penalty = strength * roughness
        log_density = _maximise(counts, exposures, penalty, start=log_density)
        expected = exposures * np.exp(log_density)
        information = penalty + np.diag(expected)
        # Laplace's approximation of the marginal likelihood, without the terms that are the same for every strength.
        best_value = counts @ log_density - expected.sum() - log_density @ penalty @ log_density / 2
        complexity = np.linalg.slogdet(information)[1] - (len(counts) - 1) * np.log(strength)
        candidates.append((best_value - complexity / 2, expected, information))
    _, expected, information = max(candidates, key=lambda candidate: candidate[0])

    shape = expected * units / (expected @ units)
    root = np.linalg.inv(np.linalg.cholesky(information)).T  # root @ root.T is the covariance of η
    uncertainty = root - shape @ root  # a shape does not change with the total
    return Density(shape, uncertainty @ root.T / units, uncertainty)


def _roughness(widths: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """The matrix R for which ηᵀ R η is ∫ s (η″² + η′²) dx."""
    gaps = (widths[1:] + widths[:-1]) / 2
    slope = np.diff(np.eye(len(widths)), axis=0) / gaps[:, np.newaxis]
    slope_weights = gaps * (stiffness[1:] + stiffness[:-1]) / 2
    spans = (gaps[1:] + gaps[:-1]) / 2
    curvature = np.diff(slope, axis=0) / spans[:, np.newaxis]
    curvature_weights = spans * stiffness[1:-1]
    return (curvature.T * curvature_weights) @ curvature + (slope.T * slope_weights) @ slope


def _maximise(counts: np.ndarray, exposures: np.ndarray, penalty: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The best η, by Newton's method."""
    log_density = start
    for _ in range(MOST_ITERATIONS):
        expected = exposures * np.exp(log_density)
        gradient = counts - expected - penalty @ log_density
        step = np.linalg.solve(penalty + np.diag(expected), gradient)
        log_density = log_density + step / max(step.max() / LARGEST_STEP, 1)
        if gradient @ step < TOLERANCE:
            break
    return log_density
