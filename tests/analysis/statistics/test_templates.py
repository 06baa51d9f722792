import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colourtag.analysis.statistics import templates
from colourtag.analysis.statistics.templates import Filled, Process

EDGES = np.linspace(0, 300, 31)


def process(masses, weights, is_signal=False, shapes=None):
    nominal, variance = (np.histogram(masses, EDGES, weights=weights**power)[0][None] for power in (1, 2))
    return Process(is_signal, False, [Filled(f"of{len(masses)}", nominal, variance, shapes or {}, 1.0)], {})


@given(seed=st.integers(0, 1000))
def test_merging_keeps_every_event_and_leaves_no_weak_bin(seed):
    random = np.random.default_rng(seed)
    processes = {
        name: process(random.exponential(30, size), random.choice([1.0, -1.0], size, p=[0.9, 0.1]), name == "signal")
        for name, size in (("signal", 100), ("background", 150))
    }
    found = templates.categories(processes, ["all"], EDGES)["all"].templates
    for name, template in found.items():
        assert template.nominal.sum() == processes[name].nominal.sum() and (template.nominal >= 0).all()
    assert (np.sqrt(found["background"].variance) <= 0.5 * found["background"].nominal + 1e-9).all()


def test_a_sample_with_no_entry_adds_the_variance_of_one_event():
    common = process(np.linspace(1, 299, 3000), np.ones(3000))
    rare = process(np.empty(0), np.empty(0))
    rare = rare._replace(parts=[rare.parts[0]._replace(event_weight=20.0)])
    category = templates.categories({"common": common, "rare": rare}, ["all"], EDGES)["all"]
    assert list(category.templates) == ["common"]
    assert category.templates["common"].variance.sum() == pytest.approx(3000 + 20**2)


def test_regions_share_that_event():
    full, empty = np.full((4, 30), 100.0), np.zeros((4, 30))
    processes = {
        "common": Process(False, False, [Filled("common", full, full, {}, 1.0, regions=2)], {}),
        "rare": Process(False, False, [Filled("rare", empty, empty, {}, 20.0, regions=2)], {}),
    }
    found = templates.categories(processes, ["pass_a", "fail_a", "pass_b", "fail_b"], EDGES)
    assert found["pass_a"].variances["rare"].sum() + found["pass_b"].variances["rare"].sum() == pytest.approx(20**2)


def test_a_variation_never_leaves_an_empty_template():
    shapes = {"scale": (np.zeros((1, 30)), np.eye(30)[None, 4])}
    processes = {"common": process(np.linspace(1, 299, 3000), np.ones(3000))}
    processes["rare"] = process(np.array([55.0]), np.ones(1), shapes=shapes)
    up, down = templates.categories(processes, ["all"], EDGES)["all"].templates["rare"].shapes["scale"]
    assert up.sum() == down.sum() == 1


@given(seed=st.integers(0, 1000), size=st.floats(0, 0.99))
def test_migrations_keep_each_regions_total(seed, size):
    yields = np.random.default_rng(seed).poisson(1.5, (4, 3)).astype(float)
    for factors in templates.migrations(yields, size):
        assert (factors > 0).all()
        for side in factors.T:
            np.testing.assert_allclose((yields * side.reshape(4, 3)).sum(axis=1), yields.sum(axis=1))
