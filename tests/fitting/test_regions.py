"""The `vh` analysis and its fit. The bundled Z+bb stands in for the other backgrounds too."""

import json

import awkward as ak
import numpy as np
import pyhf
import pytest
import uproot
from support import DEMO, FAULTS, run, write_events

import colourtag
from colourtag.analysis.statistics.likelihood import Likelihood

TWO_LEPTONS = FAULTS / "zh_two_leptons.root"
SAMPLES = {  # file, entries, process, role, cross section
    "zh": ("zh", slice(0, 600), "ZH", "signal", 0.005),
    "zjet": ("zbb", slice(0, 700), "Zjets", "background", 0.3),
    "zbb": ("zbb_more", slice(0, 900), "Zbb", "background", 0.1),
    "top": ("zbb", slice(700, None), "ttbar", "other", 0.02),
    "zz": ("zz", slice(0, 400), "ZZ", "other", 0.01),
}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder, fileset = tmp_path_factory.mktemp("vh"), {}
    for name, (source, rows, process, role, cross_section) in SAMPLES.items():
        events = colourtag.read_events(DEMO / f"{source}.root")[rows]
        path = write_events(folder / f"{name}.root", {k: events[k] for k in events.fields if not k.startswith("Skim")})
        fileset[name] = {
            "files": [path],
            "metadata": {"process": process, "role": role, "cross_section_pb": cross_section},
        }
    finished = run(fileset, folder / "run", "vh", level="reco", models="shipped")
    return finished, colourtag.fit(finished, luminosity=20, mass_range=(0, 3000), bins=100)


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


def test_regions_share_each_events_tagged_weight(measured):
    finished, _ = measured
    jets, rate = finished.jets("zh"), np.vectorize({5: 0.7, 4: 0.1, 0: 0.003}.get, otypes=[float])
    np.testing.assert_allclose(jets.tag_weight, rate(jets.flavour_a) * rate(jets.flavour_b))
    by_region = {name: flow["reco"]["region"]["weighted"] for name, flow in finished.region_cutflow["zh"].items()}
    assert len(by_region) == 14 and sum(by_region.values()) == pytest.approx(ak.sum(jets.weight * jets.tag_weight))

    untagged = [np.prod(1 - rate(flavours)) for flavours in jets.outside_flavour.tolist()]
    inside = (jets.channel == 0) & (jets.vector_pt > 400) & (jets.n_other_jets == 0)
    expected = ak.sum((jets.weight * jets.tag_weight * untagged)[inside])
    assert by_region["0_leptons_400_high_purity"] == pytest.approx(expected) and expected > 0
    histogram = finished.histogram("zh", "mbb", region="0_leptons_400_high_purity")
    assert histogram.sum(flow=True).value == pytest.approx(expected * finished.scale("zh"))


def test_b_pairs_count_once_at_the_inclusive_rate(measured):
    finished, results = measured
    totals = {
        name: sum(found.get(name, 0) for found in results["yields"].values()) for name in ("Zjets_heavy", "Zjets_light")
    }
    assert sum(totals.values()) == pytest.approx(
        finished.selected("zjet", "reco")["weighted"] * finished.scale("zjet", 20)
    )
    assert "Zbb" not in results["scope"] and "by weights: 70% for b, 10% for charm" in results["scope"]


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
