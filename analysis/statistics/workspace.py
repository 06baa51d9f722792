"""The HistFactory model of some categories, as a pyhf workspace."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from colourtag.analysis.statistics.templates import Category, Template

SIGNAL_STRENGTH = "mu"
MEASUREMENT = "colourtag"
FLOATING_BOUNDS = [0.0, 10.0]


def floating_name(process: str) -> str:
    return f"normalisation_{process}"


def _modifier(name: str, kind: str, data: Any = None) -> dict[str, Any]:
    return {"name": name, "type": kind, "data": data}


def _modifiers(category: str, process: str, template: Template) -> list[dict[str, Any]]:
    modifiers = [_modifier(f"staterror_{category}", "staterror", np.sqrt(template.variance).tolist())]
    if template.is_signal or template.floats:
        modifiers.append(_modifier(SIGNAL_STRENGTH if template.is_signal else floating_name(process), "normfactor"))
    rates = dict(template.rates)
    for name, (high, low) in template.shapes.items():
        # As cabinetry and Combine do: the change in rate apart from the change in shape.
        up, down = rates[name] = high.sum() / template.nominal.sum(), low.sum() / template.nominal.sum()
        modifiers.append(
            _modifier(name, "histosys", {"hi_data": (high / up).tolist(), "lo_data": (low / down).tolist()})
        )
    for name, (up, down) in rates.items():
        modifiers.append(_modifier(name, "normsys", {"hi": float(up), "lo": float(down)}))
    return modifiers


def free_parameters(categories: Mapping[str, Category], data: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    """With their bounds. The signal strength runs from zero, as q̃ needs, to far beyond any limit."""
    background = sum(category.expected(0).sum() for category in categories.values())
    signal = sum(category.expected(1).sum() for category in categories.values()) - background
    observed = sum(counts.sum() for counts in data.values())
    floating = (name for category in categories.values() for name, item in category.templates.items() if item.floats)
    highest = float(10 + 2 * (background + observed + 20) / signal)
    return {SIGNAL_STRENGTH: [0.0, highest]} | {floating_name(name): FLOATING_BOUNDS for name in floating}


def workspace(categories: Mapping[str, Category], data: Mapping[str, np.ndarray]) -> dict[str, Any]:
    free = [
        {"name": name, "inits": [1.0], "bounds": [ends]} for name, ends in free_parameters(categories, data).items()
    ]
    return {
        "version": "1.0.0",
        "channels": [
            {
                "name": name,
                "samples": [
                    {"name": process, "data": item.nominal.tolist(), "modifiers": _modifiers(name, process, item)}
                    for process, item in category.templates.items()
                ],
            }
            for name, category in categories.items()
        ],
        "observations": [{"name": name, "data": data[name].tolist()} for name in categories],
        "measurements": [{"name": MEASUREMENT, "config": {"poi": SIGNAL_STRENGTH, "parameters": free}}],
    }
