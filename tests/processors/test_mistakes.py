"""A function that is written wrongly gives an error with the part, the user's file and line, and the cause."""

import pytest
from support import STOCK, command, run

from colourtag import ColourtagError

PREAMBLE = "import awkward as ak, numpy as np\nimport colourtag as ct\n\ndef f(x):\n    return {}\n\n"
CUT, WEIGHT, REGION = "cuts=[ct.Cut('mine', f)]", "weights=[ct.Weight('mine', f)]", "regions=[ct.Region('mine', f)]"
OF_EVENTS, OF_JETS = "event_observables=[ct.Observable('mine', f)]", "observables=[ct.Observable('mine', f)]"


def write(folder, expression, parts):
    path = folder / "wrong.py"
    path.write_text(PREAMBLE.format(expression) + f"analysis = ct.Analysis({parts})\n")
    return path


@pytest.mark.parametrize(
    ("expression", "parts", "line", "message"),
    [
        ("ak.num(x.lepton) == 0", CUT, 5, "cut 'mine': there is no field 'lepton'; did you mean 'leptons'"),
        ("x.jets[:, 0].softdrop_mass > 9", CUT, 5, "did you mean 'jet_softdrop_mass'"),
        ("x['jets', 'taus21'][:, 0]", OF_EVENTS, 5, "no field 'taus21'; did you mean 'tau21'"),
        ("x.mbb", OF_EVENTS, 5, "no field 'mbb' here; there is jets.mbb"),
        ("ak.any(x.Jet.BTag, axis=1)", CUT, 5, "no field 'Jet'.*among the analysis's `leaves`"),
        ("x.jets[:, 1].pt", OF_EVENTS, 5, "observable 'mine': it asks for a jet .* that some events do not have"),
        ("ak.pad_none(x.jets, 2)[:, 1].pt", OF_EVENTS, 4, r"gives None for \d+ of \d+ events.*ak.fill_none"),
        ("x.jets.pt > 300", CUT, 4, "one value for each of the 13 events, not an array of type 13 . var"),
        ("ak.all(x.jets.pt > 300)", CUT, 4, "Does a call lack `axis=1`"),
        ("x.jets.pt[:3, 0]", WEIGHT, 4, "weight 'mine': it must give one value for each of the 13 events"),
        ("ak.num(x.jets)", CUT, 4, "true or false, not numbers"),
        ("x.jets[:, 0]", OF_EVENTS, 4, "it must give numbers"),
        ("None", OF_JETS, 4, "one value for each of the 13 jets, not None"),
        ("1 / (x.missing_et.pt * 0)", WEIGHT, 4, "one finite number for each event, but 13 of 13 are not"),
        ("np.log(-x.weight)", "weights=[ct.Weight('mine', lambda x: 1.0, up=f)]", 4, "`up`: .*finite"),
        ("x.missing_et.pt", REGION, 4, "region 'mine': .* a share between 0 and 1"),
        ("x.mine", OF_EVENTS, 7, "needs its own values"),
        ("undefined", REGION, 5, "NameError: name 'undefined'"),
        ("x.pt", "variations=[ct.Variation('mine', f)]", 4, "variation 'mine': `up`: .* have no pt"),
        ("True", "cuts=[ct.Cut('a', f), ct.Cut('a', f)]", 7, "cut 'a': that name is taken already by the cut in"),
        ("1.0", "weights=[ct.Weight('a', f)], variations=[ct.Variation('a', f)]", 7, "taken already by the weight"),
        ("1.0", "event_observables=[ct.Observable('mbb', f)]", 7, "taken already by colourtag"),
        ("x.pt", f"observables=[ct.Observable('rho', f)], {REGION}", 7, "'rho': that name is taken"),
        ("True", "cuts=[f]", 7, "`cuts` must be a list of Cut"),
        ("True", "cuts=[ct.Cut('mine', True)]", 7, "`function` must be a function"),
        ("1.0", "observables=[ct.Observable('mine', f, [3, 1, 2, 0])]", 7, "bins must be"),
        ("(", CUT, 5, "SyntaxError"),
    ],
)
def test_a_mistake_is_found_before_any_work(tmp_path, expression, parts, line, message):
    with pytest.raises(ColourtagError, match=f"wrong.py, line {line}: .*{message}"):
        run(STOCK, tmp_path / "out", write(tmp_path, expression, parts), level="reco", scheduler="tcp://127.0.0.1:1")
    assert not (tmp_path / "out").exists()


def test_the_command_shows_no_traceback(tmp_path):
    done = command("run", STOCK, "-o", "out", "--config", write(tmp_path, "x.jet", CUT), cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("error: ") and done.stderr.count("\n") == 1


def test_a_file_without_an_analysis(tmp_path):
    (tmp_path / "empty.py").write_text("import colourtag")
    with pytest.raises(ColourtagError, match="empty.py: it must set `analysis = "):
        run(STOCK, tmp_path / "out", tmp_path / "empty.py")
