"""V+jets by the flavours of the two subjets, with the pairs of b quarks counted once.

An inclusive sample has the right rate of b pairs, since most come from the shower, but few of them. A sample made for
b pairs has many, at too low a rate. So the rate is taken from the first, and the events from the second.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from colourtag.analysis.statistics.samples import Events, Sample
from colourtag.common.errors import ColourtagError

BOTTOM = 5
CHARM = 4
FEWEST_PAIRS = 25  # unweighted ones, which give their rate to 20%
# Two samples hold different decays if one has this share of its b pairs in regions where the other has next to none.
LARGEST_UNMATCHED_SHARE = 0.05
NEXT_TO_NONE = 0.1
FEWEST_UNMATCHED_PAIRS = 3  # unweighted ones; fewer can be chance


class BPairs(NamedTuple):
    samples: tuple[Sample, ...]
    rate_mc_error: float  # relative


def is_b_pair(events: Events) -> np.ndarray:
    """Without columns of flavours, the fit tags both subjets as b."""
    if "flavour_a" not in events.columns:
        return np.ones(len(events.weight), bool)
    return (events.columns["flavour_a"] == BOTTOM) & (events.columns["flavour_b"] == BOTTOM)


def is_light(events: Events) -> np.ndarray:
    """As ATLAS has it: no b subjet, and at most one c subjet."""
    a = events.columns["flavour_a"]
    b = events.columns["flavour_b"]
    has_bottom = (a == BOTTOM) | (b == BOTTOM)
    is_charm_pair = (a == CHARM) & (b == CHARM)
    return ~has_bottom & ~is_charm_pair


def is_other_heavy(events: Events) -> np.ndarray:
    return ~is_b_pair(events) & ~is_light(events)


def b_pairs(inclusive: Sequence[Sample], dedicated: Sequence[Sample], regions: Sequence[str]) -> BPairs:
    """The b pairs of a process.

    Args:
        inclusive: the samples with jets of any flavour.
        dedicated: the samples made for b pairs. There may be none.
        regions: the names of the regions, for messages.

    Raises:
        ColourtagError: if there are too few pairs to give a rate, or the two kinds of sample fill different regions.
    """
    inclusive_pairs = [sample.where(is_b_pair) for sample in inclusive]
    if not dedicated:
        return BPairs(tuple(inclusive_pairs), 0.0)

    dedicated_pairs = [sample.where(is_b_pair) for sample in dedicated]
    _require_same_regions(inclusive_pairs, dedicated_pairs, regions)
    _require_same_regions(dedicated_pairs, inclusive_pairs, regions)
    rate, relative_error = _rate(inclusive_pairs)
    dedicated_rate, _ = _rate(dedicated_pairs)
    return BPairs(tuple(sample.scaled(rate / dedicated_rate) for sample in dedicated_pairs), relative_error)


def _names(samples: Sequence[Sample]) -> str:
    return " and ".join(f"'{sample.name}'" for sample in samples)


def _unweighted_events(total: float, variance: float) -> float:
    """How many events of equal weight would give a total as precisely."""
    return max(total, 0) ** 2 / variance if variance else 0.0


def _rate(pairs: Sequence[Sample]) -> tuple[float, float]:
    """The expected events, and their relative MC error."""
    weights = np.concatenate([sample.nominal.expected for sample in pairs])
    unweighted = _unweighted_events(weights.sum(), np.sum(weights**2))
    if unweighted < FEWEST_PAIRS:
        raise ColourtagError(
            f"the b pairs of {_names(pairs)} are worth {unweighted:.0f} unweighted events, too few to give their "
            f"rate. Simulate {FEWEST_PAIRS / max(unweighted, 1):.1f} times as many events."
        )
    return float(weights.sum()), float(1 / np.sqrt(unweighted))


def _require_same_regions(pairs: Sequence[Sample], others: Sequence[Sample], regions: Sequence[str]) -> None:
    """One factor scales all regions, so it would move a decay that `others` lack into the regions that they fill."""
    yields = np.sum([sample.nominal.region_yields for sample in pairs], axis=0)
    variances = np.sum([sample.nominal.region_variances for sample in pairs], axis=0)
    other_yields = np.sum([sample.nominal.region_yields for sample in others], axis=0)
    other_variances = np.sum([sample.nominal.region_variances for sample in others], axis=0)
    if min(yields.sum(), other_yields.sum()) <= 0:
        return

    shares = yields / yields.sum()
    is_unmatched = other_yields / other_yields.sum() < NEXT_TO_NONE * shares
    unmatched_share = shares[is_unmatched].sum()
    seen = _unweighted_events(yields[is_unmatched].sum(), variances[is_unmatched].sum())
    missed = unmatched_share * _unweighted_events(other_yields.sum(), other_variances.sum())
    if unmatched_share > LARGEST_UNMATCHED_SHARE and min(seen, missed) > FEWEST_UNMATCHED_PAIRS:
        region = regions[int(np.argmax(shares * is_unmatched))]
        raise ColourtagError(
            f"{unmatched_share:.0%} of the b pairs of {_names(pairs)} lie in regions such as '{region}', which "
            f"{_names(others)} cannot fill. Give inclusive and b-pair samples for the same decays."
        )
