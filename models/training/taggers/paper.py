"""The taggers of arXiv:2112.09650."""

from typing import Any

from colourtag.analysis.observables import COLOUR_SENSITIVE as CS
from colourtag.models.inputs import Inputs
from colourtag.models.training.taggers import Design


def _without(prefix: str) -> Inputs:
    return {"jets": tuple(name for name in CS if not name.startswith(prefix))}


def cs_network(blocks: Any, inputs: Any, sample: Any) -> Any:
    return blocks.head(blocks.scaled(inputs["jets"], sample["jets"]), 64, 64, 32)


def lund_cnn(blocks: Any, inputs: Any, sample: Any) -> Any:
    """No pooling: where a splitting lies matters to the pixel."""
    layers = blocks.layers
    image = layers.Conv2D(16, 4, strides=2, padding="same", activation="relu")(inputs["lund_image"])
    image = layers.Conv2D(16, 3, padding="same", activation="relu")(image)
    pixels = layers.Flatten()(layers.Conv2D(8, 1, activation="relu")(image))
    return blocks.head(layers.Dropout(0.2)(pixels), 48, 48)


DESIGNS = [
    Design("cs", "BDT on the eight colour-sensitive observables", {"jets": CS}),
    Design("d2_ring", "BDT on D2 and the colour ring", {"jets": ("d2", "colour_ring")}),
    Design("cs_no_d2", "BDT on the colour-sensitive observables without D2", _without("d2")),
    Design("cs_no_theta", "BDT on the colour-sensitive observables without the pull angles", _without("theta")),
    Design("cs_network", "Dense network on the eight colour-sensitive observables", {"jets": CS}, cs_network, 12),
    Design("lund_cnn", "Convolutional network on the primary Lund image", {"lund_image": ()}, lund_cnn, 5),
    Design(
        "cs_lund",
        "BDT on the colour-sensitive observables and the CNN's score",
        {"jets": (*CS, "score_lund_cnn")},
        stacked_on=("lund_cnn",),
    ),
]
