"""The likelihood of a pyhf workspace, with derivatives.

pyhf has no derivatives under numpy, and fits a parameter for each bin's simulation statistics. Here those are solved
for exactly, which is what lets a dozen taggers be compared in seconds: docs/speed.md has the measurement. Tests hold
the results to pyhf's.
"""

import copy
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares
from scipy.special import xlogy

from colourtag.common.errors import ColourtagError

PULL_LIMIT = 5.0  # pyhf's
LEAST_EXPECTED = 1e-9
OFFSET = 10.0  # SciPy's first step is no longer than its start is from zero, and a tiny one passes for convergence
POWERS = np.arange(1, 7)
# The value, slope and curvature of each power at +1 and -1.
AT_ENDS = np.array(
    [
        [np.polyval(np.polyder(np.eye(7)[6 - power], order), end) for power in POWERS]
        for order in range(3)
        for end in (1, -1)
    ]
)


class Data(NamedTuple):
    counts: np.ndarray
    centres: np.ndarray  # of the nuisances' constraints
    bin_centres: np.ndarray  # of those on each bin's simulation statistics


class Fitted(NamedTuple):
    values: np.ndarray
    covariance: np.ndarray
    cost: float  # -2 ln L, from that of a model which meets the data exactly

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


class _Rates:
    """Factors that are exponential beyond ±1, and a polynomial between: pyhf's `code4`."""

    def __init__(self, up: np.ndarray, down: np.ndarray) -> None:
        self.ln_up, self.ln_down = np.log(up), np.log(down)
        ends = [up - 1, down - 1, up * self.ln_up, -down * self.ln_down, up * self.ln_up**2, down * self.ln_down**2]
        self.coefficients = np.stack(ends, axis=-1) @ np.linalg.inv(AT_ENDS).T

    def __call__(self, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factors, and the slopes of their logarithms."""
        inside, within = np.abs(pulls) < 1, pulls.clip(-1, 1)[:, None]
        polynomial = (1 + np.einsum("tkp,kp->tk", self.coefficients, within**POWERS)).clip(LEAST_EXPECTED)
        slope = np.einsum("tkp,kp->tk", self.coefficients, POWERS * within ** (POWERS - 1))
        exponent = np.where(pulls > 0, self.ln_up, -self.ln_down)
        factors = np.where(inside, polynomial, np.exp(exponent * pulls.clip(-PULL_LIMIT, PULL_LIMIT)))
        return factors, np.where(inside, slope / polynomial, exponent)


def _smooth_magnitude(pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """|x| with its corner rounded between ±1, and its slope: pyhf's `code4p`."""
    inside, square = np.abs(pulls) < 1, pulls**2
    value = np.where(inside, square * (15 - 10 * square + 3 * square**2) / 8, np.abs(pulls))
    return value, np.where(inside, pulls * (30 - 40 * square + 18 * square**2) / 8, np.sign(pulls))


class Likelihood:
    """Parameter 0 is the signal strength. Arrays run over the bins of all channels, and over samples."""

    def __init__(self, workspace: Mapping[str, Any]) -> None:
        channels, measurement = workspace["channels"], workspace["measurements"][0]["config"]
        samples = [sample for channel in channels for sample in channel["samples"]]
        modifiers = [modifier for sample in samples for modifier in sample["modifiers"]]
        kinds = {measurement["poi"]: "normfactor"} | {
            m["name"]: m["type"] for m in modifiers if m["type"] != "staterror"
        }
        self.names, self.is_free = list(kinds), np.array([kind == "normfactor" for kind in kinds.values()])
        self.start = self.is_free.astype(float)
        given = {parameter["name"]: parameter["bounds"][0] for parameter in measurement["parameters"]}
        self.bounds = np.array([given.get(name, [-PULL_LIMIT, PULL_LIMIT]) for name in self.names], float)
        self.sample_names = list(dict.fromkeys(sample["name"] for sample in samples))
        ends = np.cumsum([0, *(len(channel["samples"][0]["data"]) for channel in channels)])
        self.slices = {channel["name"]: slice(*ends[number : number + 2]) for number, channel in enumerate(channels)}
        self._read(channels, ends)
        counts = {observation["name"]: observation["data"] for observation in workspace["observations"]}
        self.observed = Data(np.concatenate([counts[name] for name in self.slices]), self.start, np.ones(ends[-1]))

    def _read(self, channels: list[dict[str, Any]], ends: np.ndarray) -> None:
        samples, bins, parameters = len(self.sample_names), ends[-1], len(self.names)
        self._channel_of_bin = np.repeat(np.arange(len(channels)), np.diff(ends))
        self._nominal, variance = np.zeros((bins, samples)), np.zeros(bins)
        self._scaled_by = np.zeros((samples, parameters), bool)
        up, down = np.ones((2, len(channels), samples, parameters))
        self._odd, self._even = np.zeros((2, bins, samples, parameters))  # the parts of a change of shape
        for number, channel in enumerate(channels):
            rows = self.slices[channel["name"]]
            for sample in channel["samples"]:
                column, nominal = self.sample_names.index(sample["name"]), np.array(sample["data"])
                self._nominal[rows, column] = nominal
                for modifier in sample["modifiers"]:
                    kind, data = modifier["type"], modifier["data"]
                    if kind == "staterror":
                        variance[rows] += np.square(data)
                        continue
                    index = self.names.index(modifier["name"])
                    if kind == "normfactor":
                        self._scaled_by[column, index] = True
                    elif kind == "normsys":
                        up[number, column, index], down[number, column, index] = data["hi"], data["lo"]
                    else:
                        high, low = np.array(data["hi_data"]), np.array(data["lo_data"])
                        self._odd[rows, column, index] = (high - low) / 2
                        self._even[rows, column, index] = (high + low) / 2 - nominal
        self._shaping = np.flatnonzero(self._odd.any(axis=(0, 1)) | self._even.any(axis=(0, 1)))
        self._odd, self._even = self._odd[..., self._shaping].copy(), self._even[..., self._shaping].copy()
        self._rates = _Rates(up.reshape(-1, parameters), down.reshape(-1, parameters))
        self.relative_variance = variance / self._nominal.sum(axis=1) ** 2

    def with_ample_simulation(self, luminosity_factor: float = 1.0) -> Self:
        """The same model without the simulation's statistical uncertainty."""
        other = copy.copy(self)
        other.relative_variance = np.zeros_like(self.relative_variance)
        other._nominal, other._odd, other._even = (
            luminosity_factor * a for a in (self._nominal, self._odd, self._even)
        )
        return other

    def yields(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each bin and sample; and the derivatives of each bin's total."""
        magnitude, magnitude_slope = _smooth_magnitude(values[self._shaping])
        shaped = self._nominal + self._odd @ values[self._shaping] + self._even @ magnitude
        factors, log_slopes = self._rates(values)
        per_channel = (len(self.slices), len(self.sample_names))
        rate = factors.prod(axis=1).reshape(per_channel)[self._channel_of_bin]
        free = np.where(self._scaled_by, values, 1.0)
        scale = rate * free.prod(axis=1)
        yields = shaped * scale

        slopes = np.empty((len(yields), len(values)))
        for rows, of_channel in zip(self.slices.values(), log_slopes.reshape(*per_channel, -1), strict=True):
            slopes[rows] = yields[rows] @ of_channel
        slopes[:, self._shaping] += np.einsum("bs,bsk->bk", scale, self._odd + self._even * magnitude_slope)
        for index in np.flatnonzero(self.is_free):
            others = np.delete(free, index, axis=1).prod(axis=1)
            slopes[:, index] = (shaped * rate) @ (others * self._scaled_by[:, index])
        return yields, slopes

    def bin_factors(self, expected: np.ndarray, data: Data) -> np.ndarray:
        """The best value of each bin's factor for the simulation's statistics: the root of a quadratic."""
        half = (data.bin_centres - expected * self.relative_variance) / 2
        return (half + np.sqrt(half**2 + data.counts * self.relative_variance)).clip(LEAST_EXPECTED)

    def asimov(self, signal_strength: float, fitted_to: tuple[Fitted, Data] | None = None) -> Data:
        """With the nuisances at their nominal values, or at those of a fit."""
        values = np.array([signal_strength, *(fitted_to[0].values if fitted_to else self.start)[1:]])
        expected = self.yields(values)[0].sum(axis=1).clip(LEAST_EXPECTED)
        factors = self.bin_factors(expected, fitted_to[1]) if fitted_to else np.ones(len(expected))
        return Data(expected * factors, values, factors)

    def _residuals(self, values: np.ndarray, data: Data) -> tuple[np.ndarray, np.ndarray]:
        """Numbers whose squares add up to the cost, and their derivatives."""
        yields, slopes = self.yields(values)
        expected, counts, variance = yields.sum(axis=1).clip(LEAST_EXPECTED), data.counts, self.relative_variance
        factors = self.bin_factors(expected, data)
        poisson = 2 * (factors * expected - counts + xlogy(counts, counts / (factors * expected)))
        constraint = np.divide((factors - data.bin_centres) ** 2, variance, out=0 * variance, where=variance > 0)

        excess, gaussian_slope = expected * data.bin_centres - counts, 1 / np.sqrt(expected + variance * expected**2)
        is_close = np.abs(excess) < 1e-4 * expected  # there the exact forms lose their digits
        residuals = np.where(
            is_close, excess * gaussian_slope, np.sign(excess) * np.sqrt((poisson + constraint).clip(0))
        )
        steepness = np.divide(factors - counts / expected, residuals, out=gaussian_slope, where=~is_close)
        pulls, unit = (values - data.centres)[~self.is_free], np.eye(len(values))[~self.is_free]
        return np.concatenate([residuals, pulls]), np.concatenate([steepness[:, None] * slopes, unit])

    def fit(self, data: Data, fixed: Mapping[int, float] | None = None, start: np.ndarray | None = None) -> Fitted:
        """The signal strength may go below zero, as far as leaves every bin a tenth of its background."""
        values = np.array(self.start if start is None else start, float)
        values[list(fixed or ())] = list((fixed or {}).values())
        moving = np.array([index not in (fixed or ()) for index in range(len(values))])
        lower, upper = np.array([self.lowest_strength, *self.bounds[1:, 0]])[moving], self.bounds[moving, 1]

        @functools.lru_cache(maxsize=1)  # SciPy asks for residuals and derivatives separately
        def at(*trial: float) -> tuple[np.ndarray, np.ndarray]:
            values[moving] = np.array(trial) - OFFSET
            return self._residuals(values, data)

        best = values[moving].clip(lower, upper) + OFFSET
        if moving.any():
            options = {"bounds": (lower + OFFSET, upper + OFFSET), "x_scale": "jac", "ftol": 1e-10, "xtol": 1e-10}
            found = least_squares(lambda trial: at(*trial)[0], best, lambda trial: at(*trial)[1][:, moving], **options)
            if not found.success:
                raise ColourtagError("the fit did not converge")
            best = found.x
        residuals, derivatives = at(*best)
        covariance, information = np.zeros((len(values),) * 2), derivatives[:, moving].T @ derivatives[:, moving]
        covariance[np.ix_(moving, moving)] = np.linalg.inv(information + 1e-12 * np.eye(moving.sum()))
        return Fitted(values, covariance, float(residuals @ residuals))

    @property
    def lowest_strength(self) -> float:
        signal = self._nominal @ self._scaled_by[:, 0]
        background = self._nominal.sum(axis=1) - signal
        return float(-0.9 * np.min(background[signal > 0] / signal[signal > 0]))
