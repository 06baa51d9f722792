"""The HistFactory model of some channels, as a pyhf workspace."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from colourtag.analysis.statistics.templates import Channel, Template
from colourtag.common.errors import ColourtagError

SIGNAL_STRENGTH = "mu"
MEASUREMENT = "colourtag"
SMALLEST_FACTOR = 1e-3  # factors are interpolated in their logarithm


def _modifiers(channel: str, template: Template) -> list[dict[str, Any]]:
    def modifier(name: str, kind: str, data: Any) -> dict[str, Any]:
        return {"name": name, "type": kind, "data": data}

    modifiers = [modifier(f"staterror_{channel}", "staterror", np.sqrt(template.variance).tolist())]
    if template.is_signal:
        modifiers.append(modifier(SIGNAL_STRENGTH, "normfactor", None))
    rates = dict(template.rates)
    for name, spectra in template.shapes.items():
        # As cabinetry and Combine do: the change in rate apart from the change in shape.
        up, down = rates[name] = tuple(max(s.sum() / template.nominal.sum(), SMALLEST_FACTOR) for s in spectra)  # type: ignore[assignment]
        modifiers.append(
            modifier(name, "histosys", {"hi_data": (spectra[0] / up).tolist(), "lo_data": (spectra[1] / down).tolist()})
        )
    return modifiers + [
        modifier(name, "normsys", {"hi": float(up), "lo": float(down)}) for name, (up, down) in rates.items()
    ]


def signal_strength_bounds(channels: Mapping[str, Channel], data: Mapping[str, np.ndarray]) -> list[float]:
    """Down to where a bin would nearly empty, and up to far beyond any limit."""
    background = np.concatenate([channel.expected(0) for channel in channels.values()])
    signal = np.concatenate([channel.expected(1) for channel in channels.values()]) - background
    if signal.sum() <= 0:
        raise ColourtagError("no signal jet lies in the mass range")
    observed = sum(counts.sum() for counts in data.values())
    lowest = -0.9 * np.min(background[signal > 0] / signal[signal > 0])
    return [float(lowest), float(10 + 2 * (background.sum() + observed + 20) / signal.sum())]


def workspace(channels: Mapping[str, Channel], data: Mapping[str, np.ndarray]) -> dict[str, Any]:
    strength = {"name": SIGNAL_STRENGTH, "inits": [1.0], "bounds": [signal_strength_bounds(channels, data)]}
    return {
        "version": "1.0.0",
        "channels": [
            {
                "name": name,
                "samples": [
                    {"name": sample, "data": template.nominal.tolist(), "modifiers": _modifiers(name, template)}
                    for sample, template in channel.samples.items()
                ],
            }
            for name, channel in channels.items()
        ],
        "observations": [{"name": name, "data": data[name].tolist()} for name in channels],
        "measurements": [{"name": MEASUREMENT, "config": {"poi": SIGNAL_STRENGTH, "parameters": [strength]}}],
    }
