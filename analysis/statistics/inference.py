"""Significances, intervals and limits, by the asymptotic formulae of arXiv:1007.1727.

The error of each is its MC error: how much it would differ with other simulated events of the same number.
"""

import functools
from collections.abc import Callable
from typing import TypedDict

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri

from colourtag.analysis.statistics.likelihood import STRENGTH, Data, Likelihood, Point
from colourtag.analysis.statistics.metrics import Estimate
from colourtag.common.errors import ColourtagError

CONFIDENCE = 0.95
BAND = (-2, -1, 0, 1, 2)  # the standard deviations at which expected limits are given
SMALLEST_ROOT = 1e-3  # below it the fits' tolerance decides


class Impact(TypedDict):
    """A nuisance's fitted value and error, and how far the signal strength moves with it one error up or down."""

    name: str
    pull: float
    constraint: float
    up: float
    down: float


def fit_at(likelihood: Likelihood, data: Data, strength: float, near: Point) -> Point:
    """The fit with the signal strength held fixed, started from another fit."""
    return likelihood.fit(data, {STRENGTH: strength}, near.values)


def root(worse: Point, best: Point) -> float:
    """√(-2 ln λ) between two fits."""
    return float(np.sqrt(max(worse.cost - best.cost, 0)))


def signed_root(likelihood: Likelihood, data: Data, best: Point, strength: float) -> float:
    """√(-2 ln λ) of a signal strength, negative if the best fit lies above it."""
    return float(np.sign(strength - best.strength)) * root(fit_at(likelihood, data, strength, best), best)


def _root_with_error(likelihood: Likelihood, data: Data, worse: Point, best: Point, is_asimov: bool) -> Estimate:
    value = root(worse, best)
    changes = likelihood.cost_fluctuations(worse, data, is_asimov) - likelihood.cost_fluctuations(best, data, is_asimov)
    return Estimate(value, float(np.sqrt(np.mean(changes**2))) / (2 * max(value, SMALLEST_ROOT)))


def observed_significance(likelihood: Likelihood, data: Data) -> Estimate:
    """The significance of an excess. It is zero for a deficit."""
    best = likelihood.without_negative_signal().fit(data)
    estimate = _root_with_error(likelihood, data, fit_at(likelihood, data, 0, best), best, is_asimov=False)
    return estimate if best.strength > 0 else Estimate(0.0, 0.0)


def expected_significance(likelihood: Likelihood, strength: float = 1.0) -> Estimate:
    """The median significance if the signal has this strength."""
    data = likelihood.asimov(strength)
    truth = likelihood.at(data.centres, data)
    return _root_with_error(likelihood, data, fit_at(likelihood, data, 0, truth), truth, is_asimov=True)


def interval(likelihood: Likelihood, data: Data, best: Point) -> list[float]:
    """Where the profile likelihood has fallen by one standard deviation, or else the signal strength's bounds."""
    error = likelihood.strength_error(best)

    def end(bound: float) -> float:
        def excess(strength: float) -> float:
            return abs(signed_root(likelihood, data, best, strength)) - 1

        for errors in (2, 8, np.inf):
            far = float(np.clip(bound, best.strength - errors * error, best.strength + errors * error))
            if excess(far) > 0:
                return float(brentq(excess, best.strength, far, xtol=abs(far - best.strength) / 1000))
        return float(bound)

    return [end(likelihood.parameters.lowest[STRENGTH]), end(likelihood.parameters.highest[STRENGTH])]


def _limit(likelihood: Likelihood, excess: Callable[[float], float], guess: float) -> float:
    """The signal strength at which `excess`, which is negative for a small one, reaches zero."""
    excess = functools.cache(excess)
    bound = float(likelihood.parameters.highest[STRENGTH])
    high = min(guess, bound)
    while excess(high) < 0:
        if high == bound:
            raise ColourtagError("the data set no limit on the signal strength")
        high = min(2 * high, bound)
    low = high / 2
    while excess(low) > 0:
        high, low = low, low / 2
    return float(brentq(excess, low, high, xtol=low / 1000))


def _limit_with_error(likelihood: Likelihood, data: Data, best: Point, limit: float, is_asimov: bool) -> Estimate:
    """The limit moves by as much as makes up for a change in the test statistic."""
    at_limit = fit_at(likelihood, data, limit, best)
    statistic = _root_with_error(likelihood, data, at_limit, best, is_asimov)
    step = 0.1 * limit
    slope = (root(fit_at(likelihood, data, limit + step, at_limit), best) - statistic.value) / step
    return Estimate(limit, statistic.error / max(slope, SMALLEST_ROOT / limit))


def expected_limits(likelihood: Likelihood) -> list[Estimate]:
    """The CLs upper limit if there is no signal, at each of the standard deviations in BAND."""
    data = likelihood.asimov(0)
    truth = likelihood.at(data.centres, data)
    error = likelihood.strength_error(truth)

    def limit(deviations: int) -> Estimate:
        target = deviations - ndtri((1 - CONFIDENCE) * ndtr(deviations))
        value = _limit(likelihood, lambda mu: signed_root(likelihood, data, truth, mu) - target, target * error)
        return _limit_with_error(likelihood, data, truth, value, is_asimov=True)

    return [limit(deviations) for deviations in BAND]


def log_cls(observed_root: float, median_root: float) -> float:
    """ln CLs, from √q̃ of the data and of Asimov data without signal."""
    if observed_root <= median_root:
        from_median = observed_root - median_root
    else:
        from_median = (observed_root**2 - median_root**2) / (2 * max(median_root, 1e-6))
    return float(log_ndtr(-from_median - median_root) - log_ndtr(-from_median))


def observed_limit(likelihood: Likelihood, data: Data) -> Estimate:
    """The CLs upper limit with q̃, which counts a best fit below zero as zero."""
    best = likelihood.without_negative_signal().fit(data)
    without_signal = fit_at(likelihood, data, 0, best)
    asimov = likelihood.asimov(0, without_signal)
    truth = likelihood.at(asimov.centres, asimov)

    def excess(strength: float) -> float:
        observed_root = max(signed_root(likelihood, data, best, strength), 0)
        median_root = signed_root(likelihood, asimov, truth, strength)
        return float(np.log(1 - CONFIDENCE)) - log_cls(observed_root, median_root)

    limit = _limit(likelihood, excess, best.strength + 2 * likelihood.strength_error(truth))
    return _limit_with_error(likelihood, data, best, limit, is_asimov=False)


def ranking(likelihood: Likelihood, data: Data, best: Point) -> list[Impact]:
    """The nuisances, by their effect on the signal strength. Free bins are left out, since they only follow data."""
    parameters = likelihood.parameters
    covariance = likelihood.covariance(best)
    impacts = []
    for number, name in enumerate(parameters.names):
        if number == STRENGTH or name.endswith("]"):
            continue
        value = float(best.values[number])
        error = float(np.sqrt(covariance[number, number]))
        changes = []
        for shifted in np.clip([value + error, value - error], parameters.lowest[number], parameters.highest[number]):
            start = best.values + covariance[number] * (shifted - value) / error**2
            changes.append(likelihood.fit(data, {number: shifted}, start).strength - best.strength)
        impacts.append(Impact(name=name, pull=value, constraint=error, up=changes[0], down=changes[1]))
    return sorted(impacts, key=lambda impact: -max(abs(impact["up"]), abs(impact["down"])))
