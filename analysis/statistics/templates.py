"""Mass templates in the categories of a tagger, with their uncertainties."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from colourtag.common.errors import ColourtagError

# Beyond this relative error from simulation statistics, a Gaussian constraint on a bin means little.
LARGEST_BACKGROUND_ERROR = 0.5


class Jets(NamedTuple):
    mass: np.ndarray
    passes: np.ndarray
    weight: np.ndarray  # expected events


class SampleInput(NamedTuple):
    is_signal: bool
    nominal: Jets
    rates: Mapping[str, tuple[float, float]]  # by nuisance, the factors (up, down)
    shapes: Mapping[str, list[Jets]]  # by nuisance: [up, down], or [up] to be mirrored
    envelopes: Mapping[str, np.ndarray]  # by nuisance: other weights of the nominal jets, a column for each


class Template(NamedTuple):
    is_signal: bool
    nominal: np.ndarray
    variance: np.ndarray
    rates: dict[str, tuple[float, float]]
    shapes: dict[str, tuple[np.ndarray, np.ndarray]]

    def spectra(self) -> Iterator[np.ndarray]:
        yield self.nominal
        for pair in self.shapes.values():
            yield from pair


class Channel(NamedTuple):
    edges: np.ndarray
    samples: dict[str, Template]

    def expected(self, signal_strength: float) -> np.ndarray:
        return np.sum([t.nominal * (signal_strength if t.is_signal else 1) for t in self.samples.values()], axis=0)


def _template(sample: SampleInput, passing: bool, edges: np.ndarray) -> Template:
    def spectrum(jets: Jets) -> np.ndarray:
        bins = np.searchsorted(edges, jets.mass, "right")
        return np.bincount(bins, jets.weight * (jets.passes == passing), len(edges) + 1)[1:-1].astype(float)

    jets = sample.nominal
    nominal, shapes = spectrum(jets), {}
    for name, variations in sample.shapes.items():
        up, *down = map(spectrum, variations)
        shapes[name] = up, down[0] if down else 2 * nominal - up
    for name, weights in sample.envelopes.items():
        spectra = [nominal, *(spectrum(jets._replace(weight=column)) for column in weights.T)]
        shapes[name] = np.max(spectra, axis=0), np.min(spectra, axis=0)
    variance = spectrum(jets._replace(weight=jets.weight**2))
    return Template(sample.is_signal, nominal, variance, dict(sample.rates), shapes)


def _is_sound(templates: Mapping[str, Template], bins: slice) -> bool:
    backgrounds = [template for template in templates.values() if not template.is_signal]
    total = sum(template.nominal[bins].sum() for template in backgrounds)
    error = np.sqrt(sum(template.variance[bins].sum() for template in backgrounds))
    none_negative = all(s[bins].sum() >= 0 for template in templates.values() for s in template.spectra())
    return bool(none_negative and total > 0 and error <= LARGEST_BACKGROUND_ERROR * total * (1 + 1e-9))


def _merged(name: str, edges: np.ndarray, templates: Mapping[str, Template]) -> Channel:
    """From low mass to high, a bin grows until it is sound. What is left over at the end joins the bins before it."""
    starts, size = [0], len(edges) - 1
    for stop in range(1, size):
        if _is_sound(templates, slice(starts[-1], stop)):
            starts.append(stop)
    while starts and not _is_sound(templates, slice(starts[-1], size)):
        starts.pop()
    if not starts:
        negative = [sample for sample, t in templates.items() if min(s.sum() for s in t.spectra()) < 0]
        cause = f"a negative yield of '{negative[0]}'" if negative else "too little simulated background"
        raise ColourtagError(f"the category '{name}' has {cause} in the mass range; simulate more, or loosen the cut")

    def merge(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    merged = {
        sample: t._replace(
            nominal=merge(t.nominal),
            variance=merge(t.variance),
            shapes={key: (merge(up), merge(down)) for key, (up, down) in t.shapes.items()},
        )
        for sample, t in templates.items()
        if t.nominal.sum() > 0
    }
    return Channel(edges[[*starts, size]], merged)


def channels(
    samples: Mapping[str, SampleInput], edges: np.ndarray, tagger_uncertainty: float | None
) -> dict[str, Channel]:
    """The categories `pass` and `fail`; or `all`, where there is no tagger and so no uncertainty on one."""
    categories = {"all": True} if tagger_uncertainty is None else {"pass": True, "fail": False}
    found = {
        category: {name: _template(sample, passing, edges) for name, sample in samples.items()}
        for category, passing in categories.items()
    }
    for name in samples if tagger_uncertainty else ():
        assert tagger_uncertainty
        passed, failed = (found[category][name] for category in categories)
        if min(passed.nominal.sum(), failed.nominal.sum()) > 0:
            # The jets that one category gains, the other loses, and it cannot lose more than it has.
            moved = min(tagger_uncertainty * passed.nominal.sum(), 0.9 * failed.nominal.sum())
            for template, sign in ((passed, 1), (failed, -1)):
                share = sign * moved / template.nominal.sum()
                template.rates[f"tagger_efficiency_{name}"] = float(1 + share), float(1 - share)
    return {category: _merged(category, edges, templates) for category, templates in found.items()}
