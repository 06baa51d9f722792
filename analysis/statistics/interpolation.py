"""How HistFactory interpolates between a nuisance's variations, with derivatives. The names of the codes are pyhf's."""

import numpy as np
from numpy.polynomial import Polynomial

POWERS = np.arange(1, 7)
# A row for each of the value, slope and curvature at +1 and at -1; a column for each power.
AT_ENDS = np.array(
    [[Polynomial.basis(power).deriv(order)(end) for power in POWERS] for order in range(3) for end in (1, -1)]
)
SMALLEST_FACTOR = 1e-9


class RateInterpolation:
    """`code4`: factors that are exponential in the pull beyond ±1, and a polynomial between.

    Args:
        up: each factor at a pull of +1.
        down: each factor at a pull of -1.
        parameters: the number of the parameter that each factor depends on.
    """

    def __init__(self, up: np.ndarray, down: np.ndarray, parameters: np.ndarray) -> None:
        self._parameters = parameters
        self._ln_up = np.log(up)
        self._ln_down = np.log(down)
        values = [up - 1, down - 1]
        slopes = [up * self._ln_up, -down * self._ln_down]
        curvatures = [up * self._ln_up**2, down * self._ln_down**2]
        self._coefficients = np.linalg.solve(AT_ENDS, np.array([*values, *slopes, *curvatures]))

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithms of the factors, and their derivatives, at these values of all parameters."""
        pulls = values[self._parameters]
        is_inside = np.abs(pulls) < 1
        within = pulls.clip(-1, 1)

        # Horner's rule, for the polynomial and its derivative at once.
        polynomial = self._coefficients[-1]
        slope = np.zeros(len(pulls))
        for coefficient in (*self._coefficients[-2::-1], 1.0):
            slope = slope * within + polynomial
            polynomial = polynomial * within + coefficient
        polynomial = polynomial.clip(SMALLEST_FACTOR)

        exponent = np.where(pulls > 0, self._ln_up, -self._ln_down)
        logarithms = np.where(is_inside, np.log(polynomial), exponent * pulls)
        return logarithms, np.where(is_inside, slope / polynomial, exponent)


def smooth_magnitude(pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`code4p`: |pull| with its corner rounded between ±1, and its derivative."""
    is_inside = np.abs(pulls) < 1
    square = pulls**2
    value = np.where(is_inside, square * (15 - 10 * square + 3 * square**2) / 8, np.abs(pulls))
    slope = np.where(is_inside, pulls * (30 - 40 * square + 18 * square**2) / 8, np.sign(pulls))
    return value, slope
