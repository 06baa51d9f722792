"""Significances, intervals and limits, by the asymptotic formulae of arXiv:1007.1727."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, log_ndtr, ndtr, ndtri

from colourtag.analysis.statistics.likelihood import Data, Fitted, Likelihood
from colourtag.common.errors import ColourtagError

CONFIDENCE = 0.95
STRENGTH = 0  # its place among the parameters


class Impact(NamedTuple):
    name: str
    pull: float
    constraint: float
    up: float
    down: float


class Goodness(NamedTuple):
    """Against the saturated model."""

    chi2: float
    degrees_of_freedom: int
    p_value: float


def signed_root(model: Likelihood, data: Data, best: Fitted, strength: float) -> float:
    """√(-2 ln λ), negative if the best fit lies above the tested strength."""
    loss = model.fit(data, {STRENGTH: strength}, best.values).cost - best.cost
    return float(np.sign(strength - best.values[STRENGTH]) * np.sqrt(max(loss, 0)))


def significance(model: Likelihood, data: Data) -> float:
    return max(0.0, -signed_root(model, data, model.fit(data), 0))


def expected_significance(model: Likelihood) -> float:
    return significance(model, model.asimov(1))


def goodness(model: Likelihood, data: Data, best: Fitted) -> Goodness:
    freedom = len(data.counts) - int(model.is_free.sum())
    return Goodness(best.cost, freedom, float(chdtrc(max(freedom, 1), best.cost)))


def interval(model: Likelihood, data: Data, best: Fitted) -> list[float]:
    """Where the profile likelihood has fallen by one standard deviation, or else the signal strength's bounds."""
    centre, error, ends = best.values[STRENGTH], best.errors[STRENGTH], []
    for sign, bound in ((-1, model.lowest_strength), (1, model.bounds[STRENGTH, 1])):

        def excess(strength: float, sign: int = sign) -> float:
            return sign * signed_root(model, data, best, strength) - 1

        brackets = (centre + sign * min(reach * error, sign * (bound - centre)) for reach in (2, 8, np.inf))
        far = next((end for end in brackets if excess(end) > 0), None)
        ends.append(float(bound if far is None else brentq(excess, centre, far, xtol=error / 500)))
    return ends


def _limit(model: Likelihood, excess: Callable[[float], float], guess: float) -> float:
    """The signal strength at which `excess`, negative for a small one, reaches zero."""
    low, high, bound = guess / 100, guess, model.bounds[STRENGTH, 1]
    while excess(high := min(high, bound)) < 0:
        if high == bound:
            raise ColourtagError("the data set no limit on the signal strength")
        low, high = high, 2 * high
    return float(brentq(excess, low, high, rtol=1e-3))


def expected_limits(model: Likelihood) -> list[float]:
    """The CLs upper limit if there is no signal: at -2, -1, 0, +1 and +2 standard deviations."""
    data = model.asimov(0)
    best = model.fit(data)

    def limit(deviations: int) -> float:
        root = deviations - ndtri((1 - CONFIDENCE) * ndtr(deviations))
        return _limit(model, lambda mu: signed_root(model, data, best, mu) - root, root * best.errors[STRENGTH])

    return [limit(deviations) for deviations in range(-2, 3)]


def observed_limit(model: Likelihood, data: Data) -> float:
    """By CLs with q̃, which counts a best fit below zero as zero."""
    free, without_signal = model.fit(data), model.fit(data, {STRENGTH: 0})
    best = free if free.values[STRENGTH] > 0 else without_signal
    asimov = model.asimov(0, (without_signal, data))
    best_of_asimov = model.fit(asimov, {STRENGTH: 0}, without_signal.values)

    def excess(strength: float) -> float:
        root = max(signed_root(model, data, best, strength), 0)
        median = signed_root(model, asimov, best_of_asimov, strength)
        from_median = root - median if root <= median else (root**2 - median**2) / (2 * max(median, 1e-6))
        return float(np.log(1 - CONFIDENCE) - log_ndtr(-from_median - median) + log_ndtr(-from_median))

    return _limit(model, excess, best.values[STRENGTH] + 2 * free.errors[STRENGTH])


def ranking(model: Likelihood, data: Data, best: Fitted) -> list[Impact]:
    """How far the signal strength moves with a nuisance fixed one fitted error above and below its best value."""
    impacts = []
    for index, name in list(enumerate(model.names))[1:]:
        value, error = best.values[index], best.errors[index]
        shifted = np.clip([value + error, value - error], *model.bounds[index])
        up, down = (
            model.fit(data, {index: to}, best.values).values[STRENGTH] - best.values[STRENGTH] for to in shifted
        )
        impacts.append(Impact(name, float(value), float(error), float(up), float(down)))
    return sorted(impacts, key=lambda impact: -max(abs(impact.up), abs(impact.down)))


def error_parts(model: Likelihood, data: Data, best: Fitted) -> tuple[float, float]:
    """The error on the signal strength from the data's statistics alone, and without the simulation's."""
    ample = model.with_ample_simulation()
    constrained = {int(index): best.values[index] for index in np.flatnonzero(~model.is_free)}
    from_data, without = (ample.fit(data, fixed, best.values).errors[STRENGTH] for fixed in (constrained, None))
    return float(from_data), float(without)
