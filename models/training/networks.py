"""Fitting a Keras network, and exporting it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tf2onnx

from colourtag.models.training import blocks
from colourtag.models.training.data import BACKGROUND, SIGNAL, Examples, Feed
from colourtag.models.training.taggers import Design

BATCH = 256
PEAK_LEARNING_RATE = 5e-3
SCALE_JETS = 5000
FEWEST_TO_COMPARE = 5
OPSET = 17


def signature(feed: Feed) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec((None, *array.shape[1:]), array.dtype, name=name) for name, array in feed.items()}


class Targets(NamedTuple):
    label: Any
    weight: Any
    simulation: Any


def logit(outputs: Any) -> Any:
    """Of the signal against the background, as a column."""
    return outputs[:, SIGNAL : SIGNAL + 1] - outputs[:, BACKGROUND : BACKGROUND + 1]


def _disagreement(logits: Any, targets: Targets, simulations: int) -> Any:
    """The squared differences between the background's mean score in each simulation and in the nominal one.

    Those that chance alone gives a batch are taken off, or the penalty would flatten the score.
    """
    member = tf.one_hot(targets.simulation, simulations) * tf.cast(targets.label == BACKGROUND, tf.float32)[:, None]
    weights = member * targets.weight[:, None]
    shares, score = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=0)), tf.sigmoid(logits)
    means = tf.reduce_sum(shares * score, axis=0)
    variances = tf.reduce_sum((shares * (score - means)) ** 2, axis=0)
    is_known = tf.cast(tf.reduce_sum(member, axis=0) >= FEWEST_TO_COMPARE, tf.float32)
    return tf.reduce_sum((is_known * ((means - means[0]) ** 2 - variances - variances[0]))[1:])


def fit_network(
    design: Design, examples: Examples, targets: Targets, epochs: int, seed: int, tick: Callable[[], object]
) -> keras.Model:
    """For a fixed number of epochs with a falling learning rate, which needs no events set aside for stopping."""
    keras.utils.set_random_seed(seed)
    random = np.random.default_rng(seed)
    sample = examples.batch(random.permutation(examples.size)[:SCALE_JETS])
    inputs = {name: keras.Input(array.shape[1:], dtype=array.dtype.name, name=name) for name, array in sample.items()}
    assert design.architecture
    classes, simulations = int(targets.label.max()) + 1, int(targets.simulation.max()) + 1
    model = keras.Model(inputs, keras.layers.Dense(classes)(design.architecture(blocks, inputs, sample)))

    steps = epochs * -(-examples.size // BATCH)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 20, warmup_target=PEAK_LEARNING_RATE, warmup_steps=steps // 20
    )
    optimizer = keras.optimizers.AdamW(rate, weight_decay=design.weight_decay, beta_2=0.99)
    optimizer.build(model.trainable_variables)

    @tf.function(input_signature=[signature(sample), Targets(*(tf.TensorSpec([None], a.dtype) for a in targets))])
    def step(feed: Any, wanted: Targets) -> None:
        with tf.GradientTape() as tape:
            outputs = model(feed, training=True)
            loss = tf.reduce_mean(wanted.weight * tf.nn.sparse_softmax_cross_entropy_with_logits(wanted.label, outputs))
            if design.invariance and simulations > 1:
                loss += design.invariance * _disagreement(logit(outputs), wanted, simulations)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    for _ in range(epochs):
        for jets, feed in examples.batches(random.permutation(examples.size), BATCH):
            step(feed, Targets(*(array[jets] for array in targets)))
        tick()
    return model


def predictor(function: Callable[[Any], Any], feed: Feed) -> Any:
    return tf.function(function, input_signature=[signature(feed)])


def predict(function: Any, examples: Examples, jets: np.ndarray) -> np.ndarray:
    return np.concatenate([function(feed).numpy()[:, 0] for _, feed in examples.batches(jets, 4 * BATCH)])


def export(function: Any) -> bytes:
    graph, _ = tf2onnx.convert.from_function(function, input_signature=function.input_signature, opset=OPSET)
    return graph.SerializeToString()
