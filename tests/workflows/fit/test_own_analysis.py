"""The fit and the report of a user's analysis, with its own regions, weight, event observable and tagger."""

import csv
import json

import awkward as ak
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import paper_samples, run

import colourtag as ct

EDGES = [250, 300, 400, 700]


def write_identity(path):
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["jets", 1]) for name in ("x", "y")]
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", values[:1], values[1:])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def is_central(events):
    return abs(events.jets[:, 0].jet_y) < 0.7


def trigger(shift):
    return lambda events: np.minimum(events.jets[:, 0].pt / (400 - shift), 1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")

    def minus_d2(jets):
        return {"x": -ak.to_numpy(jets.d2).astype(np.float32)[:, np.newaxis]}

    analysis = ct.Analysis(
        base="paper",
        settings={"fit": {"tagger": "mine", "regions": ["central", "forward"]}},
        event_observables=[ct.Observable("lead_pt", lambda events: events.jets[:, 0].pt, EDGES, "$p_T$ [GeV]")],
        regions=[
            ct.Region("central", is_central, label="<b>$|y|_{$"),
            ct.Region("forward", lambda events: ~is_central(events), is_control=True),
            ct.Region("everything", lambda events: ak.num(events.jets) > 0),
        ],
        weights=[ct.Weight("trigger", trigger(0), up=trigger(20), down=trigger(-20))],
        taggers=[ct.Tagger("mine", write_identity(folder / "mine.onnx"), minus_d2)],
    )
    samples = paper_samples()
    samples["observed"] = {"files": samples.pop("zz")["files"], "metadata": {"role": "data"}}
    return run(samples, folder / "run", analysis, level="reco", limit_events=800)


def test_an_event_column_is_fitted_in_its_own_bins_with_the_users_weight(finished):
    results = ct.fit(finished, mass="lead_pt", cut=-1.2, b_tagging_efficiency=1, luminosity=20)
    assert results["edges"]["fail_central"] == EDGES and set(results["comparison"]) == {"none", "mine"}

    jets = finished.jets("zh")
    jets = jets[(abs(jets.jet_y) < 0.7) & (jets.score_mine > -1.2) & (jets.jet_pt < 700)]
    assert results["yields"]["pass_central"]["zh"] == pytest.approx(ak.sum(jets.expected_events) * 20 / 139)

    workspace = json.loads((finished.path / "fit" / "workspace.json").read_text())
    (signal,) = (sample for sample in workspace["channels"][0]["samples"] if sample["name"] == "zh")
    (rate,) = (m["data"] for m in signal["modifiers"] if (m["name"], m["type"]) == ("trigger", "normsys"))
    up, nominal = (ak.sum(jets.weight * np.minimum(jets.jet_pt / plateau, 1)) for plateau in (380, 400))
    assert rate["hi"] == pytest.approx(up / nominal)

    # Only the control region's data are used, and without the trigger's weight.
    observed = finished.jets("observed")
    in_control = ak.sum((abs(observed.jet_y) >= 0.7) & (observed.jet_pt < 700))
    assert results["blind"] == ["pass_central", "fail_central"]
    assert sum(sum(entry["data"]) for entry in workspace["observations"] if "forward" in entry["name"]) == in_control


def test_regions_that_share_events_are_refused(finished):
    with pytest.raises(ct.ColourtagError, match="the regions '(central|forward)' and 'everything' share events"):
        ct.fit(finished, regions=[])


def test_the_report_shows_them(finished):
    page = ct.report(finished)
    assert "<b>" not in page.read_text()
    assert all((page.parent / f"{name}.png").exists() for name in ("regions_lead_pt", "event_observables", "scores"))
    with (page.parent / "regions.csv").open() as file:
        rows = {row["region"]: row for row in csv.DictReader(file)}
    assert float(rows["everything"]["zh"]) == pytest.approx(0.49 * ak.sum(finished.jets("zh").expected_events))
    assert "observed" not in rows["central"], "the data are blind"
    with (page.parent / "performance.csv").open() as file:
        assert float(next(row for row in csv.DictReader(file) if row["tagger"] == "mine")["AUC"]) > 0.6
