"""Boosted decision trees, and their export."""

import numpy as np
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

PARAMETERS = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.08, "subsample": 0.7, "min_child_weight": 20}
TREES = 150
OPSET = 15  # the newest that onnxmltools takes


def fit_trees(features: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> xgboost.Booster:
    # The columns stay unnamed, as onnxmltools needs.
    data = xgboost.QuantileDMatrix(features, labels, weight=weights, nthread=1)
    return xgboost.train(PARAMETERS | {"seed": seed, "nthread": 1}, data, TREES)


def export(booster: xgboost.Booster) -> bytes:
    inputs = [("jets", FloatTensorType([None, booster.num_features()]))]
    model = onnxmltools.convert_xgboost(booster, name="trees", initial_types=inputs, target_opset=OPSET)
    return model.SerializeToString()


def importance(booster: xgboost.Booster) -> list[float]:
    """Each input's share of the loss that all splits remove."""
    gains = booster.get_score(importance_type="total_gain")
    found = np.array([gains.get(f"f{index}", 0.0) for index in range(booster.num_features())])
    return (found / (found.sum() or 1)).tolist()
