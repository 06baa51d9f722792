"""Reading users' cards and event files, which needs no simulation program."""

import gzip
import shutil

import pytest
from cards_support import CARDS, write

from colourtag import ColourtagError
from colourtag.simulation import lhe, listing, merging, widths
from colourtag.simulation.card_files import numbered_lines
from colourtag.simulation.delphes_card import read_delphes_card
from colourtag.simulation.event_file import survey_event_file
from colourtag.simulation.madgraph_card import read_madgraph_card
from colourtag.simulation.pythia_card import PythiaCard, read_pythia_card
from colourtag.simulation.run_card import RunCard
from colourtag.simulation.sources import users_source

ZH = "generate p p > z h\noutput zh\nlaunch\n"


def madgraph_card(folder, text):
    return read_madgraph_card(write(folder, "mine.mg5", text))


def pythia_card(folder, text):
    return read_pythia_card(numbered_lines(write(folder, "mine.cmnd", text)))


def merging_commands(path, users_card=None):
    return merging.merging_commands(lhe.read_header(path), lhe.read_events(path), users_card or PythiaCard(), "mine")


def changed_copy(folder, name, old, new):
    text = gzip.decompress((CARDS / name).read_bytes()).decode()
    assert old in text
    return write(folder, "changed.lhe", text.replace(old, new))


def test_madspin_lines_are_passed_on():
    card = read_madgraph_card(CARDS / "madspin.mg5")
    assert card.switches == ["madspin=on"]
    assert card.edits == ["set ptheavy 250", "decay z > e+ e-", "decay h > b b~"]


def test_a_cards_own_energy_is_passed_on():
    assert read_madgraph_card(CARDS / "own_energy.mg5").edits == ["set ebeam1 7000", "set ebeam2 7000"]


def test_a_parameter_card_travels_with_the_job_and_a_change_in_it_is_noticed(tmp_path):
    for name in ("own_parameters.mg5", "param_card.dat"):
        shutil.copy(CARDS / name, tmp_path)
    card = read_madgraph_card(tmp_path / "own_parameters.mg5")
    card.files.put_into(tmp_path / "job")
    (path,) = card.edits
    parameters = (CARDS / "param_card.dat").read_text()
    assert (tmp_path / "job" / path).read_text() == parameters

    write(tmp_path, "param_card.dat", parameters + "DECAY 9000001 1.0\n")
    assert read_madgraph_card(tmp_path / "own_parameters.mg5").fingerprint != card.fingerprint


def test_a_model_is_found_beside_the_card(tmp_path):
    write(tmp_path, "My Model/particles.py", "# particles")
    write(tmp_path, "Zprime/particles.py", "# particles")
    card = madgraph_card(tmp_path, "import model Zprime-massless\ngenerate p p > zp j")
    card.files.put_into(tmp_path / "job")
    folder = card.process[0].removeprefix("import model ").removesuffix("-massless")
    assert (tmp_path / "job" / folder / "particles.py").read_text() == "# particles"

    # MadGraph leaves this behind when the user runs it.
    write(tmp_path, "Zprime/py3_model.pkl", "cached")
    assert read_madgraph_card(tmp_path / "mine.mg5").fingerprint == card.fingerprint


def test_a_card_reads_the_same_however_it_was_saved(tmp_path):
    plain = madgraph_card(tmp_path, "generate p p > h z, h > b b~\nset misset 200\n")
    saved = "\ufeff# mine\r\ngenerate\tp p > h z, h > \\\r\nb b~  # signal\r\n"
    saved += "output x; launch x\r\n0\r\n set misset 200\r\n"
    other = madgraph_card(tmp_path, saved + "set nevents 5\r\nset iseed 7\r\n0\r\n")
    assert (other.fingerprint, other.seed) == (plain.fingerprint, 7)


def test_madgraphs_own_process_card_is_read(tmp_path):
    text = lhe.read_header(CARDS / "mlm.lhe.gz").block("MG5ProcCard").replace("<![CDATA[", "").replace("]]>", "")
    card = madgraph_card(tmp_path, text.replace("p p > z j j", "p p > z \\\nj j"))
    assert "generate p p > z j" in card.process and card.process[-1] == "add process p p > z j j"
    assert card.edits == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ZH + "set mh 100\nlaunch\nset mh 110", "line 5: `launch`: a card makes one sample"),
        (ZH + "generate p p > w+ h", "line 4: .* a card makes one sample"),
        ("generate p p > z h [QCD]", "line 1: .* only leading order"),
        (ZH + "set mh scan:[100, 110]", "line 4: .* each point of a scan"),
        (ZH + "missing_card.dat", "line 4: `missing_card.dat`: this is no file beside the card"),
        (ZH + "decay h > b b~", "line 4: .* needs `madspin=ON`"),
        (ZH + "detector=PGS", "line 4: .* runs the shower and the detector itself"),
        (ZH + "!rm -r zh", "line 4: .* no command that colourtag can pass"),
        ("import model ./absent\ngenerate p p > z h", "line 1: .* no such model folder"),
    ],
)
def test_a_madgraph_line_that_cannot_be_honoured_is_named(tmp_path, text, cause):
    with pytest.raises(ColourtagError, match=f"mine.mg5, {cause}"):
        madgraph_card(tmp_path, text)


@pytest.mark.parametrize(
    ("edits", "propagator", "commands"),
    [
        ("set mh 300", "MDL_WH", ["set width 25 auto"]),
        ("set param_card mass 25 300", "MDL_WH", ["set width 25 auto"]),
        ("set mh 300\nset wh 8.4", "MDL_WH", []),
        ("set mh 300", "MDL_WZ", []),  # Pythia decays it
    ],
)
def test_a_width_follows_its_mass(tmp_path, edits, propagator, commands):
    write(tmp_path, "Cards/param_card_default.dat", (CARDS / "param_card.dat").read_text())
    write(tmp_path, "SubProcesses/P1_qq_zh/props.inc", f"      PRWIDTH(-1,1) = ABS({propagator})")
    assert widths.width_commands(madgraph_card(tmp_path, ZH + edits), tmp_path) == commands


def test_mlm_matching_follows_the_run_card():
    commands = merging_commands(CARDS / "mlm.lhe.gz")
    wanted = {"merge = on", "scheme = 1", "qCut = 45.0", "nJetMax = 2", "nQmatch = 4"}
    assert wanted <= {command.removeprefix("JetMatching:") for command in commands}


def test_ckkwl_merging_follows_the_run_card():
    commands = merging_commands(CARDS / "ckkwl.lhe.gz")
    assert {"Merging:doKTMerging = on", "Merging:TMS = 20.0", "Merging:nJetMax = 1"} <= set(commands)


def test_a_users_own_merging_replaces_ours(tmp_path):
    assert merging_commands(CARDS / "mlm.lhe.gz", pythia_card(tmp_path, "JetMatching:merge = on")) == []


def test_fxfx_needs_a_pythia_card(tmp_path):
    with pytest.raises(ColourtagError, match="ickkw = 3.*--pythia-card"):
        merging_commands(changed_copy(tmp_path, "mlm.lhe.gz", "1\t= ickkw", "3\t= ickkw"))


def test_weighted_events_have_their_mean_weight():
    assert survey_event_file(CARDS / "weighted_like_powheg.lhe.gz").cross_section_pb == pytest.approx(0.00519803)


def test_weights_that_madgraph_has_summed_are_not_averaged(tmp_path):
    path = changed_copy(tmp_path, "mlm.lhe.gz", "average\t= event_norm", "sum\t= event_norm")
    path.write_text(path.read_text().replace("+2.8479065e+01", "+2.3732554e-02"))
    event_file = survey_event_file(path)
    assert (event_file.cross_section_pb, event_file.weight_factor) == pytest.approx((28.479, 1200), rel=1e-4)


def test_two_runs_of_a_process_have_one_fingerprint(tmp_path):
    original = survey_event_file(CARDS / "mlm.lhe.gz").fingerprint
    assert survey_event_file(changed_copy(tmp_path, "mlm.lhe.gz", " = iseed", "1 = iseed")).fingerprint == original
    assert survey_event_file(changed_copy(tmp_path, "mlm.lhe.gz", "\t= xqcut", "1\t= xqcut")).fingerprint != original


def test_a_cut_by_particle_is_read_from_the_run_card(tmp_path):
    path = changed_copy(tmp_path, "ckkwl.lhe.gz", "{}\t= pt_min_pdg", "{25: 2.5e2, 6: 100.0}\t= pt_min_pdg")
    cuts = RunCard(lhe.read_header(path)).cuts()
    assert (cuts["pt_min_pdg_25"], cuts["pt_min_pdg_6"], listing.safe_jet_pt(cuts)) == (250, 100, 312.5)


def test_pythias_commands_are_passed_on(tmp_path):
    text = "\ufeffPhaseSpace:pTHatMin 4e2 ! hard\r\n/*\r\nTop:all = on\r\n*/\r\nA:List = {a,\r\n b}\r\n"
    text += "Random:seed = 5\r\n"
    card = pythia_card(tmp_path, text + "Main:numberOfEvents = 10\r\nBeams:eCM = 14000.\r\n")
    assert (card.commands, card.seed) == (["PhaseSpace:pTHatMin = 4e2", "A:List = {a, b}", "Beams:eCM = 14000."], 5)


def test_a_pythia_card_that_names_an_event_file_is_split_like_one(tmp_path):
    shutil.copy(CARDS / "mlm.lhe.gz", tmp_path)
    card = write(tmp_path, "mine.cmnd", "Beams:frameType = 4\nBeams:LHEF = mlm.lhe.gz\nJetMatching:qCut = 60\n")
    source = users_source(str(card), None)
    assert (source.event_file.events, source.pythia_card.commands) == (1200, ["JetMatching:qCut = 60"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Top:all = on\nMain:subrun = 0", "line 2: .* a card makes one sample"),
        ("Beams:frameType = 4\nBeams:LHEF = absent.lhe", "line 2: .* no such file"),
        ("Beams:nSkipLHEFatInit = 100", "line 1: .* each job gets its own part"),
        ("HardQCD:all", "line 1: .* `name = value`"),
    ],
)
def test_a_pythia_line_that_cannot_be_honoured_is_named(tmp_path, text, cause):
    with pytest.raises(ColourtagError, match=f"mine.cmnd, {cause}"):
        pythia_card(tmp_path, text)


def test_a_change_in_a_file_that_the_delphes_card_sources_is_noticed(tmp_path):
    card = write(tmp_path, "detector.tcl", "module A A {\n  source parts/tracker.tcl\n}\n")
    write(tmp_path, "parts/tracker.tcl", "source parts/field.tcl\n")
    write(tmp_path, "parts/field.tcl", "set Bz 2.0\n")
    assert "set Bz 2.0" in read_delphes_card(card, pileup=0).text
    write(tmp_path, "parts/field.tcl", "set Bz 3.8\n")
    assert "set Bz 3.8" in read_delphes_card(card, pileup=0).text

    (tmp_path / "parts" / "field.tcl").unlink()
    with pytest.raises(ColourtagError, match="tracker.tcl, line 1: .* no such file"):
        read_delphes_card(card, pileup=0)
