"""Users' own analyses, held against calculations by hand from plain jet tables and from the files."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from coffea.nanoevents import BaseSchema
from coffea.processor import IterativeExecutor, Runner
from support import DATA, DEMO, FAULTS, ROOT, STOCK, all_histograms, assert_same_jets, assert_same_run, command, run

import colourtag as ct
from colourtag.analysis.selection import steps
from colourtag.processors.inputs.trees import BasketReader

HH = FAULTS / "hh_four_b.root"
HH_ANALYSIS = DATA / "analyses" / "hh.py"
HH_SAMPLE = {"hh": {"files": [str(HH)], "metadata": {"cross_section_pb": 0.002}}}
TOP_PAIRS = DATA / "top_pairs.root"
ANY_TWO_SUBJETS = {"labelling": {"method": "leading"}}


def run_reco(inputs, output, analysis, **options):
    return run(inputs, output, analysis, level="reco", **options)


@pytest.fixture(scope="module")
def hh_run(tmp_path_factory):
    return run_reco(HH_SAMPLE, tmp_path_factory.mktemp("hh"), HH_ANALYSIS, models="shipped")


def test_two_higgs_jets_by_hand(hh_run):
    plain = ct.tag_jets(ct.read_events(HH), config={"jet": {"choice": "all", "min_pt": 300}})
    weights = ct.read_events(HH).Event.Weight[:, 0].to_numpy().astype(float)
    rows = {"m_hh": [], "is_tagged": [], "expected": [], "expected_up": []}
    for entry in np.unique(plain.entry):
        jets = plain[plain.entry == entry][:2]
        if len(jets) < 2:
            continue
        pt, y, phi, mass = (jets[name].to_numpy() for name in ("jet_pt", "jet_y", "jet_phi", "jet_mass"))
        momentum = np.sum([pt * np.cos(phi), pt * np.sin(phi), np.hypot(pt, mass) * np.sinh(y)], axis=1)
        energy = np.sum(np.hypot(pt, mass) * np.cosh(y))
        rows["m_hh"].append(np.sqrt(energy**2 - momentum @ momentum))
        rows["is_tagged"].append(bool(ak.all(jets.score_mass_blind > 0.8)))
        before_trigger = 139_000 * 0.002 * weights[entry] / weights.sum()
        rows["expected"].append(before_trigger * 0.95 / (1 + np.exp((400 - pt[0]) / 50)))
        rows["expected_up"].append(before_trigger * 0.95 / (1 + np.exp((390 - pt[0]) / 50)))
    m_hh, is_tagged, expected, expected_up = map(np.array, rows.values())
    assert 0 < is_tagged.sum() < len(is_tagged)

    events = hh_run.events("hh")
    np.testing.assert_allclose(events.m_hh, m_hh)
    np.testing.assert_allclose((events.jets[:, 0] + events.jets[:, 1]).mass, m_hh)
    np.testing.assert_allclose(events.expected_events, expected)
    assert events.region_tagged.tolist() == is_tagged.tolist() and events.metadata["dataset"] == "hh"
    for region, inside in (("tagged", is_tagged), ("untagged", ~is_tagged), (None, np.ones_like(is_tagged))):
        for variation, yields in (("nominal", expected), ("trigger_up", expected_up)):
            histogram = hh_run.histogram("hh", "m_hh", region=region, variation=variation)
            by_hand, _ = np.histogram(m_hh[inside], [600, 800, 950, 1100, 1500], weights=yields[inside])
            np.testing.assert_allclose(histogram.values(), by_hand)

    cutflow = hh_run.cutflow["hh"]["reco"]
    assert list(cutflow)[-2:] == ["two_jets", "trigger"] and cutflow["two_jets"]["raw"] == len(m_hh)
    assert cutflow["trigger"]["weighted"] * hh_run.scale("hh") == pytest.approx(expected.sum())
    assert hh_run.region_cutflow["hh"]["tagged"]["reco"]["region"]["raw"] == is_tagged.sum()


@pytest.mark.filterwarnings("ignore:.*unlike those that trained")
def test_every_interface_takes_an_analysis(hh_run, tmp_path):
    jets = hh_run.jets("hh")
    assert_same_jets(ct.tag_jets(ct.read_events(HH), config=HH_ANALYSIS), jets, ["file"])
    assert_same_jets(ct.lazy_jets(HH, config=HH_ANALYSIS).compute(), jets)
    lazy_events = uproot.dask({HH: "Delphes"}, step_size=8, filter_name="*.*")
    lazy = ct.tag_jets(lazy_events, config=HH_ANALYSIS).compute(scheduler="synchronous")
    assert_same_jets(lazy, jets, ["file", "entry"])

    runner = Runner(IterativeExecutor(status=False), schema=BaseSchema)
    output = runner({"hh": [str(HH)]}, ct.JetProcessor("reco", config=HH_ANALYSIS), treename="Delphes")["hh"]
    in_runner = output["variations"]["trigger_down"]["regions"]["tagged"]["histograms"]["reco"]["m_hh"]
    in_run = hh_run.histogram("hh", "m_hh", variation="trigger_down", region="tagged")
    np.testing.assert_allclose(in_runner.values() * hh_run.scale("hh"), in_run.values())

    skim = ct.skim(HH_SAMPLE, tmp_path / "skim", config=HH_ANALYSIS, progress=False)
    assert_same_jets(
        run_reco(skim, tmp_path / "out", HH_ANALYSIS, models="shipped").jets("hh"), jets, ["file", "entry"], 1e-9
    )


def test_two_workers(hh_run, tmp_path):
    (tmp_path / "small_chunks.toml").write_text(f"base = '{HH_ANALYSIS}'\n[input]\nchunk_size = 4")
    (tmp_path / "samples.json").write_text(str(HH_SAMPLE).replace("'", '"'))
    options = ["--config", "small_chunks.toml", "--level", "reco", "--workers", 2]
    done = command("run", "samples.json", "-o", "out", *options, cwd=tmp_path)
    assert done.returncode == 0 and "two_jets" in done.stdout, done.stderr
    assert_same_run(ct.Run(tmp_path / "out"), hh_run)


def test_a_worker_needs_none_of_the_users_files(hh_run, tmp_path):
    folder = shutil.copytree(HH_ANALYSIS.parent, tmp_path / "mine")
    sent = pickle.dumps(ct.JetProcessor("reco", config=folder / "hh.py"))
    shutil.rmtree(folder)
    worker = (
        "import pickle, sys, colourtag\n"
        f"output = pickle.load(sys.stdin.buffer).process(colourtag.read_events({str(HH)!r}))['sample']\n"
        "print(output['variations']['trigger_down']['histograms']['reco']['m_hh'].values().sum())"
    )
    printed = subprocess.run([sys.executable, "-c", worker], input=sent, stdout=subprocess.PIPE, check=True).stdout
    expected = hh_run.histogram("hh", "m_hh", variation="trigger_down").values().sum()
    assert float(printed) * hh_run.scale("hh") == pytest.approx(expected)


def test_a_copy_of_vh_is_vh(tmp_path):
    copy = shutil.copy(ROOT / "analysis" / "presets" / "vh.py", tmp_path / "mine.py")
    files = [DEMO / "vh" / "ttbar_ll.root", DEMO / "vh" / "zz_qq.root"]
    inputs = {path.stem: [path] for path in files}
    built_in, copied = (run_reco(inputs, tmp_path / name, config) for name, config in (("a", "vh"), ("b", copy)))
    assert len(built_in.outline.regions) == 14 and copied.outline == built_in.outline
    assert copied.settings == built_in.settings and copied.region_cutflow == built_in.region_cutflow
    assert_same_run(copied, built_in)


@pytest.mark.parametrize("base", ["vh", "default"])
def test_the_settings_of_vh_are_parameters_of_its_file(tmp_path, base):
    config = {"base": base, "channels": {"use": ["1_lepton"], "vector_pt_edges": [100]}, "b_tagging": {"weights": True}}
    result = run_reco(TOP_PAIRS, tmp_path, config | ANY_TWO_SUBJETS)
    assert [region.name for region in result.outline.regions][0] == "1_lepton_100_high_purity"
    assert 100 < ak.min(result.events("sample").vector_pt) < 250
    with pytest.raises(ct.ColourtagError, match="channels: unknown key 'max_dy'; did you mean 'max_delta_y'"):
        ct.JetProcessor(config={"base": base, "channels": {"max_dy": 1}})


def test_small_jets_photons_and_other_leaves(tmp_path):
    def has_b_tag(events):
        return ak.any(events.small_jets.BTag & 1, axis=1)

    analysis = ct.Analysis(
        settings=ANY_TWO_SUBJETS,
        leaves=["ScalarHT.HT", "Jet.BTag"],
        cuts=[ct.Cut("ht", lambda events: events.ScalarHT.HT[:, 0] > 700), ct.Cut("b_tag", has_b_tag)],
        event_observables=[ct.Observable("n_photons", lambda events: ak.num(events.photons))],
    )
    source = shutil.copy(TOP_PAIRS, tmp_path)
    result = run_reco(source, tmp_path / "out", analysis)
    skim = ct.skim(source, tmp_path / "skim", config=analysis, level="reco", progress=False)
    assert_same_jets(
        run_reco(skim, tmp_path / "again", analysis).jets("sample"), result.jets("sample"), ["file", "entry"], 1e-9
    )
    Path(source).unlink()  # what the analysis used is in the run's folder

    stored = uproot.open(TOP_PAIRS)["Delphes"].arrays()
    events = result.events("sample")
    assert result.cutflow["sample"]["reco"]["ht"]["raw"] == ak.sum(stored["ScalarHT.HT"] > 700) < len(stored)
    assert events.Jet.BTag.tolist() == stored["Jet.BTag"][events.entry].tolist()
    assert events.n_photons.tolist() == ak.num(stored["Photon.PT"][events.entry]).tolist()
    # Our small jets are above 30 GeV and Delphes' above 20, so they have most of its tags, and most are b jets.
    tagged = events.small_jets[events.small_jets.BTag > 0]
    assert 0.8 < ak.count(tagged.pt) / ak.sum(events.Jet.BTag > 0) < 1.2 and ak.mean(tagged.flavour == 5) > 0.7
    n_apart = ak.sum(
        np.hypot(events.small_jets.rapidity - events.jets[:, 0].jet_y, events.small_jets.delta_phi(events.jets[:, 0]))
        > 1,
        axis=1,
    )
    assert n_apart.tolist() == events.jets[:, 0].n_other_jets.tolist()


@pytest.mark.parametrize("base", ["default", "paper"])
def test_objects_that_the_analysis_did_not_use_come_from_the_files(tmp_path, base):
    seen = {}

    def remember(events):
        seen.update({name: events[name].pt.tolist() for name in ("small_jets", "leptons", "missing_et")})
        return np.ones(len(events), bool)

    source = shutil.copy(FAULTS / "zh_two_leptons.root", tmp_path)
    ct.tag_jets(
        ct.read_events(source), models="none", config=ct.Analysis(base=base, regions=[ct.Region("all", remember)])
    )
    result = run_reco(source, tmp_path / "out", base)
    events = result.events("sample")
    assert {name: events[name].pt.tolist() for name in seen} == seen
    assert np.median(events.leptons[ak.num(events.leptons) == 2].sum().mass) == pytest.approx(91, abs=4)
    assert "photons" not in events.fields and len(events.tolist()) == len(events)  # the file has none
    Path(source).unlink()
    assert "small_jets" not in result.events("sample").fields


def test_only_what_is_used_is_read_and_clustered(tmp_path, monkeypatch):
    leaves_read, events_clustered = set(), []
    read, hard_jets = BasketReader.read, steps.hard_jets

    def noting_read(reader, start, stop):
        leaves_read.add(reader.branch.name.partition(".")[0])
        return read(reader, start, stop)

    def noting_jets(particles, *arguments):
        events_clustered.append(len(particles.offsets) - 1)
        return hard_jets(particles, *arguments)

    monkeypatch.setattr(BasketReader, "read", noting_read)
    monkeypatch.setattr(steps, "hard_jets", noting_jets)
    one_lepton = ct.Cut("one_lepton", lambda events: ak.num(events.leptons) == 1)
    cutflow = run_reco(TOP_PAIRS, tmp_path, ct.Analysis(settings=ANY_TWO_SUBJETS, cuts=[one_lepton])).cutflow
    steps_in_order = cutflow["sample"]["reco"]
    assert list(steps_in_order)[:3] == ["all", "one_lepton", "jet_pt"]
    assert events_clustered[-1] == steps_in_order["one_lepton"]["raw"] < 40
    assert "Muon" in leaves_read and not leaves_read & {"Jet", "Photon", "ScalarHT"}


def test_b_tagging_of_several_jets(tmp_path):
    def exactly_one(events):
        first, second = events.jets.tag_weight[:, 0], events.jets.tag_weight[:, 1]
        return first * (1 - second) + second * (1 - first)

    common = {"settings": {"jet": {"choice": "all"}}, "cuts": [ct.Cut("two", lambda events: ak.num(events.jets) == 2)]}
    both = run_reco(HH, tmp_path / "both", ct.Analysis(weights=[ct.BTagging(jets=2, b=0.8)], **common))
    np.testing.assert_allclose(both.events("sample").analysis_weight, 0.8**4)
    np.testing.assert_allclose(both.region_factors("sample", "reco", "b_tagging_up"), 0.84**4)

    shared = ct.Analysis(weights=[ct.BTagging(jets=0)], regions=[ct.Region("one", exactly_one)], **common)
    one = run_reco(HH, tmp_path / "one", shared)
    for variation, rate in (("nominal", 0.7), ("b_tagging_down", 0.665), ("c_tagging_up", 0.7)):
        np.testing.assert_allclose(one.region_factors("sample", "reco", variation), 2 * rate**2 * (1 - rate**2))


def test_own_variations(tmp_path):
    def harder(particles):
        return particles * 1.125

    def without_neutrals(particles):
        return particles[(particles.charge != 0) | (particles.random > 0.5)]

    # With no thresholds, scaling before them, as the built-in variation does, is the same as scaling after.
    settings = {"reco": {"track_min_pt": 0, "photon_min_energy": 0, "neutral_hadron_min_energy": 0}}
    settings["pileup"] = {"subtract": False}
    settings["systematics"] = {"variations": ["energy_scale"], "energy_scale": 0.125}
    analysis = ct.Analysis(settings=settings, variations=[ct.Variation("mine", harder, without_neutrals)])
    result = run_reco(STOCK, tmp_path / "out", analysis)
    mine, built_in = (result.jets("sample", variation=name) for name in ("mine_up", "energy_scale_up"))
    assert len(mine) > len(result.jets("sample"))
    for name in ("jet_pt", "jet_mass", "d2", "charged_share"):
        np.testing.assert_allclose(mine[name], built_in[name], rtol=1e-6)
    np.testing.assert_allclose(mine.missing_pt, built_in.missing_pt, rtol=0.02)
    lossy = result.jets("sample", variation="mine_down")
    assert ak.mean(lossy.charged_share) > ak.mean(mine.charged_share) + 0.1
    assert "variations/mine_down/reco/sample/d2" in all_histograms(result.path)


def test_a_skim_serves_its_analysis_and_refuses_one_that_needs_more(tmp_path):
    varied = ct.Analysis(variations=[ct.Variation("harder", lambda particles: particles * 1.3)])
    plain = ct.skim(STOCK, tmp_path / "plain", level="reco", progress=False)
    for analysis, cause in (
        (varied, "'harder_up' raises momenta by 30.0%, but this skim holds only jets above 238"),
        (ct.Analysis(leaves=["ScalarHT.HT"]), "no branch ScalarHT.HT. This skim has dropped it"),
        (ct.Analysis(leaves=["Particle.PT"]), "made for an analysis that names no leaf of Particle"),
    ):
        with pytest.raises(ct.ColourtagError, match=cause):
            run_reco(plain, tmp_path / "refused", analysis)

    own = ct.skim(STOCK, tmp_path / "own", config=varied, level="reco", progress=False)
    on_skim, on_source = (run_reco(inputs, tmp_path / inputs.stem, varied) for inputs in (own, STOCK))
    assert_same_jets(
        *(result.jets("sample", variation="harder_up") for result in (on_skim, on_source)), ["file", "entry"], 1e-9
    )


def test_editing_a_function_invalidates_what_depends_on_it(files, tmp_path):
    path, helper = tmp_path / "mine.py", tmp_path / "my_thresholds.py"
    helper.write_text("LEAST = 100\nOTHER = 1")
    text = (
        "import colourtag as ct\nfrom my_thresholds import LEAST\n"
        "def unused(events):\n    return 1\n"
        "def heavy(events):\n    return events.jets[:, 0].mass > LEAST\n"
        "mass = ct.Observable('m', lambda events: events.jets[:, 0].mass, (10, 0, 200), 'Mass')\n"
        "analysis = ct.Analysis(base='paper', cuts=[ct.Cut('heavy', heavy)], event_observables=[mass])\n"
    )
    path.write_text(text)
    first = run_reco(files[:2], tmp_path / "out", path)

    path.write_text(
        "# A comment\n" + text.replace("return 1", "return 2").replace("(10, 0, 200), 'Mass'", "[0, 150, 200]")
    )
    helper.write_text("LEAST = 100\nOTHER = 2")
    rebinned = run_reco(files[:2], tmp_path / "out", path)
    assert rebinned.info["timing"]["chunks_reused"] == 2 and rebinned.histogram("sample", "m").axes[0].size == 2

    helper.write_text("LEAST = 130\nOTHER = 2")
    with pytest.raises(ct.ColourtagError, match="holds a different run, made with cut heavy"):
        run_reco(files[:2], tmp_path / "out", path)
    tighter = run_reco(files[:2], tmp_path / "out", path, overwrite=True)
    assert tighter.info["timing"]["chunks_reused"] == 0
    assert 0 < tighter.selected("sample", "reco")["raw"] < first.selected("sample", "reco")["raw"]


def test_chunks_that_read_the_metadata_depend_on_them(files, tmp_path):
    analysis = ct.Analysis(base="paper", weights=[ct.Weight("scale", lambda events: events.metadata["prescale"])])

    def with_factors(first, second):
        fileset = {
            "a": {"files": files[:1], "metadata": {"prescale": first}},
            "b": {"files": files[1:2], "metadata": {"prescale": second}},
        }
        return run_reco(fileset, tmp_path / "out", analysis)

    with_factors(2.0, 3.0)
    changed = with_factors(2.0, 5.0)
    assert changed.info["timing"]["chunks_reused"] == 1
    assert set(changed.jets("b").weight_scale.tolist()) == {5.0} and changed.events("b").metadata["prescale"] == 5.0


def test_leaves_with_several_numbers_and_with_none(tmp_path):
    source = DATA / "kinds" / "cms.root"
    events = run_reco(source, tmp_path / "out", ct.Analysis(leaves=["FatJet.Tau_1"])).events("sample")
    tau_2 = uproot.open(source)["Delphes"]["FatJet.Tau[5]"].array()[events.entry][:, :, 1]
    assert events.FatJet.Tau_1.tolist() == tau_2.tolist() and ak.max(tau_2) > 0
    for leaf, cause in (("Jet.Constituents", "holds ROOT objects"), ("Jet.Btag", "Did you mean 'Jet.BTag'")):
        with pytest.raises(ct.ColourtagError, match=cause):
            run_reco(STOCK, tmp_path / "refused", ct.Analysis(leaves=[leaf]))
    with pytest.raises(ct.ColourtagError, match="no branch Photon.PT"):
        run_reco(
            HH, tmp_path / "refused", ct.Analysis(cuts=[ct.Cut("none", lambda events: ak.num(events.photons) == 0)])
        )
    assert not (tmp_path / "refused").exists()


def test_one_function_cannot_change_what_another_gets(tmp_path):
    def replaces_a_field(events):
        events["jets"] = events.jets[events.jets.pt > 1e4]
        return True

    def scales_in_place(events):
        missing_pt = events.missing_et.pt.to_numpy()
        missing_pt *= 2
        return missing_pt

    regions = [ct.Region("first", replaces_a_field), ct.Region("second", lambda events: ak.num(events.jets) == 1)]
    assert ak.all(run_reco(STOCK, tmp_path / "out", ct.Analysis(regions=regions)).events("sample").region_second == 1)
    with pytest.raises(ct.ColourtagError, match="read-only"):
        run_reco(STOCK, tmp_path / "refused", ct.Analysis(weights=[ct.Weight("scaled", scales_in_place)]))


def test_a_cut_that_nothing_passes(tmp_path):
    hardest = ct.Region("hardest", lambda events: events.jets.pt[:, 0] == np.max(events.jets.pt[:, 0].to_numpy()))
    analysis = ct.Analysis(cuts=[ct.Cut("never", lambda events: events.missing_et.pt < 0)], regions=[hardest])
    result = run_reco(STOCK, tmp_path, analysis)
    assert (
        result.events("sample").tolist() == [] and result.histogram("sample", "mbb", region="hardest").sum().value == 0
    )


def test_data_are_not_weighted(files, tmp_path):
    analysis = ct.Analysis(base="paper", weights=[ct.Weight("trigger", lambda events: 0.5, up=lambda events: 0.6)])
    for role, factor in (("background", 0.5), ("data", 1.0)):
        result = run_reco({"a": {"files": files[:1], "metadata": {"role": role}}}, tmp_path / "out", analysis)
        assert set(result.events("a").analysis_weight.tolist()) == {factor}
