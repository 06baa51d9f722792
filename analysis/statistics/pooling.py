"""Which regions give a process the same shape, as far as its simulated events can tell."""

import numpy as np
from scipy.special import chdtrc

LEAST_P_VALUE = 0.01  # below it, a region keeps apart from the others
MOST_TEST_BINS = 8
EVENTS_PER_TEST_BIN = 20


def pools(sums: np.ndarray, variances: np.ndarray) -> list[list[int]]:
    """Group regions whose shapes a χ² test finds compatible.

    The region that agrees least with the rest is set aside, until all that remain agree. Those set aside are then
    grouped among themselves in the same way.

    Args:
        sums: the sum of weights, with a row for each region and a column for each bin. Each row's total is positive.
        variances: the sum of squared weights, likewise.

    Returns:
        The numbers of the rows in each group.
    """
    groups = []
    waiting = list(range(len(sums)))
    while waiting:
        group, waiting = waiting, []
        while len(group) > 1:
            p_values = _p_values(sums[group], variances[group])
            if p_values.min() >= LEAST_P_VALUE:
                break
            waiting.append(group.pop(int(p_values.argmin())))
        groups.append(group)
    return groups


def _test_bin_starts(sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Wide bins of about equal content, since the test needs several events in each."""
    unweighted_events = sums.sum() ** 2 / variances.sum()
    count = int(np.clip(unweighted_events / EVENTS_PER_TEST_BIN, 2, MOST_TEST_BINS))
    contents = sums.sum(axis=0).clip(0)
    share_below_centre = (np.cumsum(contents) - contents / 2) / contents.sum()
    test_bins = (count * share_below_centre).astype(int).clip(max=count - 1)
    return np.unique(test_bins, return_index=True)[1]


def _p_values(sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Of each region against all the others together."""
    starts = _test_bin_starts(sums, variances)
    own = np.add.reduceat(sums, starts, axis=1)
    others = own.sum(axis=0) - own
    own_total = own.sum(axis=1, keepdims=True)
    others_total = others.sum(axis=1, keepdims=True).clip(1e-12 * own_total)
    difference = own / own_total - others / others_total

    # A region's own empty bins would claim to have no error, so its variance is shared out as that of all regions is.
    # One heavy event can hold most of that, so no bin gets less than its share of the events.
    pooled_variance = np.add.reduceat(variances.sum(axis=0), starts)
    shares = np.maximum(pooled_variance / pooled_variance.sum(), own.sum(axis=0) / own.sum())
    own_variance = variances.sum(axis=1, keepdims=True)
    others_variance = (variances.sum() - own_variance).clip(0)
    relative_variance = own_variance / own_total**2 + others_variance / others_total**2
    is_filled = shares > 0
    variance = relative_variance * shares[is_filled]

    chi2 = np.sum(difference[:, is_filled] ** 2 / variance, axis=1)
    return chdtrc(max(is_filled.sum() - 1, 1), chi2)
