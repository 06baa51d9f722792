"""The usual ways of holding events in Scikit-HEP, and of naming things in Python, give the jets of `run`."""

import awkward as ak
import dask
import dask_awkward
import numpy as np
import pytest
import uproot
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import BaseSchema, DelphesSchema, NanoEventsFactory
from support import DEMO, LEAVES, STOCK, assert_same_jets, run

import colourtag

pytestmark = pytest.mark.filterwarnings("ignore:Skipping .* as it is not interpretable")


def test_uproots_zipped_arrays(stock):
    leaves = LEAVES | {name: ["PT", "Eta", "Phi", "Charge"] for name in ("Electron", "Muon")}
    leaves["MissingET"] = ["MET", "Phi"]
    with uproot.open(STOCK) as file:
        names = [f"{collection}.{leaf}" for collection, names in leaves.items() for leaf in names]
        events = file["Delphes"].arrays(filter_name=names, how="zip")
    assert_same_jets(colourtag.tag_jets(events), stock.jets("sample"), ["file"])


def test_padded_collections(stock):
    events = colourtag.read_events(STOCK)
    for name in ("EFlowTrack", "EFlowPhoton", "Muon"):
        events[name] = ak.pad_none(events[name], 400, clip=True)
    assert_same_jets(colourtag.tag_jets(events), stock.jets("sample"), ["file"])


def test_lazy_nanoevents(stock):
    events = NanoEventsFactory.from_root({str(STOCK): "Delphes"}, schemaclass=DelphesSchema, mode="dask").events()
    jets = colourtag.tag_jets(events)
    (read,) = dask_awkward.report_necessary_columns(jets).values()
    assert not any("Jet" in name or "Tower" in name for name in read)
    assert_same_jets(jets.compute(scheduler="synchronous"), stock.jets("sample"), ["file", "entry"])


@pytest.mark.parametrize("schema", [DelphesSchema, BaseSchema])
def test_apply_to_fileset(stock, schema):
    fileset = {"zh": {"files": {str(STOCK): {"object_path": "Delphes", "steps": [[0, 15], [15, 30]]}}}}
    lazy = apply_to_fileset(colourtag.JetProcessor("reco", "none"), fileset, schemaclass=schema)
    output = dask.compute(lazy, scheduler="synchronous")[0]["zh"]["zh"]
    assert output["events"] == 30
    np.testing.assert_allclose(output["histograms"]["reco"]["mbb"].values(), stock.histogram("sample", "mbb").values())


def test_delphes_schema_opens_skims(stock, tmp_path):
    def opened(path):
        return NanoEventsFactory.from_root({str(path): "Delphes"}, schemaclass=DelphesSchema).events()

    (skim,) = colourtag.skim(STOCK, tmp_path, progress=False).parent.glob("*.root")
    assert_same_jets(colourtag.tag_jets(opened(skim)), stock.jets("sample"), ["file", "entry"])
    for bundled in DEMO.rglob("*.root"):
        events = opened(bundled)
        assert ak.all(events.EFlowTrack.pt[0] > 0) and events.MissingET.MET[0] >= 0


def test_home_folders_and_single_observables(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text("base = 'paper'")
    (tmp_path / "mine.py").write_text(
        "import colourtag\nhalf = colourtag.Observable('half', lambda jets: jets.mbb / 2)"
    )
    half = colourtag.Observable("half", lambda jets: jets.mbb / 2)
    for name, observables in (("by_path", "~/mine.py"), ("alone", half)):
        run(STOCK, f"~/{name}", "~/mine.toml", level="truth", observables=observables)
        jets = colourtag.Run(f"~/{name}").jets("sample", "truth")
        assert ak.all(jets.half == jets.mbb / 2)
    assert colourtag.skim(STOCK, "~/skim", progress=False) == tmp_path / "skim" / "samples.json"
    assert not (tmp_path / "~").exists()
