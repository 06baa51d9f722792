from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from toy_models import AXIS, falling, inputs, peak_on_background, process, with_process

from colourtag.analysis.statistics import inference, toys
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.measurement import measure
from colourtag.analysis.statistics.model import asimov_counts
from colourtag.analysis.statistics.preparation import prepare
from colourtag.analysis.statistics.scan import global_log_p_value, scan, significance_correlation

MASSES = (80.0, 90.0, 100.0, 130.0, 160.0)


@pytest.fixture(scope="module")
def search():
    random = np.random.default_rng(0)
    processes = {"background": process("background", falling(random, 50_000), 0.1, floats=True)}
    for mass in MASSES:
        name = f"signal{mass:g}"
        processes[name] = process(name, random.normal(mass, 8, 2000), 0.05, is_signal=True, mass=mass)
    return inputs(processes, axis=AXIS.divided(2))


def test_each_mass_is_fitted_alone_and_the_excess_is_found(search):
    alone = {name: search.processes[name] for name in ("background", "signal130")}
    model = prepare(replace(search, processes=alone)).model
    counts = asimov_counts(model, 1.5)
    likelihood = Likelihood(model, counts)

    result = scan(prepare(search, lambda _: counts), dict.fromkeys(MASSES, 0.25), is_observed=True)
    point = result["points"][MASSES.index(130)]
    assert point["processes"] == ["signal130"] and result["largest_excess_gev"] == 130
    limit = inference.observed_limit(likelihood, likelihood.observed).value
    assert point["observed_limit_pb"] == pytest.approx(0.25 * limit, rel=1e-3)
    assert point["local_p_value"] < 1e-3 and 3 < result["global_p_value"] / point["local_p_value"] < len(MASSES)


def test_the_correlation_of_masses_is_that_of_toys(search):
    models = [prepare(search).at_mass(mass) for mass in MASSES]
    likelihoods = [Likelihood(model) for model in models]
    random = np.random.default_rng(0)
    strengths = []
    for _ in range(150):
        toy = toys.draw(likelihoods[0], likelihoods[0].asimov(0), random)
        strengths.append([likelihood.fit(toy).strength for likelihood in likelihoods])
    np.testing.assert_allclose(significance_correlation(models), np.corrcoef(np.transpose(strengths)), atol=0.2)


@pytest.mark.parametrize("significance", [0.5, 3, 7])
def test_global_p_values_of_independent_and_of_equal_tests(significance):
    local = norm.sf(significance)
    independent = np.exp(global_log_p_value(significance, np.eye(10)))
    assert independent == pytest.approx(-np.expm1(10 * np.log1p(-local)), rel=0.02, abs=0)
    assert np.exp(global_log_p_value(significance, np.ones((10, 10)))) == pytest.approx(local, rel=0.02, abs=0)


@pytest.mark.parametrize("factor", [1e-5, 1e4])
def test_a_limit_does_not_depend_on_the_cross_section_that_the_signal_was_given(factor):
    def limit_pb(cross_section):
        fit_inputs = peak_on_background(0, regions=1)
        samples = tuple(sample.scaled(cross_section) for sample in fit_inputs.processes["signal"].samples)
        prepared = prepare(with_process(fit_inputs, "signal", samples=samples, mass=125.0))
        assert measure(prepared, injected=1).measurement["signal_strength"] == pytest.approx(1)
        return scan(prepared, {125.0: cross_section}, is_observed=False)["points"][0]["expected_limits_pb"]

    assert limit_pb(factor) == pytest.approx(limit_pb(1), rel=0.005)
