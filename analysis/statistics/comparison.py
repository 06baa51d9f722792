"""The expected significance with each tagger and at each luminosity, by the rules of the main fit."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypedDict

import numpy as np

from colourtag.analysis.statistics.categories import Cuts
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.metrics import Estimate
from colourtag.analysis.statistics.model import Model
from colourtag.analysis.statistics.preparation import DataEvents, Prepared, prepare
from colourtag.analysis.statistics.sensitivity import sensitivity
from colourtag.analysis.statistics.templates import FitInputs
from colourtag.common.errors import ColourtagError

NO_TAGGER = "none"
LUMINOSITIES_FB = (30, 70, 139, 300, 700, 1500, 3000)


class Reach(TypedDict):
    """By tagger, a value for each luminosity. It is None where the fit would refuse."""

    luminosity_fb: list[int]
    significance: dict[str, list[float | None]]
    mc_error: dict[str, list[float | None]]


class Comparison(TypedDict):
    comparison: dict[str, float | None]
    comparison_mc_errors: dict[str, float | None]
    reach: Reach


def signal_efficiencies(inputs: FitInputs) -> list[float]:
    """Those at which any other tagger is cut: what the fit's own cuts keep."""
    if inputs.settings.cut is not None and inputs.cuts.values:
        return inputs.cuts.efficiencies(inputs.signals)
    return np.atleast_1d(inputs.settings.signal_efficiency).tolist()


def compare(main: Prepared, taggers: Mapping[str, Cuts], data: DataEvents | None, luminosity_fb: float) -> Comparison:
    """Compare taggers.

    Args:
        main: the main fit. Its own tagger keeps its cuts.
        taggers: by name, the column of each. Cuts without a column stand for no tagger.
        data: they matter only where a background is taken from them.
        luminosity_fb: that of the main fit.
    """
    inputs = main.templates.inputs
    efficiencies = signal_efficiencies(inputs)

    def model_with(tagger: Cuts) -> Model:
        if tagger.column == inputs.cuts.column:
            return main.model
        cuts = tagger.keeping(efficiencies, inputs.signals) if tagger.column else tagger
        return prepare(replace(inputs.without_other_masses(), cuts=cuts), data if inputs.from_data else None).model

    factors = [1.0, *(luminosity / luminosity_fb for luminosity in LUMINOSITIES_FB)]
    values = {}
    errors = {}
    for name, tagger in taggers.items():
        estimates: list[Estimate | None] = [None] * len(factors)
        with suppress(ColourtagError):
            estimates = _significances(model_with(tagger), factors)
        values[name] = [estimate.value if estimate else None for estimate in estimates]
        errors[name] = [estimate.error if estimate else None for estimate in estimates]

    fitted = [name for name in taggers if values[name][0] is not None]
    return Comparison(
        comparison={name: values[name][0] for name in taggers},
        comparison_mc_errors={name: errors[name][0] for name in taggers},
        reach=Reach(
            luminosity_fb=list(LUMINOSITIES_FB),
            significance={name: values[name][1:] for name in fitted},
            mc_error={name: errors[name][1:] for name in fitted},
        ),
    )


def _significances(model: Model, luminosity_factors: list[float]) -> list[Estimate | None]:
    likelihood = Likelihood(model)
    estimates: list[Estimate | None] = []
    for factor in luminosity_factors:
        try:
            estimates.append(sensitivity(model, likelihood.at_luminosity(factor)).significance)
        except ColourtagError:
            estimates.append(None)
    return estimates
