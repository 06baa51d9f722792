"""The likelihood of a model, and its maximum.

It is HistFactory's, and tests hold it to pyhf's. But pyhf has no derivatives under numpy, and fits a parameter for the
MC statistical uncertainty of each bin (Barlow–Beeston). Here those parameters are solved for exactly, which is what
lets a fit run toys and compare a dozen taggers in seconds. docs/speed.md has the measurement.
"""

import copy
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from colourtag.analysis.statistics.model import Counts, Model, asimov_counts, highest_strength
from colourtag.analysis.statistics.prediction import Prediction, Yields
from colourtag.common.errors import ColourtagError

STRENGTH = 0  # the place of the signal strength among the parameters
LEAST_EXPECTED = 1e-9
LARGEST_DEFICIT = 0.9  # the share of a bin's background that a negative signal may cancel
TOLERANCE = 1e-7  # the fall in the cost that the next step promises, below which a fit has converged
KINK_TOLERANCE = 1.0  # the same, for a fit that no step improves. There is a kink where a bin's expectation reaches 0
MOST_STEPS = 500
SUFFICIENT_FALL = 0.3  # the share of its promise that a step must keep
ROUNDING = 1e-12
LARGEST_FALL = 0.3  # one step may lower a bin to this share of its events, or of what it expected before
SHORTEST_STEP = 1e-6


class Data(NamedTuple):
    counts: np.ndarray
    centres: np.ndarray  # of the parameters' constraints
    mc_centres: np.ndarray  # of those on each bin's MC factor


class Point(NamedTuple):
    """The model at some values of its parameters, with each bin's MC factor at its best value."""

    values: np.ndarray
    yields: Yields
    simulated: np.ndarray  # each bin's simulated background, which its MC factor multiplies
    mc_factors: np.ndarray
    expected: np.ndarray
    bin_costs: np.ndarray
    cost: float  # -2 ln L, from that of a model which meets the data exactly

    @property
    def strength(self) -> float:
        return float(self.values[STRENGTH])


class Likelihood:
    """The likelihood of a model. Its arrays run over the bins of all categories.

    Args:
        model: the categories.
        counts: the observed events. By default those expected with a signal strength of 1.

    Attributes:
        prediction: evaluates the model.
        parameters: their names, nominal values and bounds. The signal strength may go below zero.
        observed: the counts, as data.
        mc_variance: the relative MC statistical variance of each bin's simulated background.
    """

    def __init__(self, model: Model, counts: Counts | None = None) -> None:
        counts = asimov_counts(model, 1) if counts is None else counts
        self.prediction = Prediction(model)
        self.parameters = self.prediction.parameters
        self._luminosity_factor = 1.0

        templates = self.prediction.templates
        sizes = [len(template.nominal) for template in templates]
        nominal = np.concatenate([template.nominal for template in templates])
        variance = np.concatenate([0 * item.nominal if item.variance is None else item.variance for item in templates])
        self._is_simulated = np.repeat([template.variance is not None for template in templates], sizes)
        self._fluctuations = np.concatenate([template.fluctuations for template in templates], axis=1)
        simulated = self.prediction.by_bin(nominal * self._is_simulated)
        self.mc_variance = np.zeros(len(simulated))
        np.divide(self.prediction.by_bin(variance), simulated**2, out=self.mc_variance, where=simulated**2 > 0)

        signal = np.concatenate([category.signal for category in model.values()])
        background = np.concatenate([category.background for category in model.values()])
        highest = highest_strength(model, counts)
        largest_ratio = np.max(signal / background.clip(LEAST_EXPECTED))
        self.parameters.lowest[STRENGTH] = -LARGEST_DEFICIT / max(largest_ratio, 1 / highest)
        self.parameters.highest[STRENGTH] = highest
        self.observed = self.as_data(counts)

    def as_data(self, counts: Counts) -> Data:
        """Counts by category, with every constraint centred on its nominal value."""
        joined = np.concatenate([counts[name] for name in self.prediction.bins])
        return Data(joined, self.parameters.start, np.ones(len(joined)))

    def without_mc_uncertainty(self) -> Self:
        """The same likelihood without the MC statistical uncertainty."""
        other = copy.copy(self)
        other.mc_variance = np.zeros_like(self.mc_variance)
        return other

    def without_negative_signal(self) -> Self:
        """The same likelihood with the signal strength bounded at zero, as the test statistics q₀ and q̃ have it."""
        other = copy.copy(self)
        other.parameters = self.parameters._replace(lowest=self.parameters.lowest.copy())
        other.parameters.lowest[STRENGTH] = 0
        return other

    def at_luminosity(self, factor: float) -> Self:
        """The likelihood with this many times the luminosity, and the same simulated events."""
        other = copy.copy(self)
        other._luminosity_factor = self._luminosity_factor * factor
        return other

    def cell_weights(self, mc_factors: np.ndarray) -> np.ndarray:
        """What each cell of the prediction counts for, given each bin's MC factor."""
        return self._luminosity_factor * np.where(self._is_simulated, mc_factors[self.prediction.bin_of_cell], 1)

    def asimov(self, signal_strength: float, nuisances_of: Point | None = None) -> Data:
        """The expected data, with the nuisances at their nominal values or at those of a fit."""
        values = (nuisances_of.values if nuisances_of else self.parameters.start).copy()
        values[STRENGTH] = signal_strength
        mc_factors = nuisances_of.mc_factors if nuisances_of else np.ones(len(self.mc_variance))
        cells = self.prediction.yields(values).cells * self.cell_weights(mc_factors)
        return Data(self.prediction.by_bin(cells).clip(LEAST_EXPECTED), values, mc_factors)

    def at(self, values: np.ndarray, data: Data) -> Point:
        """Evaluate the likelihood."""
        yields = self.prediction.yields(values)
        cells = self._luminosity_factor * yields.cells
        simulated = self.prediction.by_bin(cells * self._is_simulated)
        rest = self.prediction.by_bin(cells) - simulated

        # With its MC factor at the best value, a bin's total is the root of a quadratic equation.
        variance = self.mc_variance * simulated**2
        half = (data.mc_centres * simulated + rest - variance) / 2
        total = half + np.sqrt(half**2 + data.counts * variance)
        shift = np.zeros(len(total))
        np.divide(total - rest - data.mc_centres * simulated, simulated, out=shift, where=variance > 0)
        mc_factors = (data.mc_centres + shift).clip(LEAST_EXPECTED)
        expected = (mc_factors * simulated + rest).clip(LEAST_EXPECTED)

        bin_costs = 2 * (expected - data.counts + xlogy(data.counts, data.counts / expected))
        bin_costs += (mc_factors - data.mc_centres) ** 2 / np.where(self.mc_variance > 0, self.mc_variance, np.inf)
        pulls = (values - data.centres)[~self.parameters.is_free]
        return Point(values, yields, simulated, mc_factors, expected, bin_costs, float(bin_costs.sum() + pulls @ pulls))

    def slopes(self, point: Point) -> np.ndarray:
        """The derivative of each bin's expected events by each parameter."""
        return self.prediction.slopes(point.yields, self.cell_weights(point.mc_factors))

    def bin_variances(self, point: Point) -> np.ndarray:
        """The variance of each bin: the data's and the simulation's together."""
        return point.expected + self.mc_variance * point.simulated**2

    def covariance(self, point: Point, fixed: np.ndarray | None = None) -> np.ndarray:
        """The inverse of the Fisher information. Parameters for which `fixed` is true get zeros."""
        moving = np.ones(len(point.values), bool) if fixed is None else ~fixed
        information = self._information(self.slopes(point), self.bin_variances(point))
        covariance = np.zeros(information.shape)
        covariance[np.ix_(moving, moving)] = np.linalg.inv(information[np.ix_(moving, moving)])
        return covariance

    def strength_error(self, point: Point, fixed: np.ndarray | None = None) -> float:
        """The symmetric error of the signal strength."""
        return float(np.sqrt(self.covariance(point, fixed)[STRENGTH, STRENGTH]))

    def _information(self, slopes: np.ndarray, variances: np.ndarray) -> np.ndarray:
        scaled = slopes / np.sqrt(variances)[:, np.newaxis]
        information = scaled.T @ scaled
        # The tiny terms keep the matrix invertible where the data say nothing about a free parameter.
        diagonal = np.diag_indices_from(information)
        information[diagonal] += ~self.parameters.is_free + 1e-12 * information[diagonal] + 1e-20
        return information

    def fit(self, data: Data, fixed: Mapping[int, float] | None = None, start: np.ndarray | None = None) -> Point:
        """Maximise the likelihood, by Newton's method with the Fisher information for the second derivatives.

        Args:
            data: what is fitted.
            fixed: by the number of a parameter, the value at which it is held.
            start: the values to start from. By default the nominal ones.

        Raises:
            ColourtagError: if the fit does not converge.
        """
        lowest = self.parameters.lowest.copy()
        highest = self.parameters.highest.copy()
        for number, value in (fixed or {}).items():
            lowest[number] = highest[number] = value
        point = self.at(np.clip(self.parameters.start if start is None else start, lowest, highest), data)

        for _ in range(MOST_STEPS):
            step, promised = self._newton_step(point, data, lowest, highest)
            if promised < TOLERANCE:
                return point
            better = self._line_search(point, data, step, promised, lowest, highest)
            if better is None:
                break
            point = better
        if promised > KINK_TOLERANCE:
            raise ColourtagError("the fit did not converge; the data may lie very far from the model")
        if lowest[STRENGTH] == highest[STRENGTH]:
            return point
        # Such a kink holds the signal strength, but the other parameters can still reach their best values.
        return self.fit(data, {**(fixed or {}), STRENGTH: point.strength}, point.values)

    def _newton_step(
        self, point: Point, data: Data, lowest: np.ndarray, highest: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The step, and the fall in the cost that it promises."""
        slopes = self.slopes(point)
        pulls = (point.values - data.centres) * ~self.parameters.is_free
        downhill = self._relative_excess(point, data) @ slopes - pulls
        # The mean of the observed and the expected curvature converges faster than either where events are few.
        poisson_variance = 2 * point.expected**2 / (point.expected + data.counts)
        information = self._information(slopes, poisson_variance + self.mc_variance * point.simulated**2)

        step = _bounded_step(information, downhill, lowest - point.values, highest - point.values)
        return step, float(downhill @ step)

    def _relative_excess(self, point: Point, data: Data) -> np.ndarray:
        """The derivative of ln L by each bin's expected events."""
        excess = data.counts / point.expected - 1
        # An empty bin may be pulled down to zero events. What resists there is the constraint on its MC factor.
        is_at_zero = (data.counts == 0) & (point.expected <= 2 * LEAST_EXPECTED)
        stiffness = self.mc_variance * point.simulated
        resistance = np.zeros(len(excess))
        np.divide(point.mc_factors - data.mc_centres, stiffness, out=resistance, where=stiffness > 0)
        return np.where(is_at_zero & (stiffness > 0), resistance.clip(-1, 0), excess)

    def _line_search(
        self, point: Point, data: Data, step: np.ndarray, promised: float, lowest: np.ndarray, highest: np.ndarray
    ) -> Point | None:
        """A point along the step with a clearly lower cost, or None if there is none."""
        # A long step can take a bin to zero, from where the slopes hardly lead back to its events.
        floor = LARGEST_FALL * np.minimum(point.expected, data.counts)
        length = 1.0
        while length > SHORTEST_STEP:
            values = point.values + length * step
            # Rounding must not leave a parameter a hair's breadth from the bound that the step takes it to.
            values = np.where(values - lowest < ROUNDING * np.abs(step), lowest, values)
            values = np.where(highest - values < ROUNDING * np.abs(step), highest, values)
            trial = self.at(values, data)
            is_allowed = np.all(trial.expected >= floor)
            if is_allowed and trial.cost < point.cost - SUFFICIENT_FALL * length * promised:
                return trial
            length /= 2
        return None

    def cost_fluctuations(self, point: Point, data: Data, is_asimov: bool) -> np.ndarray:
        """How the cost of a fit changes in each replica of the simulation, to first order.

        At a minimum the parameters' own movement changes nothing, so no replica needs a fit.

        Args:
            point: the result of the fit.
            data: what was fitted.
            is_asimov: whether the data come from `asimov`, and so change with the templates.
        """
        bins = self.prediction.bin_of_cell
        by_expected = -2 * self._relative_excess(point, data)
        by_cell = by_expected[bins] * point.yields.cells * self.cell_weights(point.mc_factors)
        if is_asimov:
            by_count = 2 * np.log(data.counts / point.expected)
            true_cells = self.prediction.yields(data.centres).cells * self.cell_weights(data.mc_centres)
            by_cell += by_count[bins] * true_cells
        return self._fluctuations @ by_cell


def _bounded_step(information: np.ndarray, downhill: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Newton's step within bounds. A parameter that meets its bound stays there, and the others go on."""
    step = np.zeros(len(downhill))
    is_moving = ((lowest < 0) | (downhill > 0)) & ((highest > 0) | (downhill < 0)) & (lowest < highest)
    while is_moving.any():
        moving = np.flatnonzero(is_moving)
        remaining = np.linalg.solve(information[np.ix_(moving, moving)], (downhill - information @ step)[moving])
        room = np.where(remaining > 0, highest[moving], lowest[moving]) - step[moving]
        shares = np.divide(room, remaining, out=np.ones(len(moving)), where=np.abs(remaining) > np.abs(room))
        step[moving] += shares.min() * remaining
        if shares.min() == 1:
            break
        is_moving[moving[shares.argmin()]] = False
    return step
