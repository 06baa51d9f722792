"""Every way in gives the same jets."""

import subprocess
import sys

import awkward as ak
import dask_awkward
import numpy as np
import pytest
import uproot
from coffea.nanoevents import BaseSchema, DelphesSchema, NanoEventsFactory
from coffea.processor import IterativeExecutor, Runner
from distributed import Client, LocalCluster
from support import (
    DATA,
    DEFAULT,
    LEVELS,
    PAPER,
    STOCK,
    assert_same_jets,
    assert_same_run,
    command,
    run,
)

import colourtag
from colourtag.processors.execution import on_dask
from colourtag.processors.inputs import root_files

pytestmark = pytest.mark.filterwarnings("ignore:Skipping .* as it is not interpretable")


def test_chunk_size_and_batch_size(stock, tmp_path, monkeypatch):
    monkeypatch.setattr(root_files, "BATCH_EVENTS", 3)
    assert_same_run(run(STOCK, tmp_path, models="shipped", config=DEFAULT | {"input": {"chunk_size": 7}}), stock)


def test_command(stock, tmp_path):
    done = command("run", STOCK, "-o", "out", cwd=tmp_path)
    assert done.returncode == 0 and "two_b_subjets" in done.stdout
    assert_same_run(colourtag.Run(tmp_path / "out"), stock)


@pytest.mark.parametrize("schema", [DelphesSchema, BaseSchema])
def test_coffea_runner(stock, schema):
    runner = Runner(IterativeExecutor(status=False), schema=schema, chunksize=15)
    found = runner({"zh": [str(STOCK)]}, colourtag.JetProcessor(keep_jets=True), treename="Delphes")["zh"]
    for level in LEVELS:
        assert found["cutflow"][level] == {
            k: pytest.approx(v, rel=1e-10) for k, v in stock.cutflow["sample"][level].items()
        }
        assert_same_jets(ak.concatenate(found["jets"][level]), stock.jets("sample", level))
        for name, histogram in found["histograms"][level].items():
            np.testing.assert_allclose(
                histogram.values(flow=True), stock.histogram("sample", name, level).values(flow=True)
            )


def test_in_memory(stock):
    events = NanoEventsFactory.from_root({str(STOCK): "Delphes"}, schemaclass=DelphesSchema).events()
    assert_same_jets(colourtag.tag_jets(events), stock.jets("sample"), ["file"])
    assert_same_jets(colourtag.tag_jets(events[::-1])[::-1], stock.jets("sample"), ["file", "entry"])
    assert len(colourtag.tag_jets(events[:0])) == 0


def test_a_runner_gets_the_weight_variations_and_the_warnings(tmp_path):
    path = str(DATA / "kinds" / "weights.root")
    config = {"base": "paper", "jet": {"min_pt": 150}, "systematics": {"variations": ["event_weights"]}}
    runner = Runner(IterativeExecutor(status=False), schema=BaseSchema)
    found = runner({"zh": [path]}, colourtag.JetProcessor("reco", "none", config), treename="Delphes")["zh"]
    jets = run(path, tmp_path, config, level="reco").jets("sample")
    total = found["variations"]["weight_2"]["histograms"]["reco"]["mbb"].sum(flow=True).value
    assert total == pytest.approx(ak.sum(jets.alternative_weights[:, 2]))

    hard = colourtag.JetProcessor("reco", config={"base": "paper", "jet": {"min_pt": 500}})
    with pytest.warns(UserWarning, match="jet_pt above"):
        runner({"zh": [str(PAPER / "zh.root")]}, hard, treename="Delphes")


def test_changed_masked_and_single_events(stock):
    events = NanoEventsFactory.from_root({str(STOCK): "Delphes"}, schemaclass=DelphesSchema).events()
    jets = stock.jets("sample")
    assert_same_jets(colourtag.tag_jets(events[jets.entry[0]]), jets[:1], ["file", "entry"])
    assert_same_jets(colourtag.tag_jets(events.mask[np.arange(30) >= 9]), jets[jets.entry >= 9], ["file"])

    fresh = NanoEventsFactory.from_root({str(STOCK): "Delphes"}, schemaclass=DelphesSchema).events()
    fresh["EFlowTrack", "pt"] = fresh.EFlowTrack.pt * 1.25
    assert ak.sum(colourtag.tag_jets(fresh).jet_pt) > 1.1 * ak.sum(jets.jet_pt)
    fresh["EFlowTrack", "PT"] = fresh.EFlowTrack.PT * 2
    with pytest.raises(colourtag.ColourtagError, match="different values in PT and pt"):
        colourtag.tag_jets(fresh)


@pytest.mark.parametrize("given", [str(STOCK), np.zeros(3), ak.Array([1.0])])
def test_what_is_not_events(given):
    with pytest.raises(colourtag.ColourtagError, match="tag_jets takes an awkward array of Delphes events"):
        colourtag.tag_jets(given)


def test_bins_may_be_numpys(tmp_path):
    half = colourtag.Observable("half", lambda jets: jets.mbb / 2, (np.int64(40), np.float32(0), 200))
    assert run(STOCK, tmp_path, observables=[half]).histogram("sample", "half").axes[0].size == 40
    with pytest.raises(colourtag.ColourtagError, match="'delta_r_ab': that name is taken"):
        colourtag.JetProcessor(observables=[colourtag.Observable("delta_r_ab", len, (1, 0, 1))])


def test_lazy_from_files(stock):
    jets = colourtag.lazy_jets(STOCK, "truth", config={"input": {"chunk_size": 11}})
    assert jets.npartitions == 3
    assert_same_jets(jets.compute(), stock.jets("sample", "truth"))


def test_lazy_from_events_reads_only_what_it_needs(paper_run):
    events = uproot.dask({PAPER / "zbb.root": "Delphes"}, step_size=900, filter_name="*.*")
    jets = colourtag.tag_jets(events, "truth", config="paper")
    (read,) = dask_awkward.report_necessary_columns(jets).values()
    assert read == {
        "Event.Weight",
        *(f"Particle.{leaf}" for leaf in ("PID", "Status", "PT", "Eta", "Phi", "Mass", "Charge")),
    }
    assert_same_jets(jets.compute(scheduler="synchronous"), paper_run.jets("zbb", "truth"), ["file", "entry"])


def test_existing_cluster(stock, tmp_path, monkeypatch):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        options = {
            "models": "shipped",
            "scheduler": cluster.scheduler_address,
            "config": DEFAULT | {"input": {"chunk_size": 8}},
        }
        assert_same_run(run(STOCK, tmp_path / "out", **options), stock)
        assert not any(name.startswith("colourtag") for name in cluster.scheduler.worker_plugins)

        with monkeypatch.context() as patch:
            patch.setattr(on_dask, "code_version", lambda: "0.0.1")
            with pytest.raises(
                colourtag.ColourtagError, match="a worker has colourtag .*, but this is colourtag 0.0.1"
            ):
                run(STOCK, tmp_path / "other", **options)
        client.run(lambda: sys.modules.update({"colourtag.processors.execution.on_dask": None}))
        with pytest.raises(colourtag.ColourtagError, match="a worker has no usable colourtag"):
            run(STOCK, tmp_path / "none", **options)


def test_help_and_run_import_no_more_than_they_need(tmp_path):
    script = (
        "import sys, colourtag.cli.main\nassert 'numpy' not in sys.modules\n"
        "import os, signal\nbefore = dict(os.environ), signal.getsignal(signal.SIGINT)\n"
        "import colourtag.processors.execution.condor, uproot\nassert signal.getsignal(signal.SIGINT) == before[1]\n"
        f"colourtag.run({str(STOCK)!r}, 'out')\nassert uproot.ZLIB(1).library == 'zlib'"
        f"\nassert not {{'tensorflow', 'xgboost', 'keras'}} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
