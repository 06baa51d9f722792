"""Each check passes with the fit's remedies, and fails without the one that it is about."""

from dataclasses import replace

import numpy as np
import pytest
from toy_models import events, falling, peak_on_background, process, with_process

from colourtag.analysis.statistics import density, toys, validation
from colourtag.analysis.statistics.preparation import prepare
from colourtag.analysis.statistics.templates import MassShifts
from colourtag.analysis.statistics.validation import Validation


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr(validation, "RANDOM_VARIABLES", 2)


def sparse_samples(**settings):
    """Twelve regions, each with few simulated events, and a background with a variant that peaks under the signal."""
    fit_inputs = replace(peak_on_background(0, regions=12, size=2, **settings), mass_shifts=MassShifts(0.02, 0.05))
    random = np.random.default_rng(1)
    mass, score = falling(random, 30_000), random.beta(1, 3, 30_000)
    bulge = np.exp(-0.5 * (score > 0.5) * ((mass - 125) / 75) ** 2)
    variant = process("other", mass, bulge, score, random.integers(12, size=30_000), 12).samples
    return with_process(fit_inputs, "background", variants={"other": variant})


def failing(fit_inputs, *steps):
    checker = Validation(prepare(fit_inputs))
    checks = [check for step in steps for check in getattr(checker, step)()] if steps else checker.all_checks()
    assert checks
    return {check["name"] for check in checks if not check["passes"]}


def test_all_checks_pass_with_the_remedies():
    assert failing(sparse_samples()) == set()


def test_without_smoothing_noise_counts_as_sensitivity():
    checks = failing(sparse_samples(smoothing=False), "bins", "random_tagger", "random_variable")
    assert checks == {"finer bins", "random tagger", "random variable", "over-constrained nuisances"}


def test_without_shape_uncertainties_a_variant_gives_a_false_signal():
    assert failing(sparse_samples(shape_uncertainty=0), "false_signals") == {"false signal: other"}


def test_too_much_smoothing_loses_the_injected_signal(monkeypatch):
    monkeypatch.setattr(density, "STRENGTHS", [0.3])
    assert failing(sparse_samples(), "injected_signals") == {"injected signals"}


def test_toys_that_scatter_more_than_the_model_allows_fail(monkeypatch):
    draw = toys.draw

    def overdispersed(likelihood, truth, random):
        return draw(likelihood, truth._replace(counts=random.gamma(truth.counts / 4, 4)), random)

    monkeypatch.setattr(toys, "draw", overdispersed)
    monkeypatch.setattr(validation, "TOYS", 150)
    assert failing(peak_on_background(0, regions=1), "toys") >= {"width of pulls", "coverage of limits"}


def test_a_small_simulation_has_too_large_an_error():
    assert failing(peak_on_background(0, size=0.1), "mc_error") == {"MC error"}


def test_random_numbers_are_even_and_stay_with_their_events():
    sample = events("s", np.zeros(10_000), 1)
    first, second = validation.random_numbers(sample, 0), validation.random_numbers(sample, 1)
    np.testing.assert_allclose(np.sort(first), np.linspace(0, 1, 10_000), atol=0.02)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04
    np.testing.assert_array_equal(validation.random_numbers(sample.where(second > 0.5), 0), first[second > 0.5])
