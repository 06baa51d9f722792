"""A model's limits and observed significance: by the asymptotic formulae where they hold, and else from toys."""

from typing import Literal, TypedDict

from colourtag.analysis.statistics import inference, toys
from colourtag.analysis.statistics.likelihood import Data, Likelihood


class Limits(TypedDict):
    """Limits on the signal strength. What is observed is None without data.

    `method` is "unchecked" where too few events count, and toys were switched off.
    """

    method: Literal["asymptotic", "toys", "unchecked"]
    equivalent_events: float
    expected_limits: list[float]
    expected_limits_mc_errors: list[float]
    observed_limit: float | None
    observed_limit_mc_error: float | None
    observed_significance: float | None
    observed_significance_mc_error: float | None


def limits(likelihood: Likelihood, data: Data | None, toy_count: int) -> Limits:
    """Set the limits.

    Args:
        likelihood: of the model.
        data: the observed data, or None.
        toy_count: how many toys to use if they are needed.
    """
    expected = inference.expected_limits(likelihood)
    limit = inference.observed_limit(likelihood, data) if data else None
    significance = inference.observed_significance(likelihood, data) if data else None
    median = expected[inference.BAND.index(0)].value
    result = Limits(
        method="asymptotic",
        equivalent_events=toys.equivalent_events(likelihood, median),
        expected_limits=[estimate.value for estimate in expected],
        expected_limits_mc_errors=[estimate.error for estimate in expected],
        observed_limit=limit.value if limit else None,
        observed_limit_mc_error=limit.error if limit else None,
        observed_significance=significance.value if significance else None,
        observed_significance_mc_error=significance.error if significance else None,
    )
    if result["equivalent_events"] >= toys.FEWEST_EVENTS:
        return result
    if not toy_count:
        result["method"] = "unchecked"
        return result

    # The MC errors stay those of the asymptotic results.
    result["method"] = "toys"
    guesses = [*result["expected_limits"], limit.value if limit else median]
    result["expected_limits"], observed = toys.limits(likelihood, data or likelihood.asimov(0), guesses, toy_count)
    if data:
        result["observed_limit"] = observed
        result["observed_significance"] = toys.significance(likelihood, data, toy_count)
    return result
