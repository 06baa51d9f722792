"""Signals of several masses, each tested as an alternative to the others."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from colourtag.analysis.statistics.likelihood import STRENGTH, Likelihood
from colourtag.analysis.statistics.limits import Limits, limits
from colourtag.analysis.statistics.model import Counts, Model
from colourtag.analysis.statistics.preparation import Prepared
from colourtag.analysis.statistics.sensitivity import sensitivity
from colourtag.common.errors import ColourtagError

GAUSSIAN_TOYS = 20_000


class ScanPoint(Limits):
    """One mass. The limits in picobarns are those on the signal strength times `cross_section_pb`."""

    mass_gev: float
    processes: list[str]
    cross_section_pb: float
    expected_significance: float
    expected_significance_mc_error: float
    expected_limits_pb: list[float]
    observed_limit_pb: float | None
    local_p_value: float | None


class Scan(TypedDict):
    """The global p-value is the chance of an excess as large as the largest one, at any of the masses."""

    points: list[ScanPoint]
    largest_excess_gev: float | None
    global_p_value: float | None
    global_significance: float | None


def scan(prepared: Prepared, cross_sections_pb: Mapping[float, float], is_observed: bool) -> Scan:
    """Set a limit at each mass.

    Args:
        prepared: the model, with the signals of all masses.
        cross_sections_pb: by mass, the σ × BR that a signal strength of 1 stands for.
        is_observed: whether to give observed results as well as expected ones.
    """
    inputs = prepared.templates.inputs
    counts = prepared.data if is_observed else None
    points = [_point(prepared, mass, cross_sections_pb[mass], counts) for mass in inputs.masses]
    if not is_observed:
        return Scan(points=points, largest_excess_gev=None, global_p_value=None, global_significance=None)

    largest = max(points, key=lambda point: point["observed_significance"] or 0)
    correlation = significance_correlation([prepared.at_mass(mass) for mass in inputs.masses])
    log_p_value = global_log_p_value(largest["observed_significance"] or 0, correlation)
    return Scan(
        points=points,
        largest_excess_gev=largest["mass_gev"],
        global_p_value=float(np.exp(log_p_value)),
        global_significance=max(0.0, -float(ndtri_exp(log_p_value))),
    )


def _point(prepared: Prepared, mass: float, cross_section_pb: float, counts: Counts | None) -> ScanPoint:
    inputs = prepared.templates.inputs
    model = prepared.at_mass(mass)
    if not any(category.signal.any() for category in model.values()):
        raise ColourtagError(f"no jet of the signal of {mass:g} GeV lies in the fitted range")
    likelihood = Likelihood(model, counts)
    expected = sensitivity(model, likelihood).significance
    result = limits(likelihood, likelihood.observed if counts else None, inputs.settings.toys)
    limit = result["observed_limit"]
    significance = result["observed_significance"]
    return ScanPoint(
        mass_gev=mass,
        processes=[name for name, process in inputs.processes.items() if process.mass == mass],
        cross_section_pb=cross_section_pb,
        expected_significance=expected.value,
        expected_significance_mc_error=expected.error,
        expected_limits_pb=[cross_section_pb * value for value in result["expected_limits"]],
        observed_limit_pb=None if limit is None else cross_section_pb * limit,
        local_p_value=None if significance is None else float(ndtr(-significance)),
        **result,
    )


def significance_correlation(models: list[Model]) -> np.ndarray:
    """The correlation, without signal, of the signed significances of models that share their backgrounds.

    To first order each significance is a linear function of the counts and of the constraints' centres.
    """
    by_bin = []
    by_constraint = []
    for model in models:
        likelihood = Likelihood(model)
        data = likelihood.asimov(0)
        truth = likelihood.at(data.centres, data)
        covariance = likelihood.covariance(truth)[STRENGTH]
        response = covariance / np.sqrt(covariance[STRENGTH])
        by_bin.append(likelihood.slopes(truth) @ response / np.sqrt(likelihood.bin_variances(truth)))
        parameters = likelihood.parameters
        by_constraint.append(dict(zip(parameters.names, response * ~parameters.is_free, strict=True)))
    names = sorted(set().union(*by_constraint))
    responses = np.hstack([by_bin, [[entry.get(name, 0.0) for name in names] for entry in by_constraint]])
    responses /= np.linalg.norm(responses, axis=1, keepdims=True)
    return responses @ responses.T


def global_log_p_value(significance: float, correlation: np.ndarray) -> float:
    """ln of the chance that any of some correlated unit Gaussians exceeds a value.

    Each toy is made to exceed it at one mass, and counts for 1 over the number of masses at which it does. That is as
    precise for a large excess as for a small one.
    """
    random = np.random.default_rng(0)
    masses = len(correlation)
    chosen = np.arange(GAUSSIAN_TOYS) % masses
    excess = -ndtri_exp(log_ndtr(-significance) - random.exponential(size=GAUSSIAN_TOYS))
    free = random.multivariate_normal(np.zeros(masses), correlation, GAUSSIAN_TOYS, check_valid="ignore")
    toys = free + correlation[chosen] * (excess - free[np.arange(GAUSSIAN_TOYS), chosen])[:, np.newaxis]
    trials = masses * np.mean(1 / np.sum(toys >= significance, axis=1).clip(1))
    return min(float(log_ndtr(-significance) + np.log(trials)), 0.0)
