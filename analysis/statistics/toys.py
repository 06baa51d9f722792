"""Significances and limits from toys, for fits in which too few events count for the asymptotic formulae.

Toys are drawn from several hypotheses and reweighted to each of them (importance sampling). So one set of toys serves
every signal strength, and a few hundred give the p-value of any excess.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import logsumexp, ndtr, ndtri_exp

from colourtag.analysis.statistics.inference import BAND, CONFIDENCE, fit_at
from colourtag.analysis.statistics.likelihood import Data, Likelihood
from colourtag.analysis.statistics.metrics import quantiles

FEWEST_EVENTS = 10.0  # equivalent background events, below which the asymptotic formulae are not trusted
STRENGTHS = 7  # at which CLs is found
TIE = 1e-4  # test statistics that differ by less than this are equal, as those of equal counts are


def draw(likelihood: Likelihood, truth: Data, random: np.random.Generator) -> Data:
    """A toy: counts, and centres of all constraints, that scatter around some Asimov data."""
    centres = truth.centres + ~likelihood.parameters.is_free * random.normal(size=len(truth.centres))
    mc_centres = random.normal(truth.mc_centres, np.sqrt(likelihood.mc_variance))
    return Data(random.poisson(truth.counts).astype(float), centres, mc_centres)


def equivalent_events(likelihood: Likelihood, strength: float) -> float:
    """The background of the counting experiment that is as far from Gaussian as this fit is.

    The log-likelihood ratio of a signal strength is a weighted sum of the bins' counts. Its skewness is 1/√b for a
    single bin with a background b, and that defines b for any number of bins.
    """
    background = likelihood.asimov(0).counts
    weights = np.log(likelihood.asimov(strength).counts / background)
    return float((weights**2 @ background) ** 3 / (weights**3 @ background) ** 2)


class _Ensemble(NamedTuple):
    toys: list[Data]
    log_weights: np.ndarray  # a row for each hypothesis, which turns the toys into a sample of it


def _ensemble(likelihood: Likelihood, hypotheses: Sequence[Data], size: int) -> _Ensemble:
    """Toys from each of the hypotheses in turn."""
    random = np.random.default_rng(0)
    rounds = -(-size // len(hypotheses))
    toys = [draw(likelihood, truth, random) for _ in range(rounds) for truth in hypotheses]
    counts, centres, mc_centres = (np.array(part) for part in zip(*toys, strict=True))
    mc_precision = 1 / np.where(likelihood.mc_variance > 0, likelihood.mc_variance, np.inf)

    def log_probability(truth: Data) -> np.ndarray:
        of_counts = counts @ np.log(truth.counts) - truth.counts.sum()
        of_centres = (centres - truth.centres) ** 2 @ ~likelihood.parameters.is_free
        of_mc_centres = (mc_centres - truth.mc_centres) ** 2 @ mc_precision
        return of_counts - (of_centres + of_mc_centres) / 2

    log_probabilities = np.array([log_probability(truth) for truth in hypotheses])
    log_weights = log_probabilities - logsumexp(log_probabilities, axis=0)
    return _Ensemble(toys, log_weights - logsumexp(log_weights, axis=1, keepdims=True))


def _discovery_statistic(likelihood: Likelihood, data: Data) -> float:
    """q₀."""
    best = likelihood.without_negative_signal().fit(data)
    return fit_at(likelihood, data, 0, best).cost - best.cost if best.strength > 0 else 0.0


def significance(likelihood: Likelihood, data: Data, size: int) -> float:
    """The significance of an excess in some data, from this many toys."""
    observed = _discovery_statistic(likelihood, data)
    if observed < TIE:
        return 0.0
    best = likelihood.fit(data)
    hypotheses = [likelihood.asimov(0, fit_at(likelihood, data, 0, best)), likelihood.asimov(best.strength, best)]
    ensemble = _ensemble(likelihood, hypotheses, size)
    statistics = np.array([_discovery_statistic(likelihood, toy) for toy in ensemble.toys])
    is_as_extreme = statistics >= min(observed, statistics.max()) - TIE
    log_p_value = min(float(logsumexp(ensemble.log_weights[0, is_as_extreme])), np.log(0.5))
    return float(abs(ndtri_exp(log_p_value)))


def _limit_statistics(likelihood: Likelihood, data: Data, strengths: np.ndarray) -> np.ndarray:
    """q̃ at each of some ascending signal strengths."""
    best = likelihood.without_negative_signal().fit(data)
    statistics = np.zeros(len(strengths))
    near = best
    for number in np.flatnonzero(strengths > best.strength):
        near = fit_at(likelihood, data, strengths[number], near)
        statistics[number] = near.cost - best.cost
    return statistics


def limits(likelihood: Likelihood, data: Data, guesses: Sequence[float], size: int) -> tuple[list[float], float]:
    """CLs upper limits from toys.

    Args:
        likelihood: of the model.
        data: the toys' nuisances are those that fit them.
        guesses: the asymptotic limits, which say where to look.
        size: the number of toys.

    Returns:
        The limits that are expected without signal, at each of the standard deviations in BAND, and that of the data.
    """
    # No CLs limit lies below about three signal events, though an asymptotic one may.
    one_event = 1 / (likelihood.asimov(1).counts - likelihood.asimov(0).counts).sum()
    strengths = np.geomspace(max(0.8 * min(guesses), 2 * one_event), max(1.3 * max(guesses), 6 * one_event), STRENGTHS)
    best = likelihood.without_negative_signal().fit(data)
    hypotheses = [likelihood.asimov(mu, fit_at(likelihood, data, mu, best)) for mu in (0, *strengths)]
    # Bands need the tails of the toys without signal, so those are drawn more often.
    ensemble = _ensemble(likelihood, [*hypotheses, hypotheses[0], hypotheses[0]], size)
    without_signal, *with_signal = np.exp(ensemble.log_weights[: len(hypotheses)])
    statistics = np.array([_limit_statistics(likelihood, toy, strengths) for toy in ensemble.toys]).T
    observed = _limit_statistics(likelihood, data, strengths)

    log_cls = []
    for number, toy_statistics in enumerate(statistics):
        thresholds = [*quantiles(toy_statistics, without_signal, ndtr(-np.array(BAND))), observed[number]]
        is_as_extreme = toy_statistics >= np.minimum(thresholds, toy_statistics.max())[:, np.newaxis] - TIE
        log_cls.append(np.log((is_as_extreme @ with_signal[number]).clip(1e-300) / (is_as_extreme @ without_signal)))
    *expected, observed_limit = (_crossing(strengths, curve) for curve in np.transpose(log_cls))
    return sorted(expected), observed_limit


def _crossing(strengths: np.ndarray, log_cls: np.ndarray) -> float:
    """Where ln CLs, which is 0 without signal, falls to the confidence level's."""
    falling = np.minimum.accumulate([0, *log_cls]) - 1e-9 * np.arange(len(log_cls) + 1)
    return float(make_interp_spline(-falling, [0, *strengths], k=1)(-np.log(1 - CONFIDENCE)))
