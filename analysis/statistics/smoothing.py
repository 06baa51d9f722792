"""A process's spectrum without the noise of its simulated events.

In an Asimov fit, noise in a template looks like shape information and raises the significance. So each category keeps
its yield, and takes its shape from a smooth curve through the events of all the regions that are compatible with it.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from colourtag.analysis.statistics.categories import Layout
from colourtag.analysis.statistics.density import Density, smooth_density
from colourtag.analysis.statistics.pooling import pools

WEIGHT_KERNEL_WIDTH = 0.15  # as a share of the bins; the mean weight of events changes slowly


class _Pool(NamedTuple):
    bins: np.ndarray  # a row for each category: its places in a spectrum
    density: Density


class Smoother:
    """Smooths a process's spectrum, and its variations and variances to match.

    Args:
        layout: of the spectra.
        sums: the spectrum of the simulated events' weights.
        variances: that of their squared weights.
        is_on: if false, every spectrum is left as it is.

    Attributes:
        nominal: the smooth spectrum.
        variance: the smooth spectrum of squared weights. Each category keeps its total, so that the MC statistical
            uncertainty of a range of bins stays what it was.
    """

    def __init__(self, layout: Layout, sums: np.ndarray, variances: np.ndarray, is_on: bool = True) -> None:
        self._sums = sums
        self._variances = variances
        self._pools = _smooth_pools(layout, sums, variances) if is_on else []
        self.nominal = self.varied(sums)
        self.variance = variances.copy()
        for bins, density in self._pools:
            variance_shape = density.shape * _mean_weight(sums[bins].sum(axis=0), variances[bins].sum(axis=0))
            self.variance[bins] = np.outer(variances[bins].sum(axis=1), variance_shape / variance_shape.sum())

    def varied(self, sums: np.ndarray) -> np.ndarray:
        """The smooth spectrum that follows from slightly different events, such as those of a variation.

        Only the difference from the nominal events is smoothed. The noise that both share then cancels.

        Args:
            sums: a spectrum of weights, or an array with one in each row.
        """
        smooth = sums.copy()
        for bins, density in self._pools:
            pooled = sums[..., bins]
            change = pooled.sum(axis=-2) - self._sums[bins].sum(axis=0)
            shape = density.shape * (1 + change @ density.response.T).clip(0)
            shape /= shape.sum(axis=-1, keepdims=True)
            smooth[..., bins] = pooled.sum(axis=-1, keepdims=True) * shape[..., np.newaxis, :]
        return smooth

    def fluctuations(self, random: np.random.Generator, replicas: int) -> np.ndarray:
        """A parametric bootstrap: a row for each replica, with how `nominal` might differ with other events."""
        is_filled = self._variances > 0
        changes = np.zeros((replicas, len(self._sums)))
        changes[:, is_filled] = np.sqrt(self._variances[is_filled]) * random.normal(size=(replicas, is_filled.sum()))
        for bins, density in self._pools:
            of_yields = changes[:, bins].sum(axis=-1, keepdims=True) * density.shape
            relative = random.normal(size=(replicas, 1, len(density.shape))) @ density.uncertainty.T
            changes[:, bins] = of_yields + relative * self.nominal[bins]
        return changes


def _smooth_pools(layout: Layout, sums: np.ndarray, variances: np.ndarray) -> list[_Pool]:
    smooth_pools = []
    for slots in layout.alike():
        filled = [slot for slot in slots if sums[slot.fine_bins].sum() > 0]
        bins = np.array([np.r_[slot.fine_bins] for slot in filled], int)
        for members in pools(sums[bins], variances[bins]):
            pooled = bins[members]
            density = smooth_density(sums[pooled].sum(axis=0), variances[pooled].sum(axis=0), slots[0].fine_edges)
            smooth_pools.append(_Pool(pooled, density))
    return smooth_pools


def _mean_weight(sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Σw² / Σw near each bin. Far from any event it is that of the whole histogram."""
    width = WEIGHT_KERNEL_WIDTH * len(sums)
    sizes = np.abs(sums)
    nearby_variance = gaussian_filter1d(variances, width) + 1e-3 * variances.mean()
    nearby_size = gaussian_filter1d(sizes, width) + 1e-3 * sizes.mean()
    return nearby_variance / nearby_size
