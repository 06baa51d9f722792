"""The taggers that `colourtag train` makes. Each file declares some."""

from collections.abc import Callable
from typing import Any, NamedTuple

from colourtag.models.inputs import Inputs


class Design(NamedTuple):
    """Without an `architecture` it is a BDT.

    An architecture gets the module `blocks`, the inputs, and a sample of them, and gives the last hidden layer. Being
    handed its blocks, it can be declared without loading TensorFlow.
    """

    name: str
    description: str
    inputs: Inputs
    architecture: Callable[[Any, Any, Any], Any] | None = None
    epochs: int = 0
    weight_decay: float = 0.15
    members: int = 1  # networks whose logits are averaged
    signal: str = "signal"  # this and the next two are roles of samples
    background: str = "background"
    for_measurement: bool = False  # against all processes, as b-tagging by weights mixes them in the signal regions
    side_classes: tuple[str, ...] = ()  # a network learns to tell these too, where the run has them
    uses_variants: bool = False  # it also learns from other showers and pile-up
    invariance: float = 0.0  # the penalty on scoring those differently
    mass_blind: bool = False
    stacked_on: tuple[str, ...] = ()  # taggers that are trained first, and whose scores it takes

    @property
    def both_levels(self) -> bool:
        """Whether one network learns from both levels, which nearly doubles its training data."""
        return "is_reco" in self.inputs.get("jets", ())


def designs() -> dict[str, Design]:
    """All of them, by name."""
    from colourtag.models.training.taggers import kinematics, lundnet, paper, particles  # they import Design

    return {design.name: design for file in (kinematics, lundnet, paper, particles) for design in file.DESIGNS}
