"""The `vh` analysis and its fit, on the events of `colourtag demo vh`."""

import json
import shutil

import awkward as ak
import numpy as np
import pyhf
import pytest
import uproot
from support import DEMO, FAULTS, run

import colourtag
from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.models.tagger import SHIPPED

TWO_LEPTONS = FAULTS / "zh_two_leptons.root"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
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
    monkeypatch.setattr("colourtag.analysis.selection.steps.without_constituents", lambda *_: None)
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
    assert measured[1]["expected_significance"] > 1.2 * measured[1]["comparison"]["none"]


def test_each_region_has_its_figures(measured):
    finished, _ = measured
    for region in finished.region_cutflow["wh"]:
        assert all((finished.path / "fit" / f"{kind}_{region}.pdf").exists() for kind in ("templates", "post_fit"))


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
    specification = json.loads((finished.path / "fit" / "workspace.json").read_text())
    workspace, likelihood = pyhf.Workspace(specification), Likelihood(specification)
    model, data = workspace.model(), workspace.data(workspace.model())

    # pyhf's cost at the point that our fit finds without signal.
    best = likelihood.fit(likelihood.observed, {0: 0})
    values = dict(zip(likelihood.names, best.values[:, None], strict=True))
    factors = likelihood.bin_factors(likelihood.yields(best.values)[0].sum(axis=1), likelihood.observed)
    values |= {f"staterror_{name}": factors[rows] for name, rows in likelihood.slices.items()}
    point = np.concatenate([values[name] for name in model.config.par_order])
    cost = 2 * (model.logpdf(model.config.suggested_init(), data) - model.logpdf(point, data))[0]
    assert np.sqrt(cost) == pytest.approx(results["expected_significance"], rel=1e-3)
