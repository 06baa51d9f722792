"""The `vh` analysis and its fit, on the events of `colourtag demo vh`."""

import json
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot
from support import DEMO, FAULTS, run
from toy_models import in_pyhf

import colourtag
from colourtag import ColourtagError
from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.model import asimov_counts
from colourtag.analysis.statistics.preparation import prepare
from colourtag.models.tagger import SHIPPED
from colourtag.workflows.fit.inputs import read_inputs
from colourtag.workflows.report.regions import RegionYields

TWO_LEPTONS = FAULTS / "zh_two_leptons.root"


@pytest.fixture(scope="module")
def measured(tmp_path_factory, no_figures):
    folder = tmp_path_factory.mktemp("vh")
    for name in ("best", "best_vh", "mass_blind"):  # a fit compares all of a run's taggers
        shutil.copytree(SHIPPED / "reco" / name, folder / "models" / "reco" / name)
    finished = run(DEMO / "vh" / "samples.json", folder / "run", "vh", level="reco", models=folder / "models")
    return finished, colourtag.fit(finished)


def test_two_leptons_by_hand(tmp_path):
    jets = run(TWO_LEPTONS, tmp_path, "vh", level="reco").jets("sample")
    jets = jets[jets.channel == 2]
    with uproot.open(TWO_LEPTONS) as file:
        pt, phi = (
            ak.concatenate(
                [file["Delphes"][f"{kind}.{leaf}"].array()[jets.entry] for kind in ("Electron", "Muon")], axis=1
            )
            for leaf in ("PT", "Phi")
        )
    assert len(jets) > 3 and ak.all(ak.num(pt) == 2) and ak.all(jets.vector_pt > 250)
    np.testing.assert_allclose(jets.vector_pt, np.hypot(ak.sum(pt * np.cos(phi), 1), ak.sum(pt * np.sin(phi), 1)), 1e-5)


def test_the_channel_is_found_alike_before_the_constituents(tmp_path, monkeypatch):
    early = run(TWO_LEPTONS, tmp_path / "early", "vh", level="reco")
    monkeypatch.setattr("colourtag.analysis.objects.event_objects.without_constituents", lambda *_: None)
    late = run(TWO_LEPTONS, tmp_path / "late", "vh", level="reco")
    assert early.cutflow == late.cutflow and early.jets("sample").tolist() == late.jets("sample").tolist()


def test_regions_share_each_events_tagged_weight(measured):
    finished, _ = measured
    jets, rate = finished.jets("zh_nn"), np.vectorize({5: 0.7, 4: 0.1, 0: 0.003}.get, otypes=[float])
    np.testing.assert_allclose(jets.tag_weight, rate(jets.flavour_a) * rate(jets.flavour_b))
    by_region = {name: flow["reco"]["region"]["weighted"] for name, flow in finished.region_cutflow["zh_nn"].items()}
    assert len(by_region) == 14 and sum(by_region.values()) == pytest.approx(ak.sum(jets.weight * jets.tag_weight))

    untagged = [np.prod(1 - rate(flavours)) for flavours in jets.outside_flavour.tolist()]
    inside = (jets.channel == 0) & (jets.vector_pt > 400) & (jets.n_other_jets == 0)
    expected = ak.sum((jets.weight * jets.tag_weight * untagged)[inside])
    assert by_region["0_leptons_400_high_purity"] == pytest.approx(expected) and expected > 0
    histogram = finished.histogram("zh_nn", "mbb", region="0_leptons_400_high_purity")
    assert histogram.sum(flow=True).value == pytest.approx(expected * finished.scale("zh_nn"))


def test_b_pairs_count_once_at_the_inclusive_rate(measured):
    finished, results = measured

    def expected(sample):
        """Of the b pairs, of those in the mass range, and of the other flavours there."""
        jets = finished.jets(sample)
        weight = (jets.weight * jets.tag_weight).to_numpy() * finished.scale(sample)
        is_pair = ((jets.flavour_a == 5) & (jets.flavour_b == 5)).to_numpy()
        inside = ((jets.jet_softdrop_mass >= 50) & (jets.jet_softdrop_mass < 200)).to_numpy()
        return weight[is_pair].sum(), weight[is_pair & inside].sum(), weight[~is_pair & inside].sum()

    (rate, _, others), (own_rate, pairs, _) = expected("wjet"), expected("wbb")
    fitted = sum(found.get(name, 0) for found in results["yields"].values() for name in ("Wjets_heavy", "Wjets_light"))
    assert fitted == pytest.approx(others + pairs * rate / own_rate)
    assert "Wbb" not in results["scope"] and "by weights for b, charm and light" in results["scope"]


def test_top_leads_with_one_lepton_and_v_jets_with_two(measured):
    def leading(channel):
        found = [yields for name, yields in measured[1]["yields"].items() if channel in name and "control" not in name]
        return max(set().union(*found), key=lambda process: sum(yields.get(process, 0) for yields in found))

    assert (leading("1_lepton"), leading("2_leptons")) == ("ttbar", "Zjets_heavy")


def test_the_tagger_that_knows_top_quarks_rejects_more_of_them(measured):
    def area(tagger):
        found = (measured[0].pooled([sample], "reco", [f"score_{tagger}"]) for sample in ("wh", "ttbar"))
        return metrics.auc(*(metrics.Scored(table[f"score_{tagger}"].to_numpy(), weight) for table, weight in found))

    assert area("best_vh").value > area("best").value + 0.01
    assert measured[1]["expected_significance"] > 1.25 * measured[1]["comparison"]["none"]


def test_backgrounds_have_their_own_tagger_uncertainty(measured):
    channel = json.loads((measured[0].path / "fit" / "workspace.json").read_text())["channels"][0]
    modifiers = {
        modifier["name"]: modifier["data"] for sample in channel["samples"] for modifier in sample["modifiers"]
    }
    assert channel["name"].startswith("pass1_0_leptons")
    assert modifiers["tagger_efficiency_ZH"]["hi"] == pytest.approx(1.1)
    assert modifiers["tagger_efficiency_Zjets_heavy"]["hi"] == pytest.approx(1.6)


def test_the_fit_is_pyhfs(measured):
    finished, results = measured
    names = {impact["name"] for impact in results["ranking"]}
    assert {"normalisation_ttbar", "normalisation_Zjets_heavy", "b_tagging", "c_tagging", "energy_scale"} <= names
    assert results["cross_check"]["signal_strength"] == pytest.approx(1, abs=0.01)

    # pyhf's cost at the point that our fit finds without signal.
    model = model_of(finished)
    likelihood = Likelihood(model)
    pyhf_model, data, parameters = in_pyhf(model, asimov_counts(model, 1))
    assert pyhf_model.spec["channels"] == json.loads((finished.path / "fit" / "workspace.json").read_text())["channels"]
    without_signal = parameters(likelihood.fit(likelihood.observed, {0: 0}))
    cost = 2 * (pyhf_model.logpdf(pyhf_model.config.suggested_init(), data) - pyhf_model.logpdf(without_signal, data))
    assert np.sqrt(cost[0]) == pytest.approx(results["expected_significance"], rel=1e-3)


def model_of(finished):
    return prepare(read_inputs(finished, finished.settings).inputs).model


def relisted(finished, folder, without=(), **metadata):
    """A copy of the run as if it had been made without some samples, or with other metadata for them."""
    shutil.copytree(finished.path, folder, ignore=shutil.ignore_patterns("fit", "*.root", "*.sqlite"))
    record = json.loads((folder / "run.json").read_text())
    for name in without:
        del record["samples"][name]
    for name, changes in metadata.items():
        record["samples"][name]["metadata"] |= changes
    (folder / "run.json").write_text(json.dumps(record))
    return colourtag.Run(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"without": ["zbb"]}, "b pairs of 'zjet' and 'zjet_ll' lie in regions such as '0_leptons.*'zbb_ll' cannot"),
        ({"without": ["zbb_ll"]}, "b pairs of 'zjet' and 'zjet_ll' lie in regions such as '2_leptons.*'zbb' cannot"),
        ({"without": ["zjet_ll"]}, "b pairs of 'zbb' and 'zbb_ll' lie in regions such as '2_leptons.*'zjet' cannot"),
        (
            {"without": ["zbb_ll", "zjet_ll", "zz_ll", "zz_qq", "ttbar_ll"]},
            "the region '2_leptons_.*' has signal, but no simulated background",
        ),
        ({"wbb": {"process": "WBB"}}, "'WBB' is not 'Wbb', so the b pairs of Wjets and Wbb would count twice"),
    ],
)
def test_samples_that_would_give_wrong_yields_are_refused(measured, tmp_path, changes, message):
    with pytest.raises(ColourtagError, match=message):
        colourtag.fit(relisted(measured[0], tmp_path / "run", **changes))


@pytest.mark.slow
def test_data_with_an_empty_channel_are_not_described(measured, tmp_path):
    finished, results = measured
    with uproot.recreate(tmp_path / "data.root") as file:
        for name, counts in results["fitted"].items():
            file[name] = np.array(counts) * ("2_leptons" not in name), np.array(results["edges"][name])
    observed = colourtag.fit(relisted(finished, tmp_path / "run"), data=tmp_path / "data.root", cut=results["cut"])
    assert observed["observed_significance"] is observed["signal_strength"] is None
    assert "fail their own test: 2_leptons_250_signal" in observed["summary"]


def test_regions_may_be_chosen_and_binned_apart_and_sizes_changed(measured, tmp_path):
    finished = relisted(measured[0], tmp_path / "run")
    results = colourtag.fit(
        finished,
        config={"systematics": {"b_tagging": 0.1}},
        luminosity=30,
        tagger="none",
        regions=["1_lepton_250_low_purity", "1_lepton_250_top_control"],
        region_binning=[{"regions": ["1_lepton_250_top_control"], "mass": "vector_pt", "bins": [250, 300, 400]}],
    )
    assert list(results["edges"]) == ["all_1_lepton_250_low_purity", "all_1_lepton_250_top_control"]
    assert [len(edges) for edges in results["edges"].values()] == [16, 3]
    samples = json.loads((finished.path / "fit" / "workspace.json").read_text())["channels"][0]["samples"]
    (signal,) = (sample for sample in samples if sample["name"] == "WH")
    (rate,) = (m["data"] for m in signal["modifiers"] if (m["name"], m["type"]) == ("b_tagging", "normsys"))
    assert rate["hi"] == pytest.approx(1.1**2, abs=0.02)


def test_the_reports_regions_hold_the_fits_yields(measured, tmp_path):
    finished = relisted(measured[0], tmp_path / "run")
    fitted = colourtag.fit(finished, tagger="none", bins=[0, 2000])["yields"]
    rows = RegionYields(finished, "reco", []).rows()
    for row in rows:
        yields = fitted[f"all_{row['region']}"]
        assert {name: row[name] for name in yields} == pytest.approx(yields)
    assert 0.1 < rows[0]["Zjets_heavy error"] / rows[0]["Zjets_heavy"] < 0.2

    unknown = RegionYields(relisted(finished, tmp_path / "unknown", tw={"cross_section_pb": None}), "reco", [])
    assert unknown.left_out == ["tw"] and "tW" not in unknown.rows()[0], "generator weights are no expected events"


@pytest.mark.slow
def test_the_demo_passes_its_validation(measured, tmp_path):
    finished = relisted(measured[0], tmp_path / "run")
    checks = colourtag.fit(finished, validate=True)["validation"]
    assert len(checks) == 11 and [check for check in checks if not check["passes"]] == []
    unsmoothed = colourtag.fit(finished, validate=True, smoothing=False)["validation"]
    assert {"finer bins", "random tagger", "random variable"} <= {c["name"] for c in unsmoothed if not c["passes"]}
