"""What networks are built from.

A batch's constituents and splittings are rows of one flat array, with no padding, so any number of them fits.
"""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from colourtag.models.training.rows import summed, taken

Tensors = Mapping[str, Any]
Sample = Mapping[str, np.ndarray]  # some jets' inputs, to set the scales from


class Function(layers.Layer):
    """A TensorFlow function with no weights, whose output has a known width."""

    def __init__(self, function: Callable[..., Any], width: int) -> None:
        super().__init__(autocast=False)
        self.function, self.width = function, width

    def call(self, inputs: list[Any]) -> Any:
        return self.function(*inputs)

    def compute_output_spec(self, inputs: list[Any]) -> Any:
        return keras.KerasTensor((None, self.width))


def scaled(tensor: Any, sample: np.ndarray) -> Any:
    """Centred, of about unit width, and with long tails drawn in."""
    low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0).astype(np.float32)
    width = np.where(high > low, high - low, 1).astype(np.float32)

    def squash(values: Any) -> Any:
        values = (values - middle) / width
        return 3 * values / tf.sqrt(1 + values * values / 4)

    return Function(squash, sample.shape[1])([tensor])


def steps(tensor: Any, sample: np.ndarray, columns: list[int], count: int) -> Any:
    """Some columns, each as soft steps at its quantiles. A network is slow to learn a narrow peak from one number."""
    places = np.quantile(sample[:, columns], np.linspace(0.05, 0.95, count), axis=0).T.astype(np.float32)
    widths = np.gradient(places, axis=1) + 1e-3

    def stepped(values: Any) -> Any:
        chosen = tf.gather(values, columns, axis=1)[:, :, None]
        return tf.reshape(tf.tanh((chosen - places) / widths), [-1, places.size])

    return Function(stepped, places.size)([tensor])


def standardised(tensor: Any, sample: np.ndarray) -> Any:
    mean, width = sample.mean(axis=0), sample.std(axis=0) + 1e-6
    return Function(lambda values: (values - mean) * (1 / width), sample.shape[1])([tensor])


def dense(tensor: Any, *widths: int) -> Any:
    for width in widths:
        tensor = layers.Dense(width, activation="relu")(tensor)
    return tensor


def head(tensor: Any, *widths: int) -> Any:
    for width in widths:
        tensor = layers.Dense(width, activation="silu")(tensor)
    return tensor


class Pooling(layers.Layer):
    """The sum over each jet's rows, scaled to about one."""

    def call(self, rows: Any, jet: Any, jets: Any, training: bool = False) -> Any:
        return summed(rows, jet, tf.shape(jets)[0], training) / 25


def spread(per_jet: Any, jet: Any) -> Any:
    return Function(taken, per_jet.shape[1])([per_jet, jet])


def edge_convolution(nodes: Any, hops: Any, width: int) -> Any:
    """EdgeConv over a splitting's parent and two children: the mean of relu(W·[x_i, x_j − x_i]), then a dense layer.

    W is applied to the nodes, not to three times as many edges, which gives the same. A missing neighbour is the node.
    """

    def messages(own: Any, other: Any, hops: Any) -> Any:
        neighbours = tf.transpose(hops) + tf.range(tf.shape(hops)[0])
        return tf.add_n([tf.nn.relu(own + taken(other, neighbours[edge])) for edge in range(3)]) / 3

    own, other = layers.Dense(width)(nodes), layers.Dense(width, use_bias=False)(nodes)
    return nodes + dense(Function(messages, width)([own, other, hops]), width)


def tree_summary(inputs: Tensors, sample: Sample, width: int, depth: int, out: int) -> Any:
    nodes = dense(standardised(inputs["splittings"], sample["splittings"]), width)
    for _ in range(depth):
        nodes = edge_convolution(nodes, inputs["splitting_neighbours"], width)
    return Pooling()(dense(nodes, out), inputs["splitting_jet"], inputs["jets"])


def particle_summary(inputs: Tensors, sample: Sample, context: Any, width: int, depth: int) -> Any:
    """Deep sets in rounds: after each, every constituent learns what the sum over all of them was."""
    jet = inputs["constituent_jet"]
    rows = standardised(inputs["constituents"], sample["constituents"])
    for _ in range(depth):
        mixed = layers.ReLU()(layers.Dense(width, use_bias=False)(rows) + spread(layers.Dense(width)(context), jet))
        rows = dense(mixed, width)
        total = Pooling()(rows, jet, context)
        context = context + layers.Dense(context.shape[1], activation="silu")(layers.Concatenate()([context, total]))
    return layers.Concatenate()([context, total])
