"""Whether a fit has enough simulated events behind it, and if not, which samples need more."""

from collections.abc import Mapping

import numpy as np

from colourtag.analysis.statistics.templates import Category

LARGEST_COST = 0.5  # the share of the significance that the simulation's statistics may take
AIMED_VARIANCE = 0.2  # of the data's own, which costs about a tenth of the significance


def growth_needed(categories: Mapping[str, Category]) -> dict[str, float]:
    """By what factor each sample must grow to be ample in the bins that hold the signal. The largest comes first."""
    background = np.concatenate([category.expected(0) for category in categories.values()])
    total = np.concatenate([category.expected(1) for category in categories.values()])
    samples = next(iter(categories.values())).variances
    variances = {name: np.concatenate([c.variances[name] for c in categories.values()]) for name in samples}
    could_be = np.maximum(total, np.sqrt(sum(variances.values())))  # an empty bin may hide that much
    sensitivity = (total - background) ** 2 / could_be
    factors = {
        name: float(np.average(variance / could_be, weights=sensitivity) / AIMED_VARIANCE)
        for name, variance in variances.items()
    }
    return dict(sorted(factors.items(), key=lambda item: -item[1]))
