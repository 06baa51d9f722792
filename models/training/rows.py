"""Taking rows by index, and summing them by index, in TensorFlow. Each is the other's gradient.

TensorFlow's own sums take several times as long as a plain loop, so they serve only in the exported graph.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from colourtag.analysis.arrays import kernel


@kernel
def _sums(rows: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros((count, rows.shape[1]), rows.dtype)
    for i in range(len(index)):
        total, row = totals[index[i]], rows[i]
        for column in range(len(row)):
            total[column] += row[column]
    return totals


def _looped_sums(rows: Any, index: Any, count: Any) -> Any:
    totals = tf.numpy_function(lambda r, i, n: _sums(r, i, int(n)), [rows, index, count], rows.dtype, stateful=False)
    return tf.ensure_shape(totals, [None, rows.shape[1]])


@tf.custom_gradient
def taken(rows: Any, index: Any) -> Any:
    return tf.gather(rows, index), lambda up: (_looped_sums(up, index, tf.shape(rows)[0]), None)


@tf.custom_gradient
def _summed_in_training(rows: Any, index: Any, count: Any) -> Any:
    return _looped_sums(rows, index, count), lambda up: (tf.gather(up, index), None, None)


def summed(rows: Any, index: Any, count: Any, training: bool) -> Any:
    if training:
        return _summed_in_training(rows, index, count)
    return tf.tensor_scatter_nd_add(tf.zeros([count, rows.shape[1]]), index[:, None], rows)
