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
from support import PAPER, paper_samples, read_events, run, write_events
from toy_models import pyhf_significance

import colourtag
from colourtag import ColourtagError
from colourtag.models.tagger import SHIPPED
from colourtag.workflows.fit import command

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def fitted(paper_run, tmp_path_factory, no_figures):
    folder = shutil.copytree(paper_run.path, tmp_path_factory.mktemp("fit") / "run")
    return colourtag.fit(folder), json.loads((folder / "fit" / "workspace.json").read_text()), folder / "fit"


@pytest.fixture(scope="module")
def varied(tmp_path_factory, no_figures):
    """A fit with every variation, negative and unused weights, and a sample's name that no datacard takes."""
    folder, random, fileset = tmp_path_factory.mktemp("varied"), np.random.default_rng(0), {}
    for name, source in (("zh", "zh"), ("z+bb", "zbb")):
        weights = random.choice([1, -1], 700, p=[0.9, 0.1]).astype(np.float32)
        others = (weights[:, None] * random.uniform(0.7, 1.3, (700, 3)) * [1, 0, 1]).astype(np.float32)
        events = read_events(PAPER / f"{source}.root", 0, 700)
        events |= {
            "Event": ak.zip({"Weight": ak.unflatten(weights, 1)}),
            "Weight": ak.zip({"Weight": ak.from_regular(others)}),
        }
        fileset[name] = paper_samples()[source] | {"files": [write_events(folder / f"{source}.root", events)]}
    config = {"jet": {"min_pt": 270}, "systematics": {"variations": ["energy_scale", "track_loss", "event_weights"]}}
    result = run(fileset, folder / "run", level="reco", models="shipped", config=config)
    return colourtag.fit(result), json.loads((result.path / "fit" / "workspace.json").read_text()), result.path / "fit"


def test_yields_by_hand(fitted, paper_run):
    results, _, _ = fitted
    for name, events, cross_section in (("zh", 2081, 0.0009881 * 0.69), ("zbb", 1659, 0.006777)):
        jets = paper_run.jets(name)
        inside = (jets.jet_softdrop_mass >= 50) & (jets.jet_softdrop_mass < 200)
        for channel, passing in (("pass", True), ("fail", False)):
            count = ak.sum(inside & ((jets.score_mass_blind > results["cut"]) == passing))
            assert results["yields"][channel][name] == pytest.approx(
                139e3 * cross_section * 0.7**2 * count / events, rel=2e-3
            )
    assert ak.mean(paper_run.jets("zh").score_mass_blind > results["cut"]) == pytest.approx(0.5, abs=1e-3)
    assert results["comparison"]["best"] > results["comparison"]["none"] > 0
    assert "Backgrounds: only zbb, zz. b-tagging: two true b-subjets, each tagged at 70%" in results["summary"]


def test_results_are_pyhfs(fitted):
    results, specification, folder = fitted
    workspace = pyhf.Workspace(specification)  # checks the schema
    model = workspace.model()
    data = workspace.data(model)
    assert results["expected_significance"] == pytest.approx(pyhf_significance(model, data), rel=0.01)

    for end in results["interval"]:
        _, cost = pyhf.infer.mle.fixed_poi_fit(end, data, model, return_fitted_val=True)
        assert cost + 2 * model.logpdf(model.config.suggested_init(), data)[0] == pytest.approx(1, abs=0.03)

    background = model.expected_data(
        [
            0 if name == "mu" else start
            for name, start in zip(model.config.par_names, model.config.suggested_init(), strict=True)
        ]
    )
    _, band = pyhf.infer.hypotest(results["expected_limits"][3], background, model, return_expected_set=True)
    assert band[3] == pytest.approx(0.05, rel=0.05)

    done = subprocess.run(
        [Path(sys.executable).parent / "pyhf", "fit", folder / "workspace.json"], capture_output=True, check=True
    )
    assert json.loads(done.stdout)["mle_parameters"]["mu"][0] == pytest.approx(1, abs=0.01)


def test_an_unused_weight_is_no_nuisance(varied):
    rates = [
        m["data"] for c in varied[1]["channels"] for s in c["samples"] for m in s["modifiers"] if m["type"] == "normsys"
    ]
    assert min(rate["lo"] for rate in rates) > 0.5


def test_cabinetry_builds_the_same_model(varied, monkeypatch):
    results, specification, folder = varied
    monkeypatch.chdir(folder)
    configuration = cabinetry.configuration.load("cabinetry.yml")
    cabinetry.templates.collect(configuration)
    cabinetry.templates.postprocess(configuration)
    model, data = cabinetry.model_utils.model_and_data(cabinetry.workspace.build(configuration))
    own = pyhf.Workspace(specification).model()
    assert (
        {"energy_scale", "track_loss", "event_weights_z_bb"} < set(model.config.par_order) == set(own.config.par_order)
    )
    shifted = np.array(own.config.suggested_init()) + np.random.default_rng(0).uniform(-0.5, 0.5, own.config.npars)
    np.testing.assert_allclose(model.expected_actualdata(shifted), own.expected_actualdata(shifted), rtol=1e-5)
    found, strength = cabinetry.fit.fit(model, data), model.config.poi_index
    assert (found.bestfit[strength], found.uncertainty[strength]) == pytest.approx((1, results["error"]), rel=0.04)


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
            modifiers = samples[place]["modifiers"]
            expected = {m["name"]: (1, 1) for m in modifiers if m["type"] == "histosys"}
            expected |= {m["name"]: (m["data"]["lo"], m["data"]["hi"]) for m in modifiers if m["type"] == "normsys"}
            assert found == {name: pytest.approx(pair, rel=1e-5) for name, pair in expected.items()}


def write_data(path, finished, strength, cut, tagger="best", mass="mbb", level="truth", luminosity=300):
    with uproot.recreate(path) as file:
        for category, passing in (("pass", True), ("fail", False)):
            counts = 0
            for name in finished.samples:
                jets = finished.jets(name, level)
                jets = jets[(jets[f"score_{tagger}"] > cut) == passing]
                scale = (strength if name == "zh" else 1) * 0.49 * finished.scale(name, luminosity)
                counts += np.histogram(jets[mass].to_numpy(), 50, (0, 250), weights=scale * jets.weight.to_numpy())[0]
            file[category] = counts, np.linspace(0, 250, 51)
    return path


def test_given_data_and_other_choices(own_run, tmp_path):
    choices = {"tagger": "best", "mass": "mbb", "level": "truth", "bins": 5, "luminosity": 300, "cut": 0.6}
    choices["smoothing"] = False  # these data have the simulation's own fluctuations
    write_data(tmp_path / "data.root", own_run, 2, 0.6)
    results = colourtag.fit(own_run, data=tmp_path / "data.root", **choices)
    assert results["signal_strength"] == pytest.approx(2, abs=0.01)
    assert results["observed_significance"] > results["expected_significance"] and results["observed_limit"] > 2
    with pytest.raises(ColourtagError, match="data.root: 'pass' has no bin edge at"):
        colourtag.fit(own_run, data=tmp_path / "data.root", **choices | {"bins": 7})
    assert json.loads((own_run.path / "fit" / "results.json").read_text()) == results


def test_data_need_their_cut_and_must_be_described(own_run, tmp_path):
    choices = {
        "tagger": "best",
        "mass": "mbb",
        "level": "truth",
        "smoothing": False,
        "data": write_data(tmp_path / "d.root", own_run, 0, 0.6),
    }
    with pytest.raises(ColourtagError, match="d.root: give the cut on best"):
        colourtag.fit(own_run, **choices)
    with pytest.raises(ColourtagError, match="--inject .* cannot go with --data"):
        colourtag.fit(own_run, cut=0.6, inject=2, **choices)
    good = colourtag.fit(own_run, cut=0.6, luminosity=300, toys=0, **choices)
    assert good["observed_significance"] < 0.01 and good["goodness_of_fit"]["p_value"] > 0.99
    tenfold = colourtag.fit(own_run, cut=0.6, luminosity=30, toys=0, **choices)
    assert tenfold["observed_significance"] is tenfold["signal_strength"] is None
    assert "does not describe the data" in tenfold["summary"] and "σ" not in tenfold["summary"]


def test_a_small_sample_cannot_pass_for_no_background(tmp_path):
    samples = paper_samples(zz={"cross_section_pb": 6 * 658 / 139e3 / 0.49})
    samples["zz"]["files"] = {str(PAPER / "zz.root"): {"object_path": "Delphes", "steps": [[0, 6]]}}
    finished = run(samples, tmp_path / "few", level="reco", models="shipped")
    for tagger in ("best", "none"):
        with pytest.raises(
            ColourtagError, match=r"too few simulated events.*'zz' needs about [\d,]+ more than its 6\b"
        ):
            colourtag.fit(finished, tagger=tagger)

    empty = write_events(tmp_path / "empty.root", {k: v[:0] for k, v in read_events(PAPER / "zbb.root", 0, 1).items()})
    samples = paper_samples()
    samples["zbb"]["files"] = [empty]
    with pytest.raises(ColourtagError, match="'zbb' has no events"):
        colourtag.fit(run(samples, tmp_path / "none", level="reco", limit_events=200), tagger="none")


def test_slices_are_one_process_and_a_variant_is_no_further_one(fitted, tmp_path):
    samples, events = paper_samples(), read_events(PAPER / "zbb.root")
    whole = samples.pop("zbb")["metadata"]
    for name, rows in (("soft", slice(0, 600)), ("hard", slice(600, None))):
        path = write_events(tmp_path / f"{name}.root", {key: array[rows] for key, array in events.items()})
        share = len(events["Event"][rows]) / len(events["Event"])
        samples[name] = {
            "files": [path],
            "metadata": whole | {"process": "zbb", "cross_section_pb": share * whole["cross_section_pb"]},
        }
    samples["zz"]["metadata"] |= {"process": "zbb", "role": "background", "variant": "other_shower"}
    shutil.copytree(SHIPPED / "reco" / "mass_blind", tmp_path / "models" / "reco" / "mass_blind")
    results = colourtag.fit(run(samples, tmp_path / "out", level="reco", models=tmp_path / "models"))
    for category, yields in results["yields"].items():
        assert yields == {name: pytest.approx(fitted[0]["yields"][category][name], rel=1e-6) for name in ("zh", "zbb")}
    assert "other_shower_zbb" in [impact["name"] for impact in results["ranking"]]


def test_any_column_and_several_cuts(own_run):
    results = colourtag.fit(own_run, tagger="tau21", signal_efficiency=[0.6, 0.3], mass_range=(0, 2000))
    assert results["selection"].startswith("tau21 < ") and results["cut"] == sorted(results["cut"])
    signal = np.array([results["yields"][name]["zh"] for name in ("pass1", "pass2", "fail")])
    np.testing.assert_allclose(signal / signal.sum(), [0.3, 0.3, 0.4], atol=0.005)


def test_a_normalisation_may_float_or_be_uncertain_by_100_percent(own_run, fitted):
    loose = colourtag.fit(own_run, config={"systematics": {"normalisation": 1.0}})
    free = colourtag.fit(own_run, floating=["zbb", "zz"])
    assert free["expected_significance"] < loose["expected_significance"] < fitted[0]["expected_significance"]
    assert "normalisation_zbb rateParam * zbb 1" in (own_run.path / "fit" / "datacard.txt").read_text()


def test_a_configs_efficiency_replaces_the_runs_cut(tmp_path):
    finished = run(paper_samples(), tmp_path, {"fit": {"cut": 0.3}}, level="reco", models="shipped", limit_events=500)
    assert colourtag.fit(finished, config={"fit": {"signal_efficiency": 0.4}})["cut"] > 0.8


def test_a_fit_of_a_run_that_changed_meanwhile_is_not_kept(tmp_path, monkeypatch):
    def again(**zbb):
        return run(paper_samples(zbb=zbb), tmp_path, level="reco", limit_events=400)

    compare = command.compare
    monkeypatch.setattr(command, "compare", lambda *arguments: again(k_factor=2) and compare(*arguments))
    with pytest.raises(ColourtagError, match="the run has changed"):
        colourtag.fit(again(), tagger="none")
    assert not (tmp_path / "fit").exists()


def test_what_cannot_be_fitted(paper_run, tmp_path):
    with pytest.raises(ColourtagError, match="the sample 'zz' has no cross section"):
        colourtag.fit(run(paper_samples(zz={"cross_section_pb": None}), tmp_path, limit_events=20), tagger="none")
    for origin in ({"built_in": "zbb"}, {"hard_process": "0123abcd"}):
        twice = paper_samples(**dict.fromkeys(["zbb", "zz"], {"generator": origin}))
        with pytest.raises(ColourtagError, match="'zbb' and 'zz' each have the whole cross section"):
            colourtag.fit(run(twice, tmp_path, limit_events=20), tagger="none")
    with pytest.raises(ColourtagError, match="did you mean 'best'"):
        colourtag.fit(paper_run, tagger="bets")
    with pytest.raises(ColourtagError, match="jet.min_pt = 250.0, not 300.0; a fit cannot change that"):
        colourtag.fit(paper_run, config={"jet": {"min_pt": 300}})


def test_the_comparison_and_the_reach_follow_the_main_fit(own_run):
    results = colourtag.fit(own_run, tagger="best", cut=0.97)
    assert results["comparison"]["best"] == results["reach"]["significance"]["best"][2]
    assert results["comparison"]["best"] == pytest.approx(results["expected_significance"])
    assert results["comparison_mc_errors"]["best"] == pytest.approx(results["expected_significance_mc_error"])

    kept = float(ak.mean(own_run.jets("zh").score_best > 0.97))
    other = colourtag.fit(own_run, tagger="cs", signal_efficiency=kept, luminosity=700)
    assert results["reach"]["significance"]["cs"][4] == pytest.approx(other["expected_significance"], rel=0.01)


def test_any_column_is_fitted_in_any_bins(own_run):
    edges = [250, 300, 400, 700]
    results = colourtag.fit(own_run, tagger="none", mass="jet_pt", bins=edges)
    pt = own_run.jets("zh").jet_pt
    assert results["edges"]["all"] == edges
    assert results["yields"]["all"]["zh"] == pytest.approx(
        0.49 * own_run.scale("zh") * ak.sum(own_run.jets("zh").weight[pt < 700])
    )

    by_its_histogram = colourtag.fit(own_run, tagger="none", mass="d2")["edges"]["all"]
    assert set(np.round(by_its_histogram, 6)) <= set(own_run.histogram("zh", "d2").axes[0].edges.round(6))
    with pytest.raises(ColourtagError, match="no tagger or column 'jet_mas'.*--mass.*did you mean 'jet_mass'"):
        colourtag.fit(own_run, mass="jet_mas")
    with pytest.raises(ColourtagError, match="edges in `bins` must ascend"):
        colourtag.fit(own_run, bins=[3, 2, 1])


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"floating": ["zb"]}, "floating: there is no background 'zb'; did you mean 'zbb'"),
        ({"floating": ["zh"]}, "floating: there is no background 'zh'"),
        ({"cross_check": ["ZZ"]}, "cross_check: there is no background 'ZZ'; did you mean 'zz'"),
        ({"regions": ["top"]}, "there is no region 'top'"),
        ({"unblind": True}, "no sample with the role 'data'"),
        ({"signal_mass": 125}, "no signal has `mass_gev` 125"),
    ],
)
def test_names_that_match_nothing_are_refused(paper_run, choices, message):
    with pytest.raises(ColourtagError, match=message):
        colourtag.fit(paper_run, **choices)


def test_a_standard_background_may_be_absent_and_is_then_named(own_run):
    results = colourtag.fit(own_run, tagger="none", floating=["ttbar", "zbb"])
    assert "also name ttbar, which the run has no samples of" in results["summary"]
