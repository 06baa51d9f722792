import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Scored


@given(seed=st.integers(0, 1000))
def test_auc_is_the_weighted_share_of_pairs(seed):
    random = np.random.default_rng(seed)
    signal, background = (Scored(random.integers(0, 8, 30) + shift, random.uniform(-0.3, 1, 30)) for shift in (1, 0))
    wins = (np.sign(signal.score[:, None] - background.score) + 1) / 2
    expected = np.average(wins, weights=np.outer(signal.weight, background.weight))
    assert metrics.auc(signal, background).value == pytest.approx(expected)


def test_errors_match_the_spread_of_repeats():
    random = np.random.default_rng(0)
    pairs = [
        [Scored(random.normal(mean, 1, 1000), random.uniform(0.5, 2, 1000)) for mean in (1, 0)] for _ in range(150)
    ]
    areas = np.array([metrics.auc(*pair) for pair in pairs])
    assert areas[:, 1].mean() == pytest.approx(areas[:, 0].std(), rel=0.15)
    rejections = np.array([metrics.working_point(*pair, {})["rej50"] for pair in pairs[:60]])
    assert rejections[:, 0].mean() == pytest.approx(1 / 0.1587, rel=0.04)
    assert rejections[:, 1].mean() == pytest.approx(rejections[:, 0].std(), rel=0.25)


def test_jsd():
    one, other = np.array([1.0, 2, 0, 4]), np.array([3.0, 1, 1, 0])
    assert metrics.jensen_shannon(one, other) == pytest.approx(jensenshannon(one, other, base=2) ** 2)
    random = np.random.default_rng(0)
    jets = Scored(random.random(20_000), np.ones(20_000))
    found = metrics.working_point(jets, jets, {"same": jets.score, "unrelated": random.random(20_000)})
    assert found["jsd_same"].value > 0.99 and found["jsd_unrelated"].value < 0.002
