"""Fits of a pyhf model, and the asymptotic formulae of arXiv:1007.1727.

pyhf's own optimisers evaluate the likelihood once for each parameter to get a gradient. One batched evaluation is
some twenty times faster, which is what lets a dozen taggers be compared in seconds. Tests hold the results to pyhf's.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyhf
from iminuit import Minuit
from scipy.optimize import brentq
from scipy.stats import norm

from colourtag.common.errors import ColourtagError

STEP = 1e-5
CONFIDENCE = 0.95
IMPOSSIBLE = 1e12  # the cost where a bin's expectation is negative


class Fitted(NamedTuple):
    values: np.ndarray
    errors: np.ndarray
    cost: float  # -2 ln L


class Impact(NamedTuple):
    name: str
    pull: float
    constraint: float
    up: float
    down: float


class Likelihood:
    """`data` is always pyhf's: the bins' counts, then the auxiliary measurements."""

    def __init__(self, workspace: Mapping[str, Any]) -> None:
        whole = pyhf.Workspace(workspace, validate=False)
        self.model = whole.model(validate=False)
        self.config, self.poi = self.model.config, self.model.config.poi_index
        self.observed = np.array(whole.data(self.model), float)
        self._batched = whole.model(batch_size=2 * self.config.npars, validate=False)

    def asimov(self, signal_strength: float, nuisances: np.ndarray | None = None) -> np.ndarray:
        values = np.array(self.config.suggested_init() if nuisances is None else nuisances, float)
        values[self.poi] = signal_strength
        return self.model.expected_data(values)

    def fit(self, data: np.ndarray, fixed: Mapping[int, float] | None = None, errors: bool = False) -> Fitted:
        steps = STEP * np.concatenate([np.eye(self.config.npars), -np.eye(self.config.npars)])
        batch = np.tile(data, (len(steps), 1))

        def costs(model: pyhf.Model, values: np.ndarray, data: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore", divide="ignore"):
                return np.nan_to_num(-2 * model.logpdf(values, data), nan=IMPOSSIBLE, posinf=IMPOSSIBLE)

        def gradient(values: np.ndarray) -> np.ndarray:
            above, below = costs(self._batched, values + steps, batch).reshape(2, -1)
            return (above - below) / (2 * STEP)

        minuit = Minuit(
            lambda values: costs(self.model, values, data)[0], np.array(self.config.suggested_init()), grad=gradient
        )
        minuit.limits, minuit.fixed = self.config.suggested_bounds(), self.config.suggested_fixed()
        minuit.errors, minuit.strategy, minuit.tol = 0.1, 0, 0.001
        for index, value in (fixed or {}).items():
            minuit.fixto(index, value)
        if not all(minuit.fixed) and not minuit.migrad().valid:
            raise ColourtagError("the fit did not converge")
        if errors:
            minuit.hesse()
        values = np.array(minuit.values)
        return Fitted(values, np.array(minuit.errors), float(costs(self.model, values, data)[0]))

    def signed_root(self, data: np.ndarray, free: Fitted, signal_strength: float) -> float:
        """√(-2 ln λ), negative if the best fit lies above the tested strength."""
        gain = self.fit(data, {self.poi: signal_strength}).cost - free.cost
        return float(np.sign(signal_strength - free.values[self.poi]) * np.sqrt(max(gain, 0)))

    def significance(self, data: np.ndarray) -> float:
        return max(0.0, -self.signed_root(data, self.fit(data), 0))

    def interval(self, data: np.ndarray, best: Fitted) -> list[float]:
        """Where the profile likelihood has fallen by one standard deviation, or else the signal strength's bounds."""
        centre, error, ends = best.values[self.poi], best.errors[self.poi], []
        for sign, bound in zip((-1, 1), self.config.suggested_bounds()[self.poi], strict=True):

            def excess(mu: float, sign: int = sign) -> float:
                return sign * self.signed_root(data, best, mu) - 1

            far = centre + sign * min(3 * error, sign * (bound - centre))
            ends.append(float(brentq(excess, centre, far, xtol=error / 200) if excess(far) > 0 else bound))
        return ends

    def _solve(self, excess: Callable[[float], float], guess: float) -> float:
        """The signal strength at which `excess`, negative for a small one, reaches zero."""
        low, high, bound = guess / 100, guess, self.config.suggested_bounds()[self.poi][1]
        while excess(high := min(high, bound)) < 0:
            if high == bound:
                raise ColourtagError("the data set no limit on the signal strength")
            low, high = high, 2 * high
        return float(brentq(excess, low, high, rtol=1e-3))

    def expected_limits(self) -> list[float]:
        """The CLs upper limit if there is no signal: at -2, -1, 0, +1 and +2 standard deviations."""
        data = self.asimov(0)
        free = self.fit(data, errors=True)
        roots = [norm.isf((1 - CONFIDENCE) * norm.cdf(n)) + n for n in range(-2, 3)]
        return [
            self._solve(lambda mu, root=root: self.signed_root(data, free, mu) - root, root * free.errors[self.poi])  # type: ignore[misc]
            for root in roots
        ]

    def observed_limit(self, data: np.ndarray) -> float:
        free = self.fit(data, errors=True)
        asimov = self.asimov(0, self.fit(data, {self.poi: 0}).values)
        free_asimov = self.fit(asimov)

        def excess(mu: float) -> float:
            root, expected = max(self.signed_root(data, free, mu), 0), self.signed_root(asimov, free_asimov, mu)
            return float(np.log(1 - CONFIDENCE) - norm.logsf(root) + norm.logcdf(expected - root))

        return self._solve(excess, max(free.values[self.poi], 0) + 2 * free.errors[self.poi])

    def ranking(self, data: np.ndarray, best: Fitted) -> list[Impact]:
        """How far the signal strength moves with a nuisance fixed one fitted error above and below its best value."""
        impacts = []
        for name in self.config.par_order:
            index = self.config.par_slice(name).start
            if index != self.poi and not name.startswith("staterror"):
                pull, error = best.values[index], best.errors[index]
                moved = (self.fit(data, {index: pull + sign * error}).values[self.poi] for sign in (1, -1))
                impacts.append(
                    Impact(name, float(pull), float(error), *(float(mu - best.values[self.poi]) for mu in moved))
                )
        return sorted(impacts, key=lambda impact: -max(abs(impact.up), abs(impact.down)))

    def error_without(self, data: np.ndarray, best: Fitted, prefix: str) -> float:
        """The error on the signal strength with the nuisances whose names start with `prefix` fixed."""
        names = enumerate(self.config.par_names)
        fixed = {index: best.values[index] for index, name in names if index != self.poi and name.startswith(prefix)}
        return float(self.fit(data, fixed, errors=True).errors[self.poi])
