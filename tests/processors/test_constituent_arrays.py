import shutil

import awkward as ak
import dask_awkward
import numpy as np
import pytest
import vector
from support import STOCK, assert_same_jets

import colourtag
from colourtag import ColourtagError
from colourtag.models.tagger import SHIPPED


@pytest.fixture(scope="module")
def own(stock):
    """The stock file's jets, with their constituents taken from its branches, and their two b-subjets."""
    jets = stock.jets("sample")
    events, parts = colourtag.read_events(STOCK)[jets.entry], []
    for name in ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron"):
        found = events[name]
        pt, mass, charge = (found.PT, found.Mass, found.Charge) if "PT" in found.fields else (found.ET, 0.0, 0)
        parts.append(ak.zip({"pt": pt, "eta": found.Eta, "phi": found.Phi, "mass": mass, "charge": charge}))
    particles = ak.concatenate(parts, axis=1)
    particles = particles[ak.any(abs(particles.pt[:, :, None] / jets.constituent_pt[:, None] - 1) < 1e-6, axis=2)]
    directions = {
        "eta": ak.concatenate([(jets.jet_y + jets[f"dy_{name}"])[:, None] for name in "ab"], axis=1),
        "phi": ak.concatenate([(jets.jet_phi + jets[f"dphi_{name}"])[:, None] for name in "ab"], axis=1),
    }
    return jets, particles, ak.from_regular(ak.zip(directions | {"pt": 20.0, "mass": 0.0}))


def test_it_gives_the_scores_of_run(own):
    jets, particles, subjets = own
    found = colourtag.tag_constituents(particles, subjets, event_id=jets.event_id)
    scores = [name for name in jets.fields if name.startswith("score_")]
    for name in ("jet_mass", "mbb", "d2", "tau21", "colour_ring", *scores):
        np.testing.assert_allclose(found[name], jets[name], rtol=1e-4, atol=1e-5, err_msg=name)
    assert np.corrcoef(colourtag.tag_constituents(particles, subjets).score_best, jets.score_best)[0, 1] > 0.9


def test_a_row_for_each_jet_eagerly_and_lazily(own):
    _, particles, _ = own
    given = ak.concatenate([particles[:3], particles[:1, :0], particles[:1, :1], particles[3:]])
    found = colourtag.tag_constituents(given)
    assert found.has_two_subjets.tolist() == [True] * 3 + [False] * 2 + [True] * (len(particles) - 3)
    assert found.score_best[3:5].tolist() == [-1, -1] and found.jet_pt[4] == pytest.approx(particles.pt[0, 0])
    lazy = colourtag.tag_constituents(dask_awkward.from_awkward(given, 3))
    assert ak.array_equal(lazy.compute(scheduler="synchronous"), found)


def test_what_is_not_jets(own):
    _, particles, subjets = own
    for arguments, cause in (
        ([particles[0]], "a list for each jet"),
        ([particles[["pt", "eta", "phi", "mass"]]], "no field 'charge'"),
        ([particles, subjets[1:]], "an entry for every jet"),
    ):
        with pytest.raises(ColourtagError, match=cause):
            colourtag.tag_constituents(*arguments)


def components(particles):
    """In double precision, so that every choice of coordinates holds the same vectors."""
    polar = {name: ak.values_astype(particles[name], np.float64) for name in particles.fields}
    pt, eta, phi = polar["pt"], polar["eta"], polar["phi"]
    cartesian = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta)}
    return polar | cartesian | {"E": np.hypot(pt * np.cosh(eta), polar["mass"])}


def chosen(particles, names):
    return {name: values for name, values in components(particles).items() if name in names}


def padded(particles, names, filler):
    slots = int(ak.max(ak.num(particles))) + 2
    lists = components(particles)
    return {name: ak.fill_none(ak.pad_none(lists[name], slots, clip=True), filler).to_numpy() for name in names}


def structured(arrays):
    return np.rec.fromarrays(list(arrays.values()), names=list(arrays))


def in_mev(particles, names=("pt", "mass")):
    return ak.zip({name: particles[name] * (1000.0 if name in names else 1) for name in particles.fields})


POLAR = ["pt", "eta", "phi", "mass", "charge"]
CARTESIAN = ["px", "py", "pz", "E", "charge"]
FORMS = {
    "cartesian records": lambda particles: ak.zip(chosen(particles, CARTESIAN)),
    "cartesian with a mass": lambda particles: ak.zip(chosen(particles, ["px", "py", "pz", "mass", "charge"])),
    "polar with an energy": lambda particles: ak.zip(chosen(particles, ["pt", "eta", "phi", "E", "charge"])),
    "cartesian vectors": lambda particles: vector.zip(chosen(particles, CARTESIAN)),
    "polar vectors": lambda particles: vector.zip(chosen(particles, POLAR)),
    "a record of lists": lambda particles: ak.Array(chosen(particles, CARTESIAN)),
    "padded with None": lambda particles: ak.pad_none(particles, 200, clip=True),
    "padded with zeros": lambda particles: padded(particles, CARTESIAN, 0),
    "padded with -999": lambda particles: padded(particles, CARTESIAN, -999),
    "structured and padded with NaN": lambda particles: structured(padded(particles, POLAR, np.nan)),
    "masked": lambda particles: {name: ak.pad_none(particles[name], 200, clip=True).to_numpy() for name in POLAR},
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Only `best`, which sees every component of every particle."""
    folder = tmp_path_factory.mktemp("models")
    shutil.copytree(SHIPPED / "reco" / "best", folder / "reco" / "best")
    return folder


@pytest.fixture(scope="module")
def expected(own, models):
    return colourtag.tag_constituents(own[1], models=models)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_jets(own, models, expected, form):
    jets = colourtag.tag_constituents(FORMS[form](own[1]), models=models)
    assert_same_jets(jets, expected, rtol=1e-4, atol=1e-4)


def test_lazy_padded_vectors(own, models, expected):
    particles = ak.pad_none(FORMS["cartesian vectors"](own[1]), 200, clip=True)
    jets = colourtag.tag_constituents(dask_awkward.from_awkward(particles, 2), models=models)
    assert_same_jets(jets.compute(scheduler="synchronous"), expected, rtol=1e-4, atol=1e-4)


def test_padded_subjets_and_missing_jets(own, models):
    _, particles, subjets = own
    is_given = np.arange(len(particles)) != 1
    padded_particles = ak.mask(ak.pad_none(particles, 200, clip=True), is_given)
    jets = colourtag.tag_constituents(padded_particles, ak.pad_none(subjets, 3, clip=True), models=models)
    assert jets.has_two_subjets.tolist() == is_given.tolist()
    assert_same_jets(jets[is_given], colourtag.tag_constituents(particles, subjets, models=models)[is_given], atol=1e-6)


def test_a_plain_numpy_array_needs_the_names_of_its_columns(own, models, expected):
    columns = ["E", "px", "py", "pz", "charge"]
    array = np.stack(list(padded(own[1], columns, 0).values()), axis=2).astype(np.float32)
    jets = colourtag.tag_constituents(array, columns=columns, models=models)
    np.testing.assert_allclose(jets.score_best, expected.score_best, atol=1e-3)

    with pytest.raises(ColourtagError, match="name them, as in columns="):
        colourtag.tag_constituents(array)
    with pytest.raises(ColourtagError, match="transpose"):
        colourtag.tag_constituents(array.transpose(0, 2, 1), columns=columns)
    with pytest.raises(ColourtagError, match="an energy below their momentum"):
        colourtag.tag_constituents(array, columns=CARTESIAN, models=models)


def test_mev_are_refused_until_they_are_declared(own, models):
    _, particles, subjets = own
    with pytest.raises(ColourtagError, match='look like MeV. Give unit="MeV"'):
        colourtag.tag_constituents(in_mev(particles), models=models)

    jets = colourtag.tag_constituents(in_mev(particles), in_mev(subjets), unit="MeV", models=models)
    assert_same_jets(jets, colourtag.tag_constituents(particles, subjets, models=models), rtol=1e-4, atol=1e-4)


def test_soft_jets_in_mev_are_told_from_very_hard_ones_in_gev():
    def jet(pts):
        return {"pt": [pts], "eta": [[0.0, 0.3, 0.1]], "phi": 0.0, "mass": 0.0, "charge": 1}

    with pytest.raises(ColourtagError, match="look like MeV"):
        colourtag.tag_constituents(jet([20_000.0, 9_500.0, 500.0]), models="none")
    for pts, unit in (([20_000.0, 9_999.0, 1.0], None), ([20_000.0, 9_500.0, 500.0], "GeV")):
        assert colourtag.tag_constituents(jet(pts), unit=unit, models="none").jet_pt[0] == pytest.approx(30_000)


def test_masses_alone_in_mev_are_refused(own):
    with pytest.raises(ColourtagError, match="a mass of .* looks like MeV"):
        colourtag.tag_constituents(in_mev(own[1], ["mass"]), models="none")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pt": [[-1.0, 30.0]]}, "a negative pt"),
        ({"eta": [[np.nan, 0.1]]}, "missing or not finite"),
        ({"eta": [[None, 0.1]]}, "missing or not finite"),
        ({"eta": [[0.0, 0.1, 0.2]]}, "the same shape"),
    ],
)
def test_values_that_are_neither_particles_nor_padding(change, cause):
    particles = {"pt": [[50.0, 30.0]], "eta": [[0.0, 0.4]], "phi": 0.0, "mass": 0.0, "charge": 1}
    with pytest.raises(ColourtagError, match=cause):
        colourtag.tag_constituents(particles | change, models="none")
