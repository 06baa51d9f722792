"""Weighted figures of merit of a score. Negative weights count as they are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

JSD_BINS = 20
BOOTSTRAPS = 50


class Scored(NamedTuple):
    """The jets of one class."""

    score: np.ndarray
    weight: np.ndarray

    def efficiency(self, cut: float) -> float:
        return float(self.weight[self.score > cut].sum() / self.weight.sum())


class Estimate(NamedTuple):
    value: float
    error: float


def quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray | list[float]) -> np.ndarray:
    """The smallest values that have these shares of the total weight at or below them."""
    order = np.argsort(values, kind="stable")
    below = np.maximum.accumulate(np.cumsum(weights[order]))  # negative weights make the sum dip
    return values[order][np.searchsorted(below, np.asarray(shares) * weights.sum()).clip(max=len(values) - 1)]


def cut_for(signal: Scored, efficiency: float) -> float:
    """Jets with a score above this pass."""
    return float(quantiles(signal.score, signal.weight, [1 - efficiency])[0])


def _share_below(sample: Scored, scores: np.ndarray) -> np.ndarray:
    """With ties counted as half."""
    order = np.argsort(sample.score)
    below = np.concatenate([[0], np.cumsum(sample.weight[order])]) / sample.weight.sum()
    ranked = sample.score[order]
    return (below[np.searchsorted(ranked, scores, "left")] + below[np.searchsorted(ranked, scores, "right")]) / 2


def auc(signal: Scored, background: Scored) -> Estimate:
    """The area under the ROC curve, with DeLong's standard error."""
    beats, beaten = _share_below(background, signal.score), 1 - _share_below(signal, background.score)
    area = float(np.average(beats, weights=signal.weight))
    variance = sum(
        np.sum((sample.weight / sample.weight.sum() * (placement - area)) ** 2)
        for sample, placement in ((signal, beats), (background, beaten))
    )
    return Estimate(area, float(np.sqrt(variance)))


def roc(signal: Scored, background: Scored, efficiencies: np.ndarray) -> np.ndarray:
    """The background efficiency at each signal efficiency."""
    return 1 - _share_below(background, quantiles(signal.score, signal.weight, 1 - efficiencies))


def jensen_shannon(one: np.ndarray, other: np.ndarray) -> float:
    """The divergence, in bits, of two spectra. Bins that negative weights pull below zero count as empty."""
    spectra = np.clip([one, other], 0, None)
    if not spectra.sum(axis=1).all():
        return float("nan")
    spectra = spectra / spectra.sum(axis=1, keepdims=True)
    ratio = np.divide(spectra, spectra.mean(axis=0), out=np.ones_like(spectra), where=spectra > 0)
    return float((spectra * np.log2(ratio)).sum() / 2)


def working_point(signal: Scored, background: Scored, masses: dict[str, np.ndarray]) -> dict[str, Estimate]:
    """At 50% signal efficiency: `rej50`, and `jsd_NAME` for each of the background's masses. Errors by bootstrap."""
    edges = np.arange(1, JSD_BINS) / JSD_BINS
    bins = [np.searchsorted(quantiles(mass, background.weight, edges), mass) for mass in masses.values()]
    order = np.argsort(signal.score)  # sorted once, so that each replica's sort is quick
    signal = Scored(signal.score[order], signal.weight[order])

    def figures(resample: Callable[[np.ndarray], np.ndarray]) -> list[float]:
        passes = background.score > cut_for(signal._replace(weight=resample(signal.weight)), 0.5)
        weight = resample(background.weight)
        passed = weight @ passes
        sculpting = [jensen_shannon(*np.bincount(2 * b + passes, weight, 2 * JSD_BINS).reshape(-1, 2).T) for b in bins]
        return [weight.sum() / passed if passed > 0 else float("nan"), *sculpting]

    random = np.random.default_rng(0)
    replicas = [figures(lambda weight: weight * random.exponential(size=len(weight))) for _ in range(BOOTSTRAPS)]
    names = ["rej50", *(f"jsd_{name}" for name in masses)]
    pairs = zip(figures(lambda weight: weight), np.std(replicas, axis=0), strict=True)
    return {name: Estimate(float(value), float(error)) for name, (value, error) in zip(names, pairs, strict=True)}


def toward_signal(values: np.ndarray, sign: int, placeholder: float | None) -> np.ndarray:
    """A column as a score. Jets that have no value come lowest."""
    has_no_value = (values == placeholder) | np.isnan(values)
    return np.where(has_no_value, -np.inf, sign * values.astype(float))


def direction(signal: Scored, background: Scored, placeholder: float | None) -> int:
    """+1 if the signal tends to higher values of a column than the background, else -1."""
    defined = [Scored(*(array[part.score != placeholder] for array in part)) for part in (signal, background)]
    can_tell = all(part.weight.sum() > 0 for part in defined)
    return -1 if can_tell and auc(*defined).value < 0.5 else 1
