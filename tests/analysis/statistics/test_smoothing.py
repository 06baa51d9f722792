import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from toy_models import AXIS, events, falling

from colourtag.analysis.statistics.categories import Cuts, Layout, Region
from colourtag.analysis.statistics.density import smooth_density
from colourtag.analysis.statistics.pooling import pools
from colourtag.analysis.statistics.smoothing import Smoother

EDGES = np.linspace(50, 200, 46)


def histograms(values, weights=1.0, edges=EDGES):
    weights = np.broadcast_to(weights, len(values))
    return [np.histogram(values, edges, weights=weights**power)[0] for power in (1, 2)]


def smooth(values, weights=1.0, edges=EDGES):
    return smooth_density(*histograms(values, weights, edges), edges).shape


def test_noise_goes():
    random = np.random.default_rng(0)
    truth = -np.diff(np.exp(-EDGES / 80))
    truth /= truth.sum()
    chi2 = [300 * np.sum((smooth(falling(random, 300)) - truth) ** 2 / truth) for _ in range(10)]
    assert np.mean(chi2) < 3, "the histogram itself has 44"


def test_a_narrow_peak_keeps_its_height():
    random = np.random.default_rng(0)
    truth = 0.8 * np.diff(norm.cdf(EDGES, 125, 5)) + 0.2 / 45
    shapes = [smooth(np.append(random.normal(125, 5, 160), random.uniform(50, 200, 40))) for _ in range(10)]
    assert np.mean(shapes, axis=0).max() == pytest.approx(truth.max(), rel=0.07)


def test_an_edge_stays():
    shape = smooth(np.random.default_rng(0).uniform(50, 140, 2000))
    assert shape[EDGES[:-1] >= 140].sum() < 0.01
    assert shape[25] == pytest.approx(1 / 27, rel=0.25)


def test_a_large_sample_comes_back_as_it_is():
    counts = 1e6 * (1.2 + np.sin(np.arange(45)))
    np.testing.assert_allclose(smooth_density(counts, counts, EDGES).shape, counts / counts.sum(), rtol=0.005)


def test_one_heavy_event_makes_no_peak():
    values = np.append(np.random.default_rng(0).uniform(50, 200, 400), 125)
    assert smooth(values, np.append(np.ones(400), 40)).max() < 1.2 / 45


def test_uneven_bins_get_shares_by_their_widths():
    edges = np.geomspace(50, 200, 46)
    shape = smooth(np.random.default_rng(0).uniform(50, 200, 3000), edges=edges)
    np.testing.assert_allclose(shape, np.diff(edges) / 150, rtol=0.05)


def test_regions_are_pooled_only_with_their_like():
    random = np.random.default_rng(1)
    samples = [falling(random, 600, slope) for slope in (40, 400, 40, 400, 40)]
    sums, variances = np.transpose([histograms(values) for values in samples], (1, 0, 2))
    assert sorted(map(sorted, pools(sums, variances))) == [[0, 2, 4], [1, 3]]


@given(seed=st.integers(0, 1000), count=st.sampled_from([1, 3, 30, 300]))
def test_each_category_keeps_its_yield_and_its_variance(seed, count):
    random = np.random.default_rng(seed)
    layout = Layout([Region(name, AXIS) for name in "abc"], Cuts("score", (0.5,)))
    weights = random.lognormal(0, 1, count) * random.choice([1, -1], count, p=[0.9, 0.1])
    sample = events("s", falling(random, count), weights, random.random(count), random.integers(3, size=count), 3)
    sums, variances = layout.fill(sample), layout.fill_variance(sample)
    smoother = Smoother(layout, sums, variances)
    np.testing.assert_allclose(layout.totals(smoother.nominal), layout.totals(sums))
    np.testing.assert_allclose(layout.totals(smoother.variance), layout.totals(variances))
    assert (smoother.nominal[layout.spread(layout.totals(sums) > 0)] >= 0).all()


def test_a_variation_keeps_its_effect_and_loses_its_noise():
    random = np.random.default_rng(0)
    layout = Layout([Region("", AXIS)], Cuts())
    centres = (EDGES[1:] + EDGES[:-1]) / 2

    peak = random.normal(125, 10, 1000)
    smoother = Smoother(layout, *histograms(peak))
    shifted = smoother.varied(histograms(1.02 * peak)[0])
    assert (shifted - smoother.nominal) @ centres / 1000 == pytest.approx(2.5, rel=0.1)

    flat = random.uniform(0, 300, 2000)
    smoother = Smoother(layout, *histograms(flat))
    raw = histograms(1.02 * flat)[0]
    assert np.std(raw / histograms(flat)[0]) > 0.15
    assert np.std(smoother.varied(raw) / smoother.nominal) < 0.02
