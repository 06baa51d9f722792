from dataclasses import replace

import numpy as np
import pyhf
import pytest
import rhalphalib
from toy_models import AXIS, ONE_CUT, events, falling, in_pyhf, inputs, process, pyhf_significance, with_process

from colourtag import ColourtagError
from colourtag.analysis.statistics import inference
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.measurement import measure
from colourtag.analysis.statistics.model import asimov_counts
from colourtag.analysis.statistics.preparation import DataEvents, prepare
from colourtag.analysis.statistics.templates import Templates

CATEGORIES = [f"{side}_r{number}" for side in ("pass", "fail") for number in range(3)]
POSITIONS = (500, 600, 900)
X = (np.arange(15) + 0.5) / 15


def true_ratio(x, position):
    """Of order 2 in the mass, and 1 in the position."""
    return 0.05 * (1 + 0.8 * x - 1.2 * x**2) * (1 + 0.5 * (position - 500) / 400)


def search(**transfer_factor):
    random = np.random.default_rng(0)
    signal = process(
        "signal", random.normal(125, 8, 6000), 0.1, random.random(6000) + 0.2, np.arange(6000) % 3, 3, is_signal=True
    )
    settings = {"process": "qcd", "positions": POSITIONS} | transfer_factor
    return inputs({"signal": signal}, 3, ONE_CUT, transfer_factor=settings)


def data(strength, random=None):
    def histograms(model):
        counts = asimov_counts(model, strength)
        for number, position in enumerate(POSITIONS):
            failing = 20_000 * np.exp(-2 * X - number / 2)
            counts[f"fail_r{number}"] += failing
            counts[f"pass_r{number}"] += failing * true_ratio(X, position)
        return {name: random.poisson(mean).astype(float) for name, mean in counts.items()} if random else counts

    return histograms


def test_the_f_test_finds_the_order_and_the_signal_comes_back():
    prepared = prepare(search(), data(1.5))
    assert prepared.transfer_factor["order"] == [2, 1]
    np.testing.assert_allclose(prepared.transfer_factor["ratios"]["pass_r1"], true_ratio(X, 600), rtol=1e-3)
    likelihood = Likelihood(prepared.model, prepared.data)
    assert likelihood.fit(likelihood.observed).strength == pytest.approx(1.5, abs=0.005)


def test_too_low_an_order_does_not_describe_the_data():
    result = measure(prepare(search(order=(0, 0)), data(0)), injected=1).measurement
    assert not result["goodness_of_fit"]["describes_data"] and result["observed_significance"] is None


def pulls(toys):
    """With the order chosen anew for each toy."""
    random = np.random.default_rng(0)
    values = []
    for _ in range(toys):
        prepared = prepare(search(), data(1, random))
        likelihood = Likelihood(prepared.model, prepared.data)
        values.append(-inference.signed_root(likelihood, likelihood.observed, likelihood.fit(likelihood.observed), 1))
    return np.array(values)


@pytest.mark.slow
def test_toys_have_no_bias():
    values = pulls(300)
    assert values.mean() == pytest.approx(0, abs=0.15) and values.std() == pytest.approx(1, abs=0.12)


def test_the_background_is_rhalphalibs():
    prepared = prepare(search(order=(2, 1)), data(1, np.random.default_rng(0)))
    passing = prepared.model["pass_r1"]
    polynomial = rhalphalib.BasisPoly("tf", (2, 1), basis="Bernstein")
    for (i, j), parameter in np.ndenumerate(polynomial.parameters):
        parameter.value = passing.templates[f"qcd_transfer_pass_{i}_{j}"].factor.start
    theirs = polynomial(X, np.full(15, 0.25), nominal=True)

    # Both measure the coefficients in units of the overall ratio of passing to failing events.
    passing_events, failing_events = (
        sum(counts.sum() for name, counts in prepared.data.items() if name.startswith(side))
        for side in ("pass", "fail")
    )
    expected = passing_events / failing_events * theirs * prepared.model["fail_r1"].background
    np.testing.assert_allclose(passing.background, expected, rtol=1e-9)


def test_pyhf_reproduces_the_fit():
    fit_inputs = search(order=(2, 1))
    coarse = tuple(region._replace(axis=AXIS.merged(3)) for region in fit_inputs.regions)
    fine = data(1, np.random.default_rng(0))(Templates(fit_inputs).model(unmerged=CATEGORIES))
    counts = {name: spectrum.reshape(5, 3).sum(axis=1) for name, spectrum in fine.items()}
    prepared = prepare(replace(fit_inputs, regions=coarse), lambda model: counts)

    likelihood = Likelihood(prepared.model, counts)
    pyhf_model, pyhf_data, _ = in_pyhf(prepared.model, counts)
    pyhf.set_backend("numpy", pyhf.optimize.minuit_optimizer(strategy=1, tolerance=0.01))
    try:
        theirs = pyhf_significance(pyhf_model, pyhf_data)
    finally:
        pyhf.set_backend("numpy", "scipy")
    assert inference.observed_significance(likelihood, likelihood.observed).value == pytest.approx(theirs, rel=0.01)
    assert theirs > 2


def qcd_events(seed, count, weight):
    random = np.random.default_rng(seed)
    mass = falling(random, count)
    passes = random.random(count) < 0.1 * (1 + (mass - 50) / 150)
    return process("qcd", mass, weight, passes, np.arange(count) % 3, 3)


def test_blind_data_in_passing_categories_change_nothing():
    fit_inputs = search()
    observed = qcd_events(1, 60_000, 1).samples[0].nominal
    with pytest.raises(ColourtagError, match="needs --unblind, or a simulated sample of 'qcd'"):
        prepare(fit_inputs, DataEvents((observed,), is_blind=True))

    fit_inputs = replace(fit_inputs, processes={**fit_inputs.processes, "qcd": qcd_events(2, 60_000, 0.5)})
    excess = events("excess", np.full(500, 125.0), 1, score=1, regions=3)
    plain, with_excess = (
        prepare(fit_inputs, DataEvents(samples, True)) for samples in ((observed,), (observed, excess))
    )
    assert set(plain.data) == {"fail_r0", "fail_r1", "fail_r2"} and plain.transfer_factor["order"][0] > 0
    np.testing.assert_equal(asimov_counts(plain.model, 1), asimov_counts(with_excess.model, 1))
    # The simulation has half the data's rate, and the failing categories put that right.
    expected = sum(plain.model[f"pass_r{number}"].background.sum() for number in range(3))
    assert expected == pytest.approx((observed.columns["score"] > 0.5).sum(), rel=0.04)


def test_pairs_of_regions_can_stand_for_pass_and_fail():
    fit_inputs = replace(search(regions=[("r0", "r2"), ("r1", "r2")], positions=()), cuts=ONE_CUT.at([]))

    def histograms(model):
        failing = 20_000 * np.exp(-2 * X)
        background = {"all_r0": 0.01 * failing, "all_r1": 0.1 * failing * (1 + X), "all_r2": failing}
        return {name: background[name] + 2 * model[name].signal for name in model}

    prepared = prepare(fit_inputs, histograms)
    likelihood = Likelihood(prepared.model, prepared.data)
    assert prepared.transfer_factor["order"] == [1, 1]
    assert likelihood.fit(likelihood.observed).strength == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regions": [("r0", "r1")]}, "either a tagger, or pairs of regions"),
        ({"positions": (1, 2)}, "needs 3 positions"),
        ({"order": (1, 3)}, "needs more bins or more pairs"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(ColourtagError, match=message):
        prepare(search(**settings), data(0))


def test_data_with_no_passing_event_exclude_three_signal_events():
    def histograms(model):
        return {name: np.full(15, 4.0 * name.startswith("fail")) for name in model}

    fit_inputs = search(order=(0, 0))
    signal = process("signal", np.random.default_rng(0).normal(125, 8, 600), 0.01, 1, np.arange(600) % 3, 3)
    fit_inputs = with_process(fit_inputs, "signal", samples=signal.samples)
    result = measure(
        prepare(replace(fit_inputs, settings=fit_inputs.settings.model_copy(update={"toys": 200})), histograms), 1
    )
    assert result.measurement["method"] == "toys"
    assert 6 * result.measurement["observed_limit"] == pytest.approx(3, rel=0.15)
