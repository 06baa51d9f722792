"""A model as a pyhf workspace."""

import numpy as np
from pydantic import JsonValue

from colourtag.analysis.statistics.model import (
    HIGHEST_BIN_FACTOR,
    SIGNAL_STRENGTH,
    Counts,
    Factor,
    Model,
    Template,
    highest_strength,
)

MEASUREMENT = "colourtag"


def free_factors(model: Model, counts: Counts) -> list[Factor]:
    """The parameters that scale whole templates. The signal strength is bounded at zero, as q̃ needs."""
    factors = {SIGNAL_STRENGTH.name: SIGNAL_STRENGTH._replace(highest=highest_strength(model, counts))}
    for category in model.values():
        for template in category.templates.values():
            if template.factor:
                factors.setdefault(template.factor.name, template.factor)
    return list(factors.values())


def workspace(model: Model, counts: Counts) -> dict[str, JsonValue]:
    """The workspace of a model and its data, as pyhf reads it from JSON."""
    channels: list[JsonValue] = []
    for name, category in model.items():
        samples: list[JsonValue] = [
            {"name": key, "data": template.nominal.tolist(), "modifiers": _modifiers(name, template)}
            for key, template in category.templates.items()
        ]
        channels.append({"name": name, "samples": samples})
    configuration: JsonValue = {"poi": SIGNAL_STRENGTH.name, "parameters": _parameters(model, counts)}
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": [{"name": name, "data": counts[name].tolist()} for name in model],
        "measurements": [{"name": MEASUREMENT, "config": configuration}],
    }


def _parameters(model: Model, counts: Counts) -> list[JsonValue]:
    parameters: list[JsonValue] = [
        {"name": factor.name, "inits": [factor.start], "bounds": [[0.0, factor.highest]]}
        for factor in free_factors(model, counts)
    ]
    templates = [template for category in model.values() for template in category.templates.values()]
    free_bins = {template.bin_factors: len(template.nominal) for template in templates if template.bin_factors}
    for name, bins in free_bins.items():
        parameters.append({"name": name, "bounds": [[0.0, HIGHEST_BIN_FACTOR] for _ in range(bins)]})
    return parameters


def _modifier(name: str, kind: str, data: JsonValue = None) -> JsonValue:
    return {"name": name, "type": kind, "data": data}


def _modifiers(category: str, template: Template) -> list[JsonValue]:
    modifiers = []
    if template.variance is not None:
        modifiers.append(_modifier(f"staterror_{category}", "staterror", np.sqrt(template.variance).tolist()))
    if template.factor:
        modifiers.append(_modifier(template.factor.name, "normfactor"))
    if template.bin_factors:
        modifiers.append(_modifier(template.bin_factors, "shapefactor"))
    for name, (high, low) in template.shapes.items():
        modifiers.append(_modifier(name, "histosys", {"hi_data": high.tolist(), "lo_data": low.tolist()}))
    for name, (up, down) in template.rates.items():
        modifiers.append(_modifier(name, "normsys", {"hi": up, "lo": down}))
    return modifiers
