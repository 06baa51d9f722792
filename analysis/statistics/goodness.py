"""Whether a model describes its data: as a whole, and in each region, where a fault cannot hide among many bins."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
from scipy.special import chdtrc

from colourtag.analysis.statistics.likelihood import Data, Likelihood, Point
from colourtag.analysis.statistics.model import Model
from colourtag.analysis.statistics.prediction import PULL_LIMIT
from colourtag.analysis.statistics.toys import draw

TOYS = 100
LEAST_P_VALUE = 1e-3


class Goodness(TypedDict):
    """`chi2` compares the fit with the saturated model. Each region's p-value allows for the number of tests."""

    chi2: float
    degrees_of_freedom: int
    p_value: float
    regions: dict[str, float]
    describes_data: bool


def goodness_of_fit(
    model: Model, likelihood: Likelihood, data: Data, fixed: Mapping[int, float] | None = None
) -> Goodness:
    """Test a fit. Toys give the distribution of each statistic, which is not a χ² where bins have few events.

    Args:
        model: its categories say which bins are in which region.
        likelihood: of the model.
        data: the observed data.
        fixed: the parameters that the fit holds fixed, as in `Likelihood.fit`.
    """
    regions = list(dict.fromkeys(category.region.name for category in model.values()))
    is_in_region = np.zeros((len(regions), len(data.counts)))
    for name, bins in likelihood.prediction.bins.items():
        is_in_region[regions.index(model[name].region.name), bins] = 1

    def statistics(tested: Data, fitted: Point) -> np.ndarray:
        """The cost of the whole fit; that of each region's bins; and the χ² of each region's total."""
        predicted = fitted.expected + (tested.mc_centres - fitted.mc_factors) * fitted.simulated
        excess = is_in_region @ (tested.counts - predicted)
        # The added event keeps a count of one or two from being far out where a small fraction of one is expected.
        variance = is_in_region @ likelihood.bin_variances(fitted) + 1 + excess.clip(0)
        return np.concatenate([[fitted.cost], is_in_region @ fitted.bin_costs, excess**2 / variance])

    best = likelihood.fit(data, fixed)
    truth = likelihood.asimov(best.strength, best)
    random = np.random.default_rng(0)
    toys = (draw(likelihood, truth, random) for _ in range(TOYS))
    of_toys = np.array([statistics(toy, likelihood.fit(toy, fixed, best.values)) for toy in toys])
    p_value, *by_region = _p_values(statistics(data, best), of_toys)

    tests = len(by_region)
    region_p_values = (tests * np.reshape(by_region, (2, -1)).min(axis=0)).clip(max=1)
    is_at_limit = np.any(np.abs(best.values[~likelihood.parameters.is_free]) > 0.99 * PULL_LIMIT)
    return Goodness(
        chi2=best.cost,
        degrees_of_freedom=len(data.counts) - int(likelihood.parameters.is_free.sum()) + len(fixed or ()),
        p_value=float(p_value),
        regions={name: float(value) for name, value in zip(regions, region_p_values, strict=True)},
        describes_data=bool(min(p_value, region_p_values.min()) > LEAST_P_VALUE and not is_at_limit),
    )


def _p_values(observed: np.ndarray, of_toys: np.ndarray) -> np.ndarray:
    """From the scaled χ² distribution that has the toys' mean and variance, which reaches further than they do."""
    mean = of_toys.mean(axis=0).clip(0.01)
    scale = (of_toys.var(axis=0) / (2 * mean)).clip(1)  # a few toys must not make the tail narrower than a χ²'s
    return chdtrc(mean / scale, observed.clip(0) / scale)
