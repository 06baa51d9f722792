"""Mass templates in the categories of a fit, with their uncertainties."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from colourtag.common.errors import ColourtagError

# Beyond this relative error from simulation statistics, a Gaussian constraint on a bin means little.
LARGEST_BACKGROUND_ERROR = 0.5
Shapes = dict[str, tuple[np.ndarray, np.ndarray]]  # by nuisance, the spectra (up, down)


class Filled(NamedTuple):
    """What one sample adds to a process. Spectra have a row for each category."""

    sample: str
    nominal: np.ndarray
    variance: np.ndarray
    shapes: Shapes
    event_weight: float  # what one more simulated event would count for
    regions: int = 1  # the rows are those of each region in turn


class Process(NamedTuple):
    is_signal: bool
    floats: bool
    parts: list[Filled]
    rates: dict[str, np.ndarray]  # by nuisance, a row of factors (up, down) for each category

    @property
    def nominal(self) -> np.ndarray:
        return np.sum([part.nominal for part in self.parts], axis=0)


class Template(NamedTuple):
    is_signal: bool
    floats: bool
    nominal: np.ndarray
    variance: np.ndarray
    rates: dict[str, tuple[float, float]]
    shapes: Shapes


class Category(NamedTuple):
    edges: np.ndarray
    templates: dict[str, Template]  # by process
    variances: dict[str, np.ndarray]  # by sample

    def expected(self, signal_strength: float) -> np.ndarray:
        factors = [signal_strength if template.is_signal else 1 for template in self.templates.values()]
        return np.array(factors, float) @ [template.nominal for template in self.templates.values()]


def _least_variance(part: Filled, row: int) -> np.ndarray:
    """A sample may lack entries by chance. So a category's empty bins in all regions share one event's variance."""
    is_empty = part.variance < part.event_weight**2 / 2
    per_region = len(is_empty) // part.regions
    return is_empty[row] * part.event_weight**2 / max(is_empty[row % per_region :: per_region].sum(), 1)


def _shapes(process: Process, row: int) -> Shapes:
    nominal, shapes = process.nominal[row], {}
    for name in dict.fromkeys(name for part in process.parts for name in part.shapes):
        pairs = [part.shapes.get(name, (part.nominal, part.nominal)) for part in process.parts]
        # A variation that empties a template shows only how few entries it has, which is counted already.
        up, down = (side[row] if side[row].sum() > 0 else nominal for side in np.sum(pairs, axis=0))
        if not (np.allclose(up, nominal, 1e-9, 0) and np.allclose(down, nominal, 1e-9, 0)):
            shapes[name] = up, down
    return shapes


def _bin_starts(background: np.ndarray, variances: np.ndarray, spectra: np.ndarray) -> list[int]:
    """From low mass to high, a bin grows until it is sound. What is left over at the end joins the bins before it.

    `variances` has the backgrounds' own and least ones, and `spectra` all that must not be negative.
    """

    def is_sound(start: int, stop: int) -> bool:
        total, variance = background[start:stop].sum(), variances[..., start:stop].sum(axis=-1).max(axis=1).sum()
        is_known = total > 0 and np.sqrt(variance) <= LARGEST_BACKGROUND_ERROR * total * (1 + 1e-9)
        return bool(is_known and spectra[:, start:stop].sum(axis=1).min() >= 0)

    starts, size = [0], len(background)
    for stop in range(1, size):
        if is_sound(starts[-1], stop):
            starts.append(stop)
    while len(starts) > 1 and not is_sound(starts[-1], size):
        starts.pop()
    return starts


def _category(processes: Mapping[str, Process], row: int, edges: np.ndarray) -> Category:
    present = {name: process for name, process in processes.items() if process.nominal[row].sum() > 0}
    shapes = {name: _shapes(process, row) for name, process in present.items()}
    parts = [(name, part) for name, process in processes.items() for part in process.parts]
    variances = np.array([[part.variance[row], _least_variance(part, row)] for _, part in parts])

    background = sum((p.nominal[row] for p in present.values() if not p.is_signal), np.zeros(len(edges) - 1))
    of_background = [not processes[name].is_signal for name, _ in parts]
    spectra = [background, *(process.nominal[row] for process in present.values())]
    spectra += [side for found in shapes.values() for pair in found.values() for side in pair]
    starts = _bin_starts(background, variances[of_background], np.array(spectra))

    def merged(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts, axis=-1)

    # Other programs take no empty template, so the largest one carries the uncertainty of those that are.
    largest = max(present, key=lambda name: (not present[name].is_signal, present[name].nominal[row].sum()), default="")
    by_process: dict[str, np.ndarray] = {}
    by_sample: dict[str, np.ndarray] = {}
    for (name, part), variance in zip(parts, merged(variances).max(axis=1), strict=True):
        carrier = name if name in present else largest
        by_process[carrier] = by_process.get(carrier, 0) + variance
        by_sample[part.sample] = by_sample.get(part.sample, 0) + variance
    templates = {
        name: Template(
            process.is_signal,
            process.floats,
            merged(process.nominal[row]),
            by_process[name],
            {
                key: (float(rows[row, 0]), float(rows[row, 1]))
                for key, rows in process.rates.items()
                if any(rows[row] != 1)
            },
            {key: (merged(up), merged(down)) for key, (up, down) in shapes[name].items()},
        )
        for name, process in present.items()
    }
    return Category(edges[[*starts, len(edges) - 1]], templates, by_sample)


def categories(processes: Mapping[str, Process], names: Sequence[str], edges: np.ndarray) -> dict[str, Category]:
    """Those that hold anything."""
    for name, process in processes.items():
        yields, errors = process.nominal.sum(axis=1), np.sqrt(sum(part.variance.sum(axis=1) for part in process.parts))
        if np.any(negative := yields < -3 * errors):
            raise ColourtagError(f"'{name}' has a negative yield in the category '{names[int(negative.argmax())]}'")
    found = {name: _category(processes, row, edges) for row, name in enumerate(names)}
    return {name: category for name, category in found.items() if category.templates}


def migrations(yields: np.ndarray, size: float) -> list[np.ndarray]:
    """For each cut, the factors (up, down) when the category above it grows at the cost of the one below.

    `yields` has a row for each region, and the tightest category first.
    """
    found = []
    for cut in range(yields.shape[1] - 1):
        pair, change = yields[:, cut : cut + 2], np.zeros(yields.shape)
        moved = np.minimum(size * pair[:, :1], 0.9 * pair[:, 1:]).clip(0)  # it cannot take more than there is
        change[:, cut : cut + 2] = np.divide(moved * [1, -1], pair, out=np.zeros(pair.shape), where=pair > 0)
        found.append(1 + change.reshape(-1, 1) * [1, -1])
    return found
