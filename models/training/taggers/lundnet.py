"""A graph network on the whole Lund tree, with the features of LundNet-5 (arXiv:2012.08526)."""

from typing import Any

from colourtag.models.inputs import Inputs
from colourtag.models.training.taggers import Design

INPUTS: Inputs = {
    "jets": ("is_reco",),
    "splittings": ("ln_z", "ln_delta", "psi", "ln_m", "ln_kt"),
    "splitting_jet": (),
    "splitting_neighbours": (),
}


def lundnet(blocks: Any, inputs: Any, sample: Any) -> Any:
    tree = blocks.tree_summary(inputs, sample, width=32, depth=3, out=64)
    return blocks.head(blocks.layers.Concatenate()([tree, inputs["jets"]]), 96, 64)


DESIGNS = [Design("lundnet", "Edge convolutions over the whole Lund tree", INPUTS, lundnet, 16, weight_decay=0.03)]
