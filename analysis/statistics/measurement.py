"""The fit of the signal strength."""

from collections.abc import Collection
from typing import NamedTuple, TypedDict

import numpy as np

from colourtag.analysis.statistics import inference
from colourtag.analysis.statistics.goodness import Goodness, goodness_of_fit
from colourtag.analysis.statistics.inference import Impact
from colourtag.analysis.statistics.likelihood import STRENGTH, Likelihood, Point
from colourtag.analysis.statistics.limits import Limits, limits
from colourtag.analysis.statistics.model import SIGNAL_STRENGTH, Counts, Model, Template, asimov_counts
from colourtag.analysis.statistics.preparation import Prepared
from colourtag.analysis.statistics.sensitivity import sensitivity

SIGNAL_AS_BACKGROUND = (1.5, 1 / 1.5)  # the uncertainty of the signal's rate in a cross-check


class Strength(TypedDict):
    """All are None if the model does not describe the data."""

    signal_strength: float | None
    error: float | None
    interval: list[float] | None
    error_from_data_statistics: float | None
    error_without_simulation_statistics: float | None


class CrossCheck(TypedDict):
    processes: list[str]
    signal_strength: float
    error: float
    expected_significance: float
    expected_significance_mc_error: float
    observed_significance: float | None
    observed_significance_mc_error: float | None


class Measurement(Strength, Limits):
    expected_significance: float
    expected_significance_mc_error: float
    cost_of_simulation_statistics: float
    goodness_of_fit: Goodness
    ranking: list[Impact]
    cross_check: CrossCheck | None


class Fitted(NamedTuple):
    """A measurement, with what its plots and files need."""

    measurement: Measurement
    counts: Counts  # the data, and Asimov data where there are none
    likelihood: Likelihood
    best: Point


def measure(prepared: Prepared, injected: float, cross_check_processes: Collection[str] = ()) -> Fitted:
    """Fit a model. If it does not describe its data, there is no signal strength and nothing observed.

    Args:
        prepared: the model and its data.
        injected: the signal strength of the Asimov data, in the categories that have no data or are blind.
        cross_check_processes: the backgrounds that a second fit takes as the signal.
    """
    model = prepared.model
    expected = sensitivity(model, Likelihood(model))
    counts, goodness = _counts_and_goodness(prepared, injected)
    likelihood = Likelihood(model, counts)
    best = likelihood.fit(likelihood.observed)

    is_good = goodness["describes_data"]
    is_observed = is_good and prepared.is_observed
    measurement = Measurement(
        **_strength(likelihood, best, is_good),
        **limits(likelihood, likelihood.observed if is_observed else None, prepared.templates.inputs.settings.toys),
        expected_significance=expected.significance.value,
        expected_significance_mc_error=expected.significance.error,
        cost_of_simulation_statistics=expected.mc_cost,
        goodness_of_fit=goodness,
        ranking=inference.ranking(likelihood, likelihood.observed, best),
        cross_check=_cross_check(model, counts, cross_check_processes, is_observed) if is_good else None,
    )
    return Fitted(measurement, counts, likelihood, best)


def _counts_and_goodness(prepared: Prepared, injected: float) -> tuple[Counts, Goodness]:
    """Blind categories get what is expected there after a fit of the others, which alone are tested."""
    model = prepared.model
    if prepared.is_observed:
        likelihood = Likelihood(model, prepared.data)
        return prepared.data, goodness_of_fit(model, likelihood, likelihood.observed)

    whole = Likelihood(model)
    if not prepared.data:
        freedom = whole.prediction.bin_count - int(whole.parameters.is_free.sum())
        perfect = Goodness(chi2=0.0, degrees_of_freedom=freedom, p_value=1.0, regions={}, describes_data=True)
        return asimov_counts(model, injected), perfect

    visible = {name: category for name, category in model.items() if name in prepared.data}
    likelihood = Likelihood(visible, prepared.data)
    fixed = {STRENGTH: injected}
    fitted = dict(zip(likelihood.parameters.names, likelihood.fit(likelihood.observed, fixed).values, strict=True))
    nominal = zip(whole.parameters.names, whole.parameters.start, strict=True)
    values = np.array([fitted.get(name, start) for name, start in nominal])
    expected = whole.prediction.by_bin(whole.prediction.yields(values).cells).clip(0)
    counts = {name: prepared.data.get(name, expected[bins]) for name, bins in whole.prediction.bins.items()}
    return counts, goodness_of_fit(visible, likelihood, likelihood.observed, fixed)


def _strength(likelihood: Likelihood, best: Point, is_good: bool) -> Strength:
    if not is_good:
        return Strength(
            signal_strength=None,
            error=None,
            interval=None,
            error_from_data_statistics=None,
            error_without_simulation_statistics=None,
        )
    without_mc = likelihood.without_mc_uncertainty()
    return Strength(
        signal_strength=best.strength,
        error=likelihood.strength_error(best),
        interval=inference.interval(likelihood, likelihood.observed, best),
        error_from_data_statistics=without_mc.strength_error(best, fixed=~likelihood.parameters.is_free),
        error_without_simulation_statistics=without_mc.strength_error(best),
    )


def _cross_check(model: Model, counts: Counts, processes: Collection[str], is_observed: bool) -> CrossCheck | None:
    """The fit with other processes as the signal, and the signal as a background."""

    def recast(template: Template) -> Template:
        if template.is_signal:
            return template._replace(
                factor=None, rates={**template.rates, "signal_normalisation": SIGNAL_AS_BACKGROUND}
            )
        if template.process not in processes:
            return template
        rates = {name: pair for name, pair in template.rates.items() if name != f"normalisation_{template.process}"}
        return template._replace(factor=SIGNAL_STRENGTH, variance=None, rates=rates)

    recast_model = {
        name: category._replace(templates={key: recast(template) for key, template in category.templates.items()})
        for name, category in model.items()
    }
    if not any(category.signal.any() for category in recast_model.values()):
        return None
    likelihood = Likelihood(recast_model, counts)
    best = likelihood.fit(likelihood.observed)
    expected = inference.expected_significance(likelihood)
    observed = inference.observed_significance(likelihood, likelihood.observed) if is_observed else None
    return CrossCheck(
        processes=list(processes),
        signal_strength=best.strength,
        error=likelihood.strength_error(best),
        expected_significance=expected.value,
        expected_significance_mc_error=expected.error,
        observed_significance=observed.value if observed else None,
        observed_significance_mc_error=observed.error if observed else None,
    )
