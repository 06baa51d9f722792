"""Users' cards through the real programs. The right values are those of the plain programs."""

import gzip
import itertools
import json
import shutil

import numpy as np
import pytest
import uproot
from cards_support import CARDS, generate, needs_programs, write
from support import DEFAULT, command, run

from colourtag import ColourtagError
from colourtag.simulation import lhe, programs

PYTHIA_ZH = "HiggsSM:ffbar2HZ = on\n"


@needs_programs
@pytest.mark.parametrize(
    ("card", "events", "cross_section_pb", "tolerance", "generator"),
    [
        ("mlm.lhe.gz", 1200, 12.5, 0.1, {}),
        ("mlm.mg5", 1000, 12.5, 0.13, {"min_jet_pt": 375}),
        ("ckkwl.lhe.gz", 1500, 8320, 0.05, {}),
        ("weighted_like_powheg.lhe.gz", 100, 0.00519803, 1e-5, {}),
        ("madspin.mg5", 200, 0.000464, 0.04, {}),
        ("own_parameters.mg5", 200, 0.1202, 0.02, {}),
        ("own_energy.mg5", 200, 0.6429, 0.02, {"energy_tev": 14}),
        ("pt_min_pdg.mg5", 200, 0.01394, 0.04, {"min_jet_pt": 312.5}),
        ("pthat.cmnd", 600, 0.000307, 0.1, {"cuts": {"pthatmin": 400}, "min_jet_pt": 500}),
    ],
)
def test_a_card_gives_what_the_plain_programs_give(tmp_path, card, events, cross_section_pb, tolerance, generator):
    metadata = generate(CARDS / card, tmp_path, events)
    assert metadata["cross_section_pb"] == pytest.approx(cross_section_pb, rel=tolerance)
    assert generator.items() <= metadata["generator"].items()


@needs_programs
def test_a_heavy_higgs_boson_seldom_decays_to_b_quarks(tmp_path):
    before_decay_pb = 0.001584
    cross_section_pb = generate(CARDS / "heavy_higgs.mg5", tmp_path, 50)["cross_section_pb"]
    assert 5e-4 < cross_section_pb / before_decay_pb < 5e-3  # it decays to WW and ZZ


@needs_programs
def test_a_run_card_and_a_model_beside_the_card_at_a_lepton_collider(tmp_path):
    models = programs.find(programs.MADGRAPH).prefix / "models"
    shutil.copytree(models / "sm", tmp_path / "my cards" / "MyModel", ignore=shutil.ignore_patterns("*.pkl"))
    run_card = "10 = nevents\n0 = lpp1\n0 = lpp2\n125 = ebeam1\n125 = ebeam2\nFalse = gridpack\n"
    write(tmp_path, "my cards/run_card.dat", "\ufeff" + run_card.replace("\n", "\r\n"))
    card = write(tmp_path, "my cards/ee.mg5", "import model MyModel\ngenerate e+ e- > z \\\nh\nlaunch\nrun_card.dat")

    metadata = generate(card, tmp_path / "out", 30)
    assert metadata["cross_section_pb"] == pytest.approx(0.240, rel=0.01)
    assert metadata["generator"]["energy_tev"] == 0.25
    with pytest.raises(ColourtagError, match="ee.mg5: its own energy is 0.25 TeV, which --energy 13 cannot change"):
        generate(card, tmp_path / "other", 30, energy=13)


@needs_programs
def test_a_pythia_cards_own_energy(tmp_path):
    card = write(tmp_path, "ee.cmnd", PYTHIA_ZH + "Beams:idA = 11\nBeams:idB = -11\nBeams:eCM = 250\nPDF:lepton = off")
    metadata = generate(card, tmp_path / "out", 200)
    assert metadata["generator"]["energy_tev"] == 0.25
    assert metadata["cross_section_pb"] == pytest.approx(0.24, rel=0.12)
    with pytest.raises(ColourtagError, match="its own energy is 0.25 TeV"):
        generate(card, tmp_path / "other", 5, energy=13)


@needs_programs
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("set ptheavvy 250", "line 3: `set ptheavvy 250`"),
        ("set ptheavy hard", "line 3: `set ptheavy hard`"),
        ("add process p p > zz h", "line 2: `add process p p > zz h`.*zz"),
    ],
)
def test_a_line_that_madgraph_does_not_understand_is_named(tmp_path, line, cause):
    launch = "" if line.startswith("add") else "launch\n"
    card = write(tmp_path, "mine.mg5", f"generate p p > z h\n{launch}{line}\n")
    with pytest.raises(ColourtagError, match=f"mine.mg5, {cause}"):
        generate(card, tmp_path / "out", 10)


@needs_programs
def test_a_failed_first_try_names_its_line_and_leaves_its_name_free(tmp_path):
    card = write(tmp_path, "mine.cmnd", PYTHIA_ZH + "PhaseSpace:pTHatMinn = 200\n")
    failed = command("generate", card, "-o", tmp_path / "out", "-n", 20)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "mine.cmnd, line 2: `PhaseSpace:pTHatMinn = 200`" in failed.stderr

    write(tmp_path, "mine.cmnd", PYTHIA_ZH + "PhaseSpace:pTHatMin = 2.4e2\n")
    assert generate(card, tmp_path / "out", 10)["generator"]["cuts"] == {"pthatmin": 240}
    with pytest.raises(ColourtagError, match="safe only for jet.min_pt from 300"):
        run(tmp_path / "out" / "samples.json", tmp_path / "run", DEFAULT)


@needs_programs
def test_jobs_share_no_hard_events_of_a_file_that_a_pythia_card_names(tmp_path):
    shutil.copy(CARDS / "weighted_like_powheg.lhe.gz", tmp_path / "hard.lhe.gz")
    card = write(tmp_path, "mine.cmnd", "Beams:frameType = 4\nBeams:LHEF = hard.lhe.gz\nPartonLevel:MPI = off\n")
    generate(card, tmp_path / "out", 40, events_per_job=20, skim=False)
    trees = [uproot.open(path)["Delphes"] for path in (tmp_path / "out").glob("*.root")]
    momentum_fractions = np.concatenate([tree["Event/Event.X1"].array()[:, 0].to_numpy() for tree in trees])
    assert len(trees) == 2 and len(set(momentum_fractions)) == 40


@needs_programs
def test_a_pythia_card_beside_an_event_file_is_honoured(tmp_path):
    card = write(tmp_path, "unmatched.cmnd", "JetMatching:merge = off\n")
    metadata = generate(CARDS / "mlm.lhe.gz", tmp_path / "out", 20, pythia_card=card)
    assert metadata["cross_section_pb"] == pytest.approx(28.479, rel=1e-4)


@needs_programs
def test_more_events_add_to_one_sample_and_sharpen_its_cross_section(tmp_path):
    card, samples = write(tmp_path, "zh.cmnd", PYTHIA_ZH), tmp_path / "out" / "samples.json"
    first = generate(card, tmp_path / "out", 5)["cross_section_pb"]
    samples.write_text(samples.read_text().replace('"process": "zh"', '"process": "ZH", "k_factor": 1.3'))

    raised = generate(card, tmp_path / "out", 25)["cross_section_pb"]
    metadata = generate(card, tmp_path / "out", 30, seed=2)
    assert len({first, raised, metadata["cross_section_pb"]}) == 3
    assert (metadata["process"], metadata["k_factor"]) == ("ZH", 1.3)
    assert list(json.loads(samples.read_text())) == ["zh"]
    assert run(samples, tmp_path / "run", DEFAULT).info["samples"]["zh"]["events"] == 55

    write(tmp_path, "zh.cmnd", PYTHIA_ZH + "25:m0 = 100\n")
    with pytest.raises(ColourtagError, match="differs in the process or its cards"):
        generate(card, tmp_path / "out", 30)


@needs_programs
def test_a_second_event_file_adds_to_the_sample_but_a_second_seed_does_not(tmp_path):
    original = CARDS / "weighted_like_powheg.lhe.gz"
    header, events = lhe.read_header(original), lhe.read_events(original)
    for name in ("one.lhe", "two.lhe"):
        (tmp_path / name).write_bytes(gzip.compress(lhe.file_text(header, itertools.islice(events, 100)).encode()))
        generate(tmp_path / name, tmp_path / "out", 10, name="mine")
    files = json.loads((tmp_path / "out" / "samples.json").read_text())["mine"]["files"]
    assert files == ["mine_0000.root", "mine_file2_0000.root"]
    with pytest.raises(ColourtagError, match="another seed would only repeat them"):
        generate(tmp_path / "one.lhe", tmp_path / "out", 10, name="mine", seed=2)


@needs_programs
def test_ckkwl_finds_the_core_process_of_a_card(tmp_path):
    processes = "generate p p > z h\nadd process p p > z h j\n"
    card = write(tmp_path, "zh.mg5", processes + "set ickkw 0\nset xqcut 0\nset ktdurham 30")
    merged_pb = generate(card, tmp_path / "out", 300)["cross_section_pb"]
    hard_events = tmp_path / "out" / "work" / "zh" / "hard_0.lhe.gz"
    without_jet, with_jet = (process.xSection for process in lhe.read_header(hard_events).processes)
    assert merged_pb == pytest.approx(without_jet, rel=0.15)
    assert merged_pb < 0.92 * (without_jet + with_jet)
