"""A `vh` run that release 0.2.0 wrote, whose regions and weights follow from its settings."""

import shutil

import numpy as np
import pytest
from support import DATA

import colourtag

RELEASED = DATA / "format_2" / "vh_run"


def test_the_regions_hold_what_the_release_counted():
    run = colourtag.Run(RELEASED)
    assert len(run.outline.regions) == 14 and sum(region.is_control for region in run.outline.regions) == 4
    for sample in run.samples:
        counted = [run.region_cutflow[sample][region.name]["reco"]["region"] for region in run.outline.regions]
        weights = run.table(sample, "reco", ["weight"])["weight"].to_numpy()
        np.testing.assert_allclose(run.region_factors(sample, "reco") @ weights, [row["weighted"] for row in counted])


def test_a_weight_variation_changes_one_flavours_rate():
    run = colourtag.Run(RELEASED)
    assert [nuisance.name for nuisance in run.outline.nuisances] == ["b_tagging", "c_tagging", "light_tagging"]
    jets = run.jets("ttbar", columns=["flavour_a", "flavour_b"])
    charm_subjets = (jets.flavour_a.to_numpy() == 4).astype(int) + (jets.flavour_b.to_numpy() == 4)
    nominal = run.region_factors("ttbar", "reco").sum(axis=0)
    varied = run.region_factors("ttbar", "reco", "c_tagging_up").sum(axis=0)
    assert charm_subjets.any()
    np.testing.assert_allclose(varied, nominal * 1.2**charm_subjets)


def test_a_run_without_regions_has_one_row_of_ones():
    run = colourtag.Run(DATA / "format_1" / "run")
    assert not run.outline.regions and not run.settings.fit.mass_shifts
    np.testing.assert_array_equal(run.region_factors("zh", "reco"), np.ones((1, len(run.jets("zh")))))


def test_it_is_fitted_and_reported(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "run")
    results = colourtag.fit(folder, tagger="none", luminosity=5, bins=3, toys=0)
    assert results["signal_strength"] == pytest.approx(1, abs=0.01)
    assert {"b_tagging", "energy_scale", "mass_resolution"} <= {impact["name"] for impact in results["ranking"]}
    for region in (category.removeprefix("all_") for category in results["yields"]):
        assert all((folder / "fit" / f"{kind}_{region}.pdf").exists() for kind in ("templates", "post_fit"))
    html = colourtag.report(folder).read_text()
    assert "1_lepton_250_top_control" in html and "regions_vector_pt.png" in html and "event_observables.png" in html


def test_a_fit_cannot_change_its_channels():
    config = {"base": "vh", "channels": {"use": ["0_leptons", "1_lepton", "2_leptons"], "max_delta_y": 1.0}}
    with pytest.raises(colourtag.ColourtagError, match="channels.max_delta_y = 1.4, not 1.0; a fit cannot change"):
        colourtag.fit(RELEASED, config=config)
