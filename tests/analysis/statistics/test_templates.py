from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_models import AXIS, ONE_CUT, events, falling, inputs, peak_on_background, process, with_process

from colourtag.analysis.statistics import nuisances
from colourtag.analysis.statistics.categories import Axis, Cuts, Layout, Region
from colourtag.analysis.statistics.samples import Sample, resized
from colourtag.analysis.statistics.templates import MassShifts, Templates

EVEN = np.linspace(50.01, 199.99, 3000)
CENTRES = np.arange(55, 200, 10)


@given(seed=st.integers(0, 1000), smoothing=st.booleans())
def test_merging_keeps_every_event_and_leaves_no_weak_bin(seed, smoothing):
    random = np.random.default_rng(seed)
    processes = {
        name: process(name, falling(random, size, 20), random.choice([1, -1], size, p=[0.9, 0.1]), is_signal=is_signal)
        for name, size, is_signal in (("signal", 100, True), ("background", 150, False))
    }
    templates = Templates(inputs(processes, smoothing=smoothing)).model()["all"].templates
    for name, template in templates.items():
        assert template.nominal.sum() == pytest.approx(processes[name].samples[0].nominal.weight.sum())
    assert (np.sqrt(templates["background"].variance) <= 0.5 * templates["background"].nominal + 1e-9).all()


def test_a_range_that_a_sample_misses_gets_the_variance_of_one_event_in_all_regions_together():
    alternating = np.arange(3000) % 2
    processes = {
        "common": process("common", EVEN, 1, score=np.arange(3000) // 2 % 2, region=alternating, regions=2),
        "rare": process("rare", np.array([100.0]), 20, score=0, regions=2),
    }
    model = Templates(inputs(processes, 2, ONE_CUT)).model()
    passing = [model["pass_r0"], model["pass_r1"]]
    assert all(list(category.templates) == ["common"] for category in passing)
    assert sum(category.templates["common"].variance.sum() for category in passing) == pytest.approx(1500 + 20**2)


def test_a_variation_never_leaves_an_empty_template():
    nominal = events("rare", np.array([55.0]), 1)
    variations = {"scale": (events("rare", np.array([45.0]), 1), events("rare", np.array([55.0]), 2))}
    rare = replace(process("rare", EVEN, 1), samples=(Sample("rare", nominal, 1.0, variations),))
    model = Templates(inputs({"common": process("common", EVEN, 1), "rare": rare})).model()
    assert model["all"].templates["rare"].rates["scale"] == pytest.approx((1, 2))


@given(seed=st.integers(0, 1000), size=st.floats(0, 0.99))
def test_tagger_efficiencies_keep_each_regions_total(seed, size):
    layout = Layout([Region(name, AXIS) for name in "abcd"], Cuts("score", (0.7, 0.3)))
    nominal = layout.spread(np.random.default_rng(seed).poisson(1.5, 12).astype(float))
    variations = nuisances.tagger_efficiencies("p", nominal, layout, size)
    assert list(variations) == ["tagger_efficiency_p", "tagger_efficiency2_p"]
    for side in (side for pair in variations.values() for side in pair):
        assert (side[nominal > 0] > 0).all()
        np.testing.assert_allclose(layout.by_region(side).sum(axis=1), layout.by_region(nominal).sum(axis=1))


def test_mass_shifts_move_and_widen_a_peak_and_leave_other_columns_alone():
    peak = {"peak": process("peak", np.random.default_rng(0).normal(125, 10, 20_000), 1, is_signal=True)}
    peak["flat"] = process("flat", EVEN, 1)
    shifted = replace(inputs(peak, shape_uncertainty=0), mass_shifts=MassShifts(0.02, 0.05))
    template = Templates(shifted).model()["all"].templates["peak"]

    def moments(spectrum):
        mean = np.average(CENTRES, weights=spectrum)
        return np.array([mean, np.average((CENTRES - mean) ** 2, weights=spectrum)])

    assert (moments(template.shapes["energy_scale"][0]) - moments(template.nominal))[0] == pytest.approx(2.5, rel=0.05)
    widening = moments(template.shapes["mass_resolution"][0]) - moments(template.nominal)
    assert widening[1] == pytest.approx((0.05 * 125) ** 2, rel=0.1)

    unitless = replace(shifted, regions=(Region("", AXIS._replace(is_energy=False)),))
    assert not Templates(unitless).model()["all"].templates["peak"].shapes


def test_large_backgrounds_get_a_default_shape_uncertainty_in_each_category():
    fit_inputs = peak_on_background(0, regions=1)
    small = process("small", EVEN, 0.003, score=np.arange(3000) % 2)
    model = Templates(replace(fit_inputs, processes={**fit_inputs.processes, "small": small})).model()
    background = model["pass"].templates["background"]
    parts = ("background", "pass_background", "pass_all_backgrounds")
    assert set(background.shapes) == {f"{term}_{part}" for term in ("slope", "curvature") for part in parts}
    assert not background.rates.keys() & background.shapes.keys(), "they keep the yield"
    assert not model["pass"].templates["small"].shapes and not model["pass"].templates["signal"].shapes

    failing = model["fail"].templates["background"]
    ratio = failing.shapes["slope_fail_background"][0] / failing.nominal
    assert ratio[-1] / ratio[0] == pytest.approx(1.14 / 0.86, rel=0.01)


def test_a_variant_gives_the_shares_and_the_shapes():
    random = np.random.default_rng(0)
    passes = np.arange(40_000) < 10_000
    nominal = process("background", falling(random, 40_000), 1, score=passes)
    # The variant has 1.5 times as many passing events, which fall more steeply.
    masses = np.append(falling(random, 15_000, 60), falling(random, 25_000))
    variant = process("other", masses, 7, score=np.arange(40_000) < 15_000).samples
    fit_inputs = with_process(inputs({"background": nominal}, cuts=ONE_CUT), "background", variants={"other": variant})

    template = Templates(fit_inputs).model()["pass"].templates["background"]
    assert template.rates["other_background"][0] == pytest.approx(1.5, rel=0.01)
    assert set(template.shapes) == {"other_shape_background", "other_shape_pass_background"}
    ratio = np.prod([up / template.nominal for up, _ in template.shapes.values()], axis=0)
    assert np.polyfit(CENTRES, np.log(ratio), 1)[0] == pytest.approx(1 / 80 - 1 / 60, rel=0.15)


def test_regions_may_differ_in_their_column_and_bins():
    random = np.random.default_rng(0)
    mass, score, region = falling(random, 4000), random.random(4000), np.arange(4000) % 2
    regions = (Region("a", AXIS), Region("b", Axis("score", (0, 0.1, 0.5, 1))))
    fit_inputs = inputs({"p": process("p", mass, 1, score, region, 2)}, smoothing=False)
    model = Templates(replace(fit_inputs, regions=regions)).model()
    np.testing.assert_allclose(model["all_a"].background, np.histogram(mass[::2], AXIS.edges)[0])
    np.testing.assert_allclose(model["all_b"].background, np.histogram(score[1::2], [0, 0.1, 0.5, 1])[0])


def test_a_resized_variation_of_two_tags_is_exact():
    def tagged(rate):
        nominal = events("s", EVEN[:5], 1)
        return replace(nominal, region_factors=nominal.region_factors * rate**2)

    up, down = resized(tagged(0.7), tagged(0.7 * 1.05), tagged(0.7 * 0.95), size=3)
    np.testing.assert_allclose(up.expected, (0.7 * 1.15) ** 2)
    np.testing.assert_allclose(down.expected, (0.7 * 0.85) ** 2)
