"""Scans, backgrounds from data, and blinding, on real jets. The Z of the ZZ sample stands for a lighter signal."""

import csv
import json

import awkward as ak
import numpy as np
import pytest
from support import PAPER, command, paper_samples, read_events, run, write_events

import colourtag
from colourtag import ColourtagError

ON_TAU21 = {"tagger": "tau21", "cut": 0.35, "bins": 10}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """Half of the Z+bb events are simulation, and the other half are the data, with as many events expected."""
    folder = tmp_path_factory.mktemp("search")
    samples = paper_samples(
        zh={"process": "X", "mass_gev": 125}, zz={"process": "X", "mass_gev": 91, "role": "signal", "k_factor": 1}
    )
    events = read_events(PAPER / "zbb.root", 0, 1600)
    halves = [{name: array[start::2] for name, array in events.items()} for start in (0, 1)]
    del halves[1]["Particle"]  # data have no generator record
    samples["zbb"]["files"] = [write_events(folder / "simulated.root", halves[0])]
    samples["zbb"]["metadata"]["cross_section_pb"] = 800 / 139e3
    samples["observed"] = {"files": [write_events(folder / "data.root", halves[1])], "metadata": {"role": "data"}}
    config = {"labelling": {"method": "leading"}, "fit": {"b_tagging_efficiency": 1}}
    return run(samples, folder / "run", config, level="reco")


def counted(search, passing):
    jets = search.jets("observed")
    inside = (jets.jet_softdrop_mass >= 50) & (jets.jet_softdrop_mass < 200)
    return ak.sum(inside & (((jets.tau21 < 0.35) & (jets.tau21 != -1)) == passing))


def data_in_workspace(search):
    observations = json.loads((search.path / "fit" / "workspace.json").read_text())["observations"]
    return {entry["name"]: sum(entry["data"]) for entry in observations}


def test_unblinded_data_give_limits_and_p_values_at_each_mass(search):
    results = colourtag.fit(search, unblind=True, signal_mass=125, **ON_TAU21)
    assert data_in_workspace(search) == {"pass": counted(search, True), "fail": counted(search, False)}
    assert list(results["yields"]["pass"]) == ["zbb", "X_125"], "the masses are alternatives"

    light, heavy = results["scan"]["points"]
    assert (light["mass_gev"], light["processes"], heavy["mass_gev"]) == (91, ["X_91"], 125)
    assert heavy["observed_limit_pb"] == pytest.approx(results["observed_limit"] * 0.0009881 * 0.69)
    assert results["scan"]["global_p_value"] > min(light["local_p_value"], heavy["local_p_value"]) > 0.01
    with (search.path / "fit" / "scan.csv").open() as file:
        assert [float(row["expected_limit_pb"]) for row in csv.DictReader(file)] == [
            point["expected_limits_pb"][2] for point in (light, heavy)
        ]
    assert (search.path / "fit" / "scan.pdf").exists()


def test_data_are_blind_until_asked(search, no_figures):
    with pytest.raises(ColourtagError, match="'observed' cannot be b-tagged by a weight"):
        colourtag.fit(search, b_tagging_efficiency=0.7, **ON_TAU21)
    results = colourtag.fit(search, **ON_TAU21)
    assert results["blind"] == ["pass", "fail"] and "2 blind categories" in results["summary"]
    assert results["observed_significance"] is results["observed_limit"] is results["scan"]["global_p_value"] is None
    expected = {name: sum(yields.values()) for name, yields in results["yields"].items()}
    assert data_in_workspace(search) == pytest.approx(expected)


def test_a_background_from_data_opens_only_the_failing_category(search, no_figures):
    from_data = {"transfer_factor": {"process": "zbb"}, **ON_TAU21}
    blind = colourtag.fit(search, **from_data)
    assert blind["blind"] == ["pass"] and data_in_workspace(search)["fail"] == counted(search, False)
    assert "zbb (by a transfer factor)" in blind["scope"] and not (search.path / "fit" / "datacard.txt").exists()

    observed = colourtag.fit(search, unblind=True, **from_data)
    assert np.sum(observed["fitted"]["pass"]) == pytest.approx(counted(search, True), rel=0.02)
    assert abs(observed["signal_strength"]) < 2.5 * observed["error"]
    with pytest.raises(ColourtagError, match="transfer_factor: there is no background 'ZBB'"):
        colourtag.fit(search, transfer_factor={"process": "ZBB"}, **ON_TAU21)


def test_the_command_prints_each_check_and_fails_if_one_does(search):
    (search.path / "raw.toml").write_text("[fit]\nsmoothing = false")
    options = ["--tagger", "none", "--bins", "50,70,80,90,100,110,130,200", "--config", search.path / "raw.toml"]
    done = command("fit", search.path, "--validate", *options)
    written = json.loads((search.path / "fit" / "validation.json").read_text())
    assert not written["passes"] and done.returncode == 1 and "Traceback" not in done.stderr
    for check in written["checks"]:
        assert f"{'pass' if check['passes'] else 'FAIL'}  {check['name']}: {check['figure']:.3f}" in done.stdout
    assert "limits on σ × BR" in done.stdout
