import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import awkward as ak
import cabinetry
import numpy as np
import pyhf
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from support import DEMO, demo_samples, read_events, run, write_events

import colourtag
from colourtag import ColourtagError
from colourtag.analysis.statistics import templates
from colourtag.analysis.statistics.inference import Likelihood


@pytest.fixture(scope="module")
def fitted(demo_run, tmp_path_factory):
    folder = shutil.copytree(demo_run.path, tmp_path_factory.mktemp("fit") / "run")
    return colourtag.fit(folder), json.loads((folder / "fit" / "workspace.json").read_text()), folder / "fit"


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """A fit with every variation, negative weights, and a sample whose name a datacard cannot take as it is."""
    folder, random, fileset = tmp_path_factory.mktemp("varied"), np.random.default_rng(0), {}
    for name, source in (("zh", "zh"), ("z+bb", "zbb")):
        weights = random.choice([1, -1], 700, p=[0.9, 0.1]).astype(np.float32)
        others = (weights[:, None] * random.uniform(0.7, 1.3, (700, 3))).astype(np.float32)
        events = read_events(DEMO / f"{source}.root", 0, 700)
        events |= {
            "Event": ak.zip({"Weight": ak.unflatten(weights, 1)}),
            "Weight": ak.zip({"Weight": ak.from_regular(others)}),
        }
        fileset[name] = demo_samples()[source] | {"files": [write_events(folder / f"{source}.root", events)]}
    config = {"jet": {"min_pt": 270}, "systematics": {"variations": ["energy_scale", "track_loss", "event_weights"]}}
    result = run(fileset, folder / "run", level="reco", models="shipped", config=config)
    return colourtag.fit(result), json.loads((result.path / "fit" / "workspace.json").read_text()), result.path / "fit"


def test_yields_by_hand(fitted, demo_run):
    results, _, _ = fitted
    for name, events, cross_section in (("zh", 2081, 0.0009881 * 0.69), ("zbb", 1659, 0.006777)):
        jets = demo_run.jets(name)
        inside = (jets.jet_softdrop_mass >= 50) & (jets.jet_softdrop_mass < 200)
        for channel, passing in (("pass", True), ("fail", False)):
            count = ak.sum(inside & ((jets.score_mass_blind > results["cut"]) == passing))
            assert results["yields"][channel][name] == pytest.approx(
                139e3 * cross_section * 0.7**2 * count / events, rel=2e-3
            )
    assert ak.mean(demo_run.jets("zh").score_mass_blind > results["cut"]) == pytest.approx(0.5, abs=1e-3)
    assert results["comparison"]["best"] > results["comparison"]["none"] > 0


def test_results_are_pyhfs(fitted):
    results, specification, folder = fitted
    workspace = pyhf.Workspace(specification)  # checks the schema
    model = workspace.model()
    data = workspace.data(model)
    q0 = pyhf.infer.test_statistics.q0(
        0, data, model, model.config.suggested_init(), model.config.suggested_bounds(), model.config.suggested_fixed()
    )
    assert results["expected_significance"] == pytest.approx(np.sqrt(q0), rel=0.01)

    for end in results["interval"]:
        _, cost = pyhf.infer.mle.fixed_poi_fit(end, data, model, return_fitted_val=True)
        assert cost + 2 * model.logpdf(model.config.suggested_init(), data)[0] == pytest.approx(1, abs=0.03)

    likelihood = Likelihood(specification)
    limit = likelihood.observed_limit(likelihood.observed)
    assert pyhf.infer.hypotest(limit, data, model, test_stat="q") == pytest.approx(0.05, rel=0.05)
    background = likelihood.asimov(0).tolist()
    _, band = pyhf.infer.hypotest(
        results["expected_limits"][3], background, model, test_stat="q", return_expected_set=True
    )
    assert band[3] == pytest.approx(0.05, rel=0.05)

    done = subprocess.run(
        [Path(sys.executable).parent / "pyhf", "fit", folder / "workspace.json"], capture_output=True, check=True
    )
    assert json.loads(done.stdout)["mle_parameters"]["mu"][0] == pytest.approx(1, abs=0.01)


def test_cabinetry_builds_the_same_model(varied, monkeypatch):
    results, specification, folder = varied
    monkeypatch.chdir(folder)
    configuration = cabinetry.configuration.load("cabinetry.yml")
    cabinetry.templates.collect(configuration)
    cabinetry.templates.postprocess(configuration)
    model, data = cabinetry.model_utils.model_and_data(cabinetry.workspace.build(configuration))
    own = Likelihood(specification)
    assert (
        {"energy_scale", "track_loss", "event_weights_z_bb"} < set(model.config.par_order) == set(own.config.par_order)
    )
    shifted = np.array(own.config.suggested_init()) + np.random.default_rng(0).uniform(-0.5, 0.5, own.config.npars)
    np.testing.assert_allclose(model.expected_actualdata(shifted), own.model.expected_actualdata(shifted), rtol=1e-5)
    found = cabinetry.fit.fit(model, data)
    assert (found.bestfit[own.poi], found.uncertainty[own.poi]) == pytest.approx((1, results["error"]), rel=0.03)


def test_datacard_follows_combines_format(varied):
    _, specification, folder = varied
    lines = [line.split() for line in (folder / "datacard.txt").read_text().splitlines() if not line.startswith("-")]
    imax, jmax, kmax, shapes, channels, observed, bins, names, numbers, rates, *nuisances, statistics = lines
    assert [imax, jmax, kmax] == [["imax", "2"], ["jmax", "1"], ["kmax", str(len(nuisances))]]
    assert [row[0] for row in (channels, observed, bins, names, numbers, rates)] == [
        "bin",
        "observation",
        "bin",
        "process",
        "process",
        "rate",
    ]
    assert dict(zip(names[1:], numbers[1:], strict=True)) == {"zh": "0", "z_bb": "1"}
    assert statistics[:2] == ["*", "autoMCStats"]
    samples = {(c["name"], s["name"]): s for c in specification["channels"] for s in c["samples"]}
    with uproot.open(folder / shapes[3]) as file:

        def shape(pattern, channel, process, nuisance=""):
            return file[
                pattern.replace("$CHANNEL", channel).replace("$PROCESS", process).replace("$SYSTEMATIC", nuisance)
            ].values()

        assert all(shape(shapes[4], channel, "data_obs").sum() > 0 for channel in channels[1:])
        for column, place in enumerate(zip(bins[1:], names[1:], strict=True)):
            nominal = shape(shapes[4], *place)
            assert nominal.tolist() == samples[place]["data"] and nominal.sum() == pytest.approx(
                float(rates[column + 1])
            )
            found = {}
            for name, kind, *entries in nuisances:
                assert len(entries) == len(bins) - 1 and re.fullmatch(r"\w+", name)
                if entries[column] != "-" and kind == "lnN":
                    found[name] = tuple(map(float, entries[column].split("/")))
                elif entries[column] != "-":
                    found[name] = tuple(
                        shape(shapes[5], *place, name + end).sum() / nominal.sum() for end in ("Down", "Up")
                    )
            expected = {
                m["name"]: (m["data"]["lo"], m["data"]["hi"])
                for m in samples[place]["modifiers"]
                if m["type"] == "normsys"
            }
            assert found == {name: pytest.approx(pair, rel=1e-5) for name, pair in expected.items()}


@pytest.mark.parametrize("injected", [0, 1, 2])
def test_injected_signal_comes_back(varied, injected):
    likelihood = Likelihood(varied[1])
    assert likelihood.fit(likelihood.asimov(injected)).values[likelihood.poi] == pytest.approx(injected, abs=0.01)


@pytest.mark.parametrize("toys", [50, pytest.param(200, marks=pytest.mark.slow)])
def test_pulls_of_toys(fitted, toys):
    likelihood = Likelihood(fitted[1])
    np.random.seed(0)  # pyhf draws from numpy's global generator
    pulls = []
    for toy in likelihood.model.make_pdf(np.array(likelihood.config.suggested_init())).sample((toys,)):
        # In units of the profile likelihood, as the reported interval is: the error grows with the strength.
        pulls.append(-likelihood.signed_root(toy, likelihood.fit(toy), 1))
    print(f"pulls: mean {np.mean(pulls):.3f}, width {np.std(pulls):.3f}")
    assert np.mean(pulls) == pytest.approx(0, abs=2.5 / np.sqrt(toys))
    assert np.std(pulls) == pytest.approx(1, abs=2.5 / np.sqrt(2 * toys))


def test_given_data_and_other_choices(own_run, tmp_path):
    choices = {"tagger": "best", "mass": "mbb", "level": "truth", "bins": 5, "luminosity": 300, "cut": 0.6}
    counts = {}
    for channel, passing in (("pass", True), ("fail", False)):
        jets = {name: own_run.jets(name, "truth") for name in own_run.samples}
        weights = [
            (2 if n == "zh" else 1) * 0.49 * own_run.scale(n, 300) * j.weight * ((j.score_best > 0.6) == passing)
            for n, j in jets.items()
        ]
        counts[channel] = np.histogram(
            np.concatenate([j.mbb.to_numpy() for j in jets.values()]),
            50,
            (0, 250),
            weights=np.concatenate(weights).to_numpy(),
        )
    with uproot.recreate(tmp_path / "data.root") as file:
        file.update(counts)
    results = colourtag.fit(own_run, data=tmp_path / "data.root", **choices)
    assert results["signal_strength"] == pytest.approx(2, abs=0.01)
    assert results["observed_significance"] > results["expected_significance"] and results["observed_limit"] > 2
    with pytest.raises(ColourtagError, match="data.root: 'pass' has no bin edge at"):
        colourtag.fit(own_run, data=tmp_path / "data.root", **choices | {"bins": 7})
    assert json.loads((own_run.path / "fit" / "results.json").read_text()) == results


def test_what_cannot_be_fitted(demo_run, tmp_path):
    with pytest.raises(ColourtagError, match="the sample 'zz' has no cross section"):
        colourtag.fit(run(demo_samples(zz={"cross_section_pb": None}), tmp_path, limit_events=20))
    with pytest.raises(ColourtagError, match="did you mean 'best'"):
        colourtag.fit(demo_run, tagger="bets")
    with pytest.raises(ColourtagError, match="jet.min_pt = 250.0, not 300.0; a fit cannot change that"):
        colourtag.fit(demo_run, config={"jet": {"min_pt": 300}})


@given(seed=st.integers(0, 1000))
def test_merging_keeps_every_event_and_leaves_no_weak_bin(seed):
    random, samples = np.random.default_rng(seed), {}
    for name in ("signal", "background"):
        jets = templates.Jets(
            random.exponential(30, 150), random.random(150) < 0.4, random.choice([1.0, -1.0], 150, p=[0.9, 0.1])
        )
        samples[name] = templates.SampleInput(name == "signal", jets, {}, {}, {})
    channels = templates.channels(samples, np.linspace(0, 1000, 101), 0.1)
    for name, sample in samples.items():
        found = [channel.samples[name] for channel in channels.values()]
        assert sum(template.nominal.sum() for template in found) == sample.nominal.weight.sum()
        assert all((template.nominal >= 0).all() for template in found)
        moved = sum(t.nominal.sum() * t.rates[f"tagger_efficiency_{name}"][0] for t in found)
        assert moved == pytest.approx(sample.nominal.weight.sum())
    for template in found:
        assert (np.sqrt(template.variance) <= 0.5 * template.nominal + 1e-9).all()
