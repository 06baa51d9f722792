"""The uncertainties that the fit makes itself, from a process's smooth spectrum. Each gives spectra (up, down)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from colourtag.analysis.statistics.categories import Axis, Layout, Slot, identifier
from colourtag.analysis.statistics.samples import Sample
from colourtag.analysis.statistics.spectra import Variations, mirrored
from colourtag.common.errors import ColourtagError

LARGEST_VARIANT_RATIO = 3.0  # of another simulation to the nominal one; more can only be chance
LARGEST_MIGRATION = 0.9  # the share of a category that its neighbour may take
SHAPE_TERMS = {"slope": 1, "curvature": 2}  # with the degrees of their Legendre polynomials
RATIO_ITERATIONS = 20


def rate_factors(size: float, power: int = 1) -> tuple[float, float]:
    """The factors (up, down) of a relative uncertainty that applies `power` times. Down stays positive."""
    down = 1 - size if size <= 0.5 else 1 / (1 + 2 * size)
    return (1 + size) ** power, down**power


def tagger_efficiencies(process: str, nominal: np.ndarray, layout: Layout, size: float) -> Variations:
    """For each cut, the category above it grows by `size`, and the one below gives up those events."""
    yields = layout.by_region(nominal).clip(0)
    variations = {}
    for cut in range(len(layout.cuts.values)):
        moved = np.minimum(size * yields[:, cut], LARGEST_MIGRATION * yields[:, cut + 1])
        change = np.zeros_like(yields)
        change[:, cut] = moved
        change[:, cut + 1] = -moved
        relative_change = layout.spread(_ratio(change, yields, default=0))
        number = cut + 1 if cut else ""
        variations[f"tagger_efficiency{number}_{process}"] = (
            nominal * (1 + relative_change),
            nominal * (1 - relative_change),
        )
    return variations


def mass_shifts(nominal: np.ndarray, layout: Layout, scale: float, resolution: float) -> Variations:
    """The fitted mass scaled up and down, and smeared. Both act on the smooth spectrum, and so add no noise."""
    smeared = (_scaled(nominal, layout, 1 + resolution) + _scaled(nominal, layout, 1 - resolution)) / 2
    return {
        "energy_scale": (_scaled(nominal, layout, 1 + scale), _scaled(nominal, layout, 1 - scale)),
        "mass_resolution": (smeared, mirrored(nominal, smeared)),
    }


def _scaled(spectrum: np.ndarray, layout: Layout, factor: float) -> np.ndarray:
    """The spectrum if every value of a mass or momentum were multiplied by a factor."""
    scaled = spectrum.copy()
    for slot in layout.slots:
        if not slot.region.axis.is_energy:
            continue
        edges = slot.fine_edges
        contents = spectrum[slot.fine_bins]
        origins = edges / factor
        below = np.interp(origins, edges, np.concatenate([[0], np.cumsum(contents)]))
        # Beyond the range the density is taken to stay as it is at the ends.
        below += contents[0] / (edges[1] - edges[0]) * (origins - edges[0]).clip(max=0)
        below += contents[-1] / (edges[-1] - edges[-2]) * (origins - edges[-1]).clip(min=0)
        scaled[slot.fine_bins] = np.diff(below)
    return scaled


def polynomial(layout: Layout, degree: int) -> np.ndarray:
    """The spectrum of a Legendre polynomial, which runs over each category's range and is ±1 at its ends."""
    positions = np.concatenate([_positions(slot) for slot in layout.slots])
    return legendre.Legendre.basis(degree)(positions)


def _positions(slot: Slot) -> np.ndarray:
    """The centres of the fine bins, on a scale from -1 to 1."""
    edges = slot.fine_edges
    return (edges[1:] + edges[:-1] - edges[0] - edges[-1]) / (edges[-1] - edges[0])


def in_cut_range(layout: Layout, cut_range: int) -> np.ndarray:
    """The spectrum that is true in one range between the cuts, in every region."""
    return layout.spread(np.array([slot.cut_range == cut_range for slot in layout.slots]))


def reshaped(nominal: np.ndarray, factors: np.ndarray, layout: Layout) -> np.ndarray:
    """A spectrum times factors, with each category's yield kept."""
    changed = nominal * factors
    return changed * layout.spread(_ratio(layout.totals(nominal), layout.totals(changed)))


def default_shapes(process: str, nominal: np.ndarray, layout: Layout, size: float) -> Variations:
    """A slope and a curvature, each as three kinds of nuisance.

    - One for the process in all categories. Without it, dividing events at random would average the uncertainty away.
    - One for the process in each range between the cuts.
    - One for each such range that all backgrounds share, since a tagger can sculpt them all alike.
    """
    parts = {process: np.ones(layout.size, bool)}
    if layout.cuts.values:
        for number, name in enumerate(layout.cuts.names):
            parts[f"{name}_{process}"] = in_cut_range(layout, number)
            parts[f"{name}_all_backgrounds"] = in_cut_range(layout, number)
    variations = {}
    for term, degree in SHAPE_TERMS.items():
        change = size * polynomial(layout, degree)
        for part, is_inside in parts.items():
            up = reshaped(nominal, 1 + change * is_inside, layout)
            down = reshaped(nominal, 1 - change * is_inside, layout)
            variations[f"{term}_{part}"] = up, down
    return variations


class VariantRatios(NamedTuple):
    """How another simulation of a process differs from the nominal one. Each attribute is a spectrum of factors.

    Attributes:
        shares: the difference in how events are shared between the ranges of the tagger.
        common_shape: the difference in shape, with all those ranges together.
        shape: the difference in shape in each range.
    """

    shares: np.ndarray
    common_shape: np.ndarray
    shape: np.ndarray


def variant_ratios(nominal: np.ndarray, variant: Sequence[Sample], layout: Layout) -> VariantRatios:
    """Compare a variant with the nominal spectrum, in all regions together, since variants are seldom large."""
    sums = np.sum([layout.fill(sample.nominal) for sample in variant], axis=0)
    variances = np.sum([layout.fill_variance(sample.nominal) for sample in variant], axis=0)
    if min(sums.sum(), nominal.sum()) <= 0:
        raise ColourtagError(f"'{variant[0].name}' or its process has no jet in the fitted range")

    # A variant may lack some decays of its process, so it is compared with the same mixture of regions.
    region_ratio = _ratio(layout.by_region(sums).sum(axis=1), layout.by_region(nominal).sum(axis=1), default=0)
    reference = nominal * layout.spread(np.repeat(region_ratio.clip(0), len(layout.cuts.names)))
    shares = _limited(_ratio(layout.by_region(sums).sum(axis=0), layout.by_region(reference).sum(axis=0)))
    shares_spectrum = layout.spread(np.tile(shares, len(layout.regions)))
    reference = reference * shares_spectrum

    by_axis: dict[Axis, list[Slot]] = {}
    for slot in layout.slots:
        by_axis.setdefault(slot.region.axis, []).append(slot)
    unit = variances.sum() / sums.sum()
    common_shape = _shape_ratios(sums / unit, reference / unit, list(by_axis.values()))
    shape = _shape_ratios(sums / unit, reference / unit, layout.alike())
    return VariantRatios(shares_spectrum, common_shape, shape)


def _shape_ratios(counts: np.ndarray, reference: np.ndarray, groups: Sequence[Sequence[Slot]]) -> np.ndarray:
    """For each group of categories, the exponential of a parabola that best turns the reference into the counts."""
    ratios = np.ones(len(counts))
    for slots in groups:
        bins = np.array([np.r_[slot.fine_bins] for slot in slots])
        observed = counts[bins].sum(axis=0)
        unchanged = reference[bins].sum(axis=0).clip(0)
        basis = legendre.legvander(_positions(slots[0]), max(SHAPE_TERMS.values()))
        # A Poisson regression by Newton's method. A unit prior on each coefficient keeps a few events from running off.
        coefficients = np.zeros(basis.shape[1])
        for _ in range(RATIO_ITERATIONS):
            expected = unchanged * np.exp(basis @ coefficients)
            gradient = basis.T @ (observed - expected) - coefficients
            information = (basis.T * expected) @ basis + np.eye(len(coefficients))
            coefficients += np.linalg.solve(information, gradient).clip(-1, 1)
        ratios[bins] = _limited(np.exp(basis @ coefficients))
    return ratios


def with_shares(nominal: np.ndarray, shares: np.ndarray, layout: Layout) -> np.ndarray:
    """A spectrum times factors, with each region's yield kept."""
    changed = nominal * shares
    correction = _ratio(layout.by_region(nominal).sum(axis=1), layout.by_region(changed).sum(axis=1))
    return changed * layout.spread(np.repeat(correction, len(layout.cuts.names)))


def variant_shares(name: str, nominal: np.ndarray, ratios: VariantRatios, layout: Layout) -> Variations:
    """The events shared between the ranges of the tagger as a variant has them, and the mirror image of that."""
    up = with_shares(nominal, ratios.shares, layout)
    down = with_shares(nominal, 1 / ratios.shares, layout)
    return {identifier(name): (up, down)}


def variant_shapes(
    variant: str, process: str, nominal: np.ndarray, ratios: VariantRatios, layout: Layout
) -> Variations:
    """As `default_shapes`, with a variant's differences. They are apart from its shares, which data fix at once."""
    factors = {"": ratios.common_shape}
    if layout.cuts.values:
        for number, name in enumerate(layout.cuts.names):
            factors[f"{name}_"] = np.where(in_cut_range(layout, number), ratios.shape / ratios.common_shape, 1)
    return {
        identifier(f"{variant}_shape_{part}{process}"): (
            reshaped(nominal, factor, layout),
            reshaped(nominal, 1 / factor, layout),
        )
        for part, factor in factors.items()
    }


def _ratio(numerator: np.ndarray, denominator: np.ndarray, default: float = 1.0) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.full(numerator.shape, float(default)), where=denominator > 0)


def _limited(ratio: np.ndarray) -> np.ndarray:
    return ratio.clip(1 / LARGEST_VARIANT_RATIO, LARGEST_VARIANT_RATIO)
