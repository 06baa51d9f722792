"""The numbers of results.json."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from colourtag.analysis.statistics import inference, simulation_size
from colourtag.analysis.statistics.inference import STRENGTH
from colourtag.analysis.statistics.likelihood import PULL_LIMIT, Likelihood
from colourtag.analysis.statistics.templates import Category
from colourtag.analysis.statistics.workspace import workspace
from colourtag.common.errors import ColourtagError
from colourtag.fitting.contributions import identifier
from colourtag.fitting.model import NO_TAGGER, Model
from colourtag.processors.storage.run_folder import Run

Categories = Mapping[str, Category]
LEAST_P_VALUE = 1e-3
LUMINOSITIES_FB = (30, 70, 139, 300, 700, 1500, 3000)
OF_A_GOOD_FIT = (
    *("signal_strength", "error", "interval", "error_from_data_statistics", "error_without_simulation_statistics"),
    *("observed_significance", "observed_limit"),
)


def asimov(categories: Categories, signal_strength: float) -> dict[str, np.ndarray]:
    return {name: category.expected(signal_strength) for name, category in categories.items()}


def expectation(run: Run, categories: Categories) -> tuple[Likelihood, dict[str, float]]:
    """The expected significance, unless the size of the simulation decides it."""
    lacking = [name for name, category in categories.items() if not category.expected(0).all()]
    if lacking:
        raise _too_little(run, categories, f"the category '{lacking[0]}' has no simulated background")
    likelihood = Likelihood(workspace(categories, asimov(categories, 1)))
    found, ample = map(inference.expected_significance, (likelihood, likelihood.with_ample_simulation()))
    if (cost := 1 - found / ample if ample else 0.0) > simulation_size.LARGEST_COST:
        raise _too_little(run, categories, f"the simulation's statistics take {cost:.0%} of the significance")
    return likelihood, {"expected_significance": found, "cost_of_simulation_statistics": cost}


def _too_little(run: Run, categories: Categories, cause: str) -> ColourtagError:
    factors = list(simulation_size.growth_needed(categories).items())
    needs = []
    for sample, factor in [item for item in factors[:4] if item[1] > 1.5] or factors[:1]:
        events = run.info["samples"][sample]["events"]
        needs.append(
            f"'{sample}' needs about {float(f'{events * max(factor - 1, 1):.1g}'):,.0f} more than its {events:,}"
        )
    return ColourtagError(f"{run.path}: too few simulated events for a fit: {cause}. {'; '.join(needs)}.")


def comparison(model: Model) -> dict[str, Any]:
    """Each discriminant's expected significance, or None where the simulation is too small; and its projection."""
    significances: dict[str, float | None] = {}
    reach: dict[str, list[float]] = {}
    factors = np.array(LUMINOSITIES_FB) / model.settings.normalisation.luminosity_fb
    for name in [NO_TAGGER, *model.columns]:
        try:
            likelihood, expected = expectation(model.run, model.categories(model.cuts(name)))
            reach[name] = [inference.expected_significance(likelihood.with_ample_simulation(f)) for f in factors]
            significances[name] = expected["expected_significance"]
        except ColourtagError:
            significances[name] = None
    return {"comparison": significances, "reach": {"luminosity_fb": list(LUMINOSITIES_FB), "significance": reach}}


def measurement(likelihood: Likelihood, is_asimov: bool) -> dict[str, Any]:
    """A fit that does not describe its data gives no signal strength, significance or limit."""
    data = likelihood.observed
    best = likelihood.fit(data)
    goodness = inference.goodness(likelihood, data, best)
    at_limit = np.any(np.abs(best.values[~likelihood.is_free]) > 0.99 * PULL_LIMIT)
    is_good = bool(goodness.p_value > LEAST_P_VALUE and not at_limit)
    found = dict.fromkeys(OF_A_GOOD_FIT) | {
        "goodness_of_fit": goodness._asdict() | {"describes_data": is_good},
        "expected_limits": inference.expected_limits(likelihood),
        "ranking": [impact._asdict() for impact in inference.ranking(likelihood, data, best)],
    }
    if is_good:
        from_data, without_simulation = inference.error_parts(likelihood, data, best)
        found |= {
            "signal_strength": float(best.values[STRENGTH]),
            "error": float(best.errors[STRENGTH]),
            "interval": inference.interval(likelihood, data, best),
            "error_from_data_statistics": from_data,
            "error_without_simulation_statistics": without_simulation,
        }
    if is_good and not is_asimov:
        found["observed_significance"] = inference.significance(likelihood, data)
        found["observed_limit"] = inference.observed_limit(likelihood, data)
    return found


def cross_check(model: Model, categories: Categories, counts: Mapping[str, np.ndarray], is_asimov: bool) -> Any:
    """The fit with other processes as the signal, and the signal as a background that is known to 50%."""
    chosen = [name for name in map(identifier, model.settings.fit.cross_check) if name in model.processes]
    recast = {}
    for name, category in categories.items():
        templates = {key: item._replace(is_signal=False) for key, item in category.templates.items()}
        for key, item in category.templates.items():
            if key in chosen:
                rates = {nuisance: pair for nuisance, pair in item.rates.items() if nuisance != f"normalisation_{key}"}
                templates[key] = item._replace(is_signal=True, floats=False, rates=rates)
            elif item.is_signal:
                templates[key] = templates[key]._replace(rates=item.rates | {"signal_normalisation": (1.5, 1 / 1.5)})
        recast[name] = category._replace(templates=templates)
    if not any(item.is_signal for category in recast.values() for item in category.templates.values()):
        return None
    likelihood = Likelihood(workspace(recast, counts))
    best = likelihood.fit(likelihood.observed)
    return {
        "processes": chosen,
        "signal_strength": float(best.values[STRENGTH]),
        "error": float(best.errors[STRENGTH]),
        "expected_significance": inference.expected_significance(likelihood),
        "observed_significance": None if is_asimov else inference.significance(likelihood, likelihood.observed),
    }
