"""Yields against a calculation by hand, and systematic variations."""

import awkward as ak
import numpy as np
import pytest
import uproot
from support import (
    DATA,
    PAPER,
    all_histograms,
    as_array,
    assert_same_jets,
    read_events,
    run,
    shared_jets,
    tag,
    write_events,
)

import colourtag

MOVING = ["energy_scale", "track_loss"]
SCALING = ["b_tagging", "luminosity", "normalisation"]


@pytest.mark.parametrize("limit", [None, 130])
def test_yields_with_negative_weights(tmp_path, limit):
    weights = np.random.default_rng(0).choice([2.0, 1.0, -1.0], 200).astype(np.float32)
    events = read_events(PAPER / "zbb.root", 0, 200) | {"Event": ak.zip({"Weight": ak.unflatten(weights, 1)})}
    paths = [write_events(tmp_path / f"{n}.root", {k: v[n : n + 100] for k, v in events.items()}) for n in (0, 100)]
    fileset = {"zbb": {"files": paths, "metadata": {"cross_section_pb": 0.5, "k_factor": 1.2}}}
    result = run(fileset, tmp_path / "out", limit_events=limit, config={"normalisation": {"luminosity_fb": 10}})

    selected = tag(as_array(events)[:limit]).entry.to_numpy()
    expected = 10 * 1000 * 0.5 * 1.2 * weights[selected].astype(float) / weights[:limit].sum()
    total = result.histogram("zbb", "mbb").sum(flow=True)
    assert (total.value, total.variance) == pytest.approx((expected.sum(), np.sum(expected**2)))
    assert result.jets("zbb").weight.tolist() == weights[selected].tolist()
    assert result.cutflow["zbb"]["reco"]["all"]["weighted"] == weights[:limit].sum()

    image = np.zeros(625)
    for pixels, weight in zip(result.jets("zbb").lund_pixels.tolist(), expected, strict=True):
        image[pixels] += weight / expected.sum()
    np.testing.assert_allclose(result.histogram("zbb", "lund_mean").values().ravel(), image, atol=1e-12)


def test_variations_of_size_zero_are_the_nominal(files, tmp_path):
    systematics = {"variations": MOVING + SCALING} | dict.fromkeys(MOVING + SCALING, 0)
    result = run(files[0], tmp_path / "out", level="reco", models="shipped", config={"systematics": systematics})
    histograms = all_histograms(result.path)
    varied = [name.split("/", 2) for name in histograms if name.startswith("variations/")]
    assert len({variation for _, variation, _ in varied}) == 9
    for _, variation, name in varied:
        np.testing.assert_array_equal(histograms[f"variations/{variation}/{name}"], histograms[name])


def test_scaling_variations(files, tmp_path):
    result = run(files[0], tmp_path / "out", level="reco", config={"systematics": {"variations": SCALING}})
    nominal = result.histogram("sample", "d2").values()
    for name, factor in {"b_tagging_up": 1.05**2, "luminosity_down": 0.983, "normalisation_up": 1.2}.items():
        np.testing.assert_allclose(result.histogram("sample", "d2", variation=name).values(), factor * nominal)


def test_energy_scale_is_the_analysis_of_scaled_events(files, tmp_path):
    config = {"jet": {"min_pt": 300}, "systematics": {"variations": ["energy_scale"], "energy_scale": 0.125}}
    result = run(files[0], tmp_path / "out", level="reco", models="shipped", config=config)
    events = read_events(files[0])
    for name, leaves in {"EFlowTrack": ["PT", "Mass"], "EFlowPhoton": ["ET"], "EFlowNeutralHadron": ["ET"]}.items():
        for leaf in leaves:
            events[name] = ak.with_field(events[name], ak.values_astype(events[name][leaf], float) * 1.125, leaf)
    shifted = result.jets("sample", variation="energy_scale_up")
    assert len(shifted) > len(result.jets("sample"))
    assert_same_jets(shifted, tag(events, config=config, models="shipped"), ["file"])
    with pytest.raises(colourtag.ColourtagError, match="need jets from 266.7 GeV"):
        run({"zh": {"files": files, "metadata": {"skim_jet_pt": 280}}}, tmp_path / "skim", config=config)


def test_track_loss_is_seeded_by_the_event(files, tmp_path):
    config = {"jet": {"min_pt": 100}, "systematics": {"variations": ["track_loss"], "track_loss": 0.1}}
    one = run(files, tmp_path / "one", level="reco", config=config)
    other = run(files[::-1], tmp_path / "other", level="reco", config=config | {"input": {"chunk_size": 30}})
    lossy, again = (result.jets("sample", variation="track_loss") for result in (one, other))
    assert_same_jets(lossy[np.argsort(lossy.event_id)], again[np.argsort(again.event_id)])
    nominal, lossy = shared_jets(one.jets("sample"), lossy, "event_id")
    for charged, kept in ((True, 0.9), (False, 1.0)):
        before, after = (ak.sum((jets.constituent_charge != 0) == charged) for jets in (nominal, lossy))
        assert after / before == pytest.approx(kept, abs=0.02)


def test_alternative_weights(tmp_path):
    path = DATA / "kinds" / "weights.root"
    with uproot.open(path) as file:
        weights = file["Delphes"]["Weight.Weight"].array().to_numpy().astype(float)
    assert weights.shape[1] >= 3 and not np.allclose(weights[:, 1], weights[:, 0])
    fileset = {"zh": {"files": [path], "metadata": {"cross_section_pb": 1.0}}}
    result = run(fileset, tmp_path, config={"jet": {"min_pt": 150}, "systematics": {"variations": ["event_weights"]}})
    np.testing.assert_allclose(result.info["samples"]["zh"]["files"][0]["sum_alternative_weights"], weights.sum(axis=0))
    selected = result.jets("zh").entry.to_numpy()
    assert len(selected) > 0
    for index, column in enumerate(weights.T):
        found = result.histogram("zh", "mbb", variation=f"weight_{index}").sum(flow=True).value
        assert found == pytest.approx(139_000 * column[selected].sum() / column.sum())
