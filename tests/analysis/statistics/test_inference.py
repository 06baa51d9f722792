"""Significances, limits and their errors, against pyhf and against exact answers."""

from dataclasses import replace

import numpy as np
import pyhf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm, poisson
from toy_models import counting, in_pyhf, peak_on_background, with_process

from colourtag.analysis.statistics import inference, toys
from colourtag.analysis.statistics.goodness import goodness_of_fit
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.limits import limits
from colourtag.analysis.statistics.model import asimov_counts
from colourtag.analysis.statistics.templates import MassShifts, Templates


@pytest.fixture(scope="module")
def model():
    """It has every kind of nuisance."""
    fit_inputs = with_process(peak_on_background(0, regions=1), "signal", rate_uncertainties={"rate": (1.2, 0.9)})
    return Templates(replace(fit_inputs, mass_shifts=MassShifts(0.02, 0.05))).model()


@given(seed=st.integers(0, 1000))
def test_the_likelihood_is_pyhfs_and_its_slopes_are_right(model, seed):
    random = np.random.default_rng(seed)
    counts = {name: random.poisson(expected).astype(float) for name, expected in asimov_counts(model, 1).items()}
    likelihood = Likelihood(model, counts)
    pyhf_model, data, parameters = in_pyhf(model, counts)
    start = likelihood.parameters.start
    points = [likelihood.at(start + random.uniform(-0.9, 1.5, len(start)), likelihood.observed) for _ in range(2)]

    costs = [-2 * pyhf_model.logpdf(parameters(point), data)[0] for point in points]
    assert points[0].cost - points[1].cost == pytest.approx(costs[0] - costs[1], rel=1e-6)

    point, prediction = points[0], likelihood.prediction
    weights = likelihood.cell_weights(point.mc_factors)
    for slope, step in zip(likelihood.slopes(point).T, 1e-6 * np.eye(len(start)), strict=True):
        change = prediction.yields(point.values + step).cells - prediction.yields(point.values - step).cells
        np.testing.assert_allclose(slope, prediction.by_bin(change * weights) / 2e-6, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("strength", [1.0, -0.25])
def test_limits_are_pyhfs_also_where_the_best_fit_is_negative(model, strength):
    counts = {name: expected.round() for name, expected in asimov_counts(model, strength).items()}
    likelihood = Likelihood(model, counts)
    pyhf_model, data, _ = in_pyhf(model, counts)
    limit = inference.observed_limit(likelihood, likelihood.observed).value
    assert pyhf.infer.hypotest(limit, data, pyhf_model, test_stat="qtilde") == pytest.approx(0.05, rel=0.05)


def test_mc_errors_are_the_spread_of_other_samples_and_noise_gives_no_significance():
    def results(seed, size=1.0, **settings):
        return Likelihood(Templates(peak_on_background(seed, size=size, **settings)).model())

    # A hundred times the events, with the MC statistical uncertainty of the small samples.
    large = results(0, size=100)
    large.mc_variance = 100 * large.mc_variance
    truth = inference.expected_significance(large).value

    likelihoods = [results(seed) for seed in range(1, 41)]
    significances = np.array([inference.expected_significance(likelihood) for likelihood in likelihoods])
    assert significances[:, 0].mean() == pytest.approx(truth, rel=0.04)
    assert significances[:, 1].mean() == pytest.approx(significances[:, 0].std(), rel=0.3)
    medians = np.array([inference.expected_limits(likelihood)[2] for likelihood in likelihoods[:20]])
    assert medians[:, 1].mean() == pytest.approx(medians[:, 0].std(), rel=0.35)


def exact_limit(count, signal, background):
    def cls(strength):
        return poisson.cdf(count, background + strength * signal) / poisson.cdf(count, background)

    return brentq(lambda strength: cls(strength) - 0.05, 0, 100)


@pytest.mark.parametrize("count", [0, 5])
def test_with_few_events_results_come_from_toys_and_are_poissons(count):
    likelihood = Likelihood({"all": counting(2, 0.5)}, {"all": np.array([float(count)])})
    result = limits(likelihood, likelihood.observed, toy_count=500)
    assert result["method"] == "toys" and result["equivalent_events"] == pytest.approx(0.5)
    assert result["observed_limit"] == pytest.approx(exact_limit(count, 2, 0.5), rel=0.08)
    assert result["expected_limits"] == pytest.approx([exact_limit(n, 2, 0.5) for n in (0, 0, 0, 1, 2)], rel=0.1)
    assert result["observed_significance"] == pytest.approx(max(norm.isf(poisson.sf(count - 1, 0.5)), 0), abs=0.07)

    unchecked = limits(likelihood, likelihood.observed, toy_count=0)
    assert unchecked["method"] == "unchecked" and unchecked["expected_limits"][0] < 0.5 * exact_limit(0, 2, 0.5)


def test_many_bins_of_few_events_add_up():
    likelihood = Likelihood({"all": counting(np.full(60, 0.2), np.full(60, 0.5))})
    result = limits(likelihood, None, toy_count=500)
    assert result["method"] == "asymptotic" and result["equivalent_events"] == pytest.approx(30)


def test_goodness_is_calibrated_where_bins_have_few_events():
    model = {"all": counting(np.full(200, 0.001), np.full(200, 0.3))}
    likelihood = Likelihood(model)
    random = np.random.default_rng(1)
    tests = [goodness_of_fit(model, likelihood, toys.draw(likelihood, likelihood.observed, random)) for _ in range(8)]
    assert all(test["describes_data"] for test in tests)
    assert np.mean([test["p_value"] for test in tests]) == pytest.approx(0.5, abs=0.2)
    assert np.mean([test["chi2"] for test in tests]) < 180, "a χ² of 199 degrees of freedom would be too lenient"


def test_one_empty_region_cannot_hide_among_many_good_bins():
    large = counting(np.linspace(0, 1, 300), np.full(300, 100), "large")
    model = {"large": large, "small": counting(np.zeros(30), np.ones(30), "small")}
    likelihood = Likelihood(model, asimov_counts(model, 1) | {"small": np.zeros(30)})
    test = goodness_of_fit(model, likelihood, likelihood.observed)
    assert test["p_value"] > 0.9 and test["regions"]["large"] > 0.9
    assert test["regions"]["small"] < 1e-4 and not test["describes_data"]
