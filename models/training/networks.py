"""Fitting a Keras network, and exporting it."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx

from colourtag.models.recipes import Recipe
from colourtag.models.training import architectures
from colourtag.models.training.data import Examples, Feed

BATCH = 256
PEAK_LEARNING_RATE = 5e-3
SCALE_JETS = 5000
OPSET = 17


def signature(feed: Feed) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec((None, *array.shape[1:]), array.dtype, name=name) for name, array in feed.items()}


def fit_network(
    recipe: Recipe,
    examples: Examples,
    labels: np.ndarray,
    weights: np.ndarray,
    epochs: int,
    seed: int,
    tick: Callable[[], object],
) -> keras.Model:
    """For a fixed number of epochs with a falling learning rate, which needs no events set aside for stopping."""
    keras.utils.set_random_seed(seed)
    random = np.random.default_rng(seed)
    sample = examples.batch(random.permutation(examples.size)[:SCALE_JETS])
    inputs = {name: keras.Input(array.shape[1:], dtype=array.dtype.name, name=name) for name, array in sample.items()}
    model = keras.Model(inputs, getattr(architectures, str(recipe.architecture))(inputs, sample))

    steps = epochs * -(-examples.size // BATCH)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 20, warmup_target=PEAK_LEARNING_RATE, warmup_steps=steps // 20
    )
    optimizer = keras.optimizers.AdamW(rate, weight_decay=recipe.weight_decay, beta_2=0.99)
    optimizer.build(model.trainable_variables)

    @tf.function(input_signature=[signature(sample), tf.TensorSpec([None]), tf.TensorSpec([None])])
    def step(feed: Any, label: Any, weight: Any) -> None:
        with tf.GradientTape() as tape:
            logits = model(feed, training=True)[:, 0]
            loss = tf.reduce_mean(weight * tf.nn.sigmoid_cross_entropy_with_logits(label, logits))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    labels, weights = labels.astype(np.float32), weights.astype(np.float32)
    for _ in range(epochs):
        for jets, feed in examples.batches(random.permutation(examples.size), BATCH):
            step(feed, labels[jets], weights[jets])
        tick()
    return model


def predictor(function: Callable[[Any], Any], feed: Feed) -> Any:
    return tf.function(function, input_signature=[signature(feed)])


def predict(function: Any, examples: Examples, jets: np.ndarray) -> np.ndarray:
    return np.concatenate([function(feed).numpy()[:, 0] for _, feed in examples.batches(jets, 4 * BATCH)])


def export(function: Any) -> bytes:
    graph, _ = tf2onnx.convert.from_function(function, input_signature=function.input_signature, opset=OPSET)
    return graph.SerializeToString()
