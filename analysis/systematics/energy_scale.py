"""Every constituent's energy, up and down."""

from colourtag.analysis.systematics import Shift, Systematic


def _shifts(size: float) -> dict[str, Shift]:
    return {"energy_scale_up": Shift(scale=1 + size), "energy_scale_down": Shift(scale=1 - size)}


DECLARED = [Systematic("energy_scale", "moves", _shifts)]
