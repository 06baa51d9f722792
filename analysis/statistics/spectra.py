"""What a process expects in the fine bins of all categories: nominally, and under the variations of its events."""

import zlib
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.categories import Layout
from colourtag.analysis.statistics.samples import Process, Sample
from colourtag.analysis.statistics.smoothing import Smoother
from colourtag.common.errors import ColourtagError

REPLICAS = 200  # they give an MC error to 5% of itself
Variations = dict[str, tuple[np.ndarray, np.ndarray]]  # by nuisance, the spectra (up, down)


class Spectra(NamedTuple):
    """The spectra of one process.

    Attributes:
        nominal: the expected events.
        unsmoothed: the same before smoothing.
        variance: the sum of squared weights.
        variations: the expected events under each nuisance.
        fluctuations: a row for each replica of the simulation: how `nominal` might differ with other random numbers.
        sample_variances: by sample, its sum of squared weights in each category.
    """

    nominal: np.ndarray
    unsmoothed: np.ndarray
    variance: np.ndarray
    variations: Variations
    fluctuations: np.ndarray
    sample_variances: dict[str, np.ndarray]


def process_spectra(name: str, process: Process, layout: Layout, smoothing: bool) -> Spectra:
    """Fill and smooth the spectra of a process.

    Raises:
        ColourtagError: if negative weights make its yield in a category significantly negative.
    """
    sums = np.sum([layout.fill(sample.nominal) for sample in process.samples], axis=0)
    variances = {sample.name: np.zeros(layout.size) for sample in process.samples}
    for sample in process.samples:
        variances[sample.name] += layout.fill_variance(sample.nominal)
    variance = np.sum(list(variances.values()), axis=0)

    is_negative = layout.totals(sums) < -3 * np.sqrt(layout.totals(variance))
    if is_negative.any():
        category = layout.slots[int(is_negative.argmax())].name
        raise ColourtagError(f"'{name}' has a negative yield in the category '{category}'")

    smoother = Smoother(layout, sums, variance, smoothing)
    return Spectra(
        nominal=smoother.nominal,
        unsmoothed=sums,
        variance=smoother.variance,
        variations=_variations(process, layout, smoother) | _generator_envelope(name, process, layout, smoother, sums),
        fluctuations=_fluctuations(name, process, smoother),
        sample_variances={sample: layout.totals(spectrum) for sample, spectrum in variances.items()},
    )


def mirrored(nominal: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The variation down, for a nuisance that has only one."""
    return 2 * nominal - up


def _variations(process: Process, layout: Layout, smoother: Smoother) -> Variations:
    variations = {}
    for nuisance in process.samples[0].variations:
        sides = []
        for side in zip(*(sample.variations[nuisance] for sample in process.samples), strict=True):
            sides.append(smoother.varied(np.sum([layout.fill(events) for events in side], axis=0)))
        up = sides[0]
        down = sides[1] if len(sides) > 1 else mirrored(smoother.nominal, up)
        variations[nuisance] = up, down
    return variations


def _generator_envelope(
    name: str, process: Process, layout: Layout, smoother: Smoother, sums: np.ndarray
) -> Variations:
    """The envelope of the generator's alternative weights. Samples may differ in theirs, so each has its own."""

    def changes(sample: Sample, weights: np.ndarray) -> np.ndarray:
        filling = layout.filling(sample.nominal)
        varied_sums = sums + (filling @ weights).reshape(layout.size, -1).T - filling @ sample.nominal.weight
        return smoother.varied(varied_sums) - smoother.nominal

    by_sample = [
        changes(sample, sample.generator_weights) for sample in process.samples if sample.generator_weights is not None
    ]
    if not by_sample:
        return {}
    up = smoother.nominal + sum(change.max(axis=0, initial=0) for change in by_sample)
    down = smoother.nominal + sum(change.min(axis=0, initial=0) for change in by_sample)
    return {f"event_weights_{name}": (up, down)}


def _fluctuations(name: str, process: Process, smoother: Smoother) -> np.ndarray:
    random = np.random.default_rng(zlib.crc32(name.encode()))  # the same at every fit, and unlike other processes'
    of_rate = process.rate_mc_error * random.normal(size=(REPLICAS, 1)) * smoother.nominal
    return of_rate + smoother.fluctuations(random, REPLICAS)
