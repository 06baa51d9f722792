"""The uncertainties that only scale a sample."""

from colourtag.analysis.systematics import Systematic


def _scaling(name: str, power: int = 1, per_process: bool = False) -> Systematic:
    def factors(size: float) -> dict[str, float]:
        down = 1 - size if size <= 0.5 else 1 / (1 + 2 * size)  # so that it stays positive
        return {f"{name}_up": (1 + size) ** power, f"{name}_down": down**power}

    return Systematic(name, "scales", factors, per_process)


DECLARED = [
    _scaling("luminosity"),
    _scaling("b_tagging", power=2),  # two subjets
    _scaling("normalisation", per_process=True),
]
