import awkward as ak
import numpy as np
import pytest
from support import DEFAULT, FAULTS, LEVELS, STOCK, assert_same_jets, tag

import colourtag

TWO_LEPTONS = colourtag.read_events(FAULTS / "zh_two_leptons.root")


@pytest.mark.parametrize("level", LEVELS)
def test_leptons_do_not_take_the_jets_place(level):
    jets, clustered = (
        tag(TWO_LEPTONS, level, DEFAULT),
        tag(TWO_LEPTONS, level, DEFAULT | {"leptons": {"remove": False}}),
    )
    assert len(jets) > 1.4 * len(clustered)
    pairs = jets[jets.n_leptons == 2]
    assert len(pairs) > len(jets) / 2 and ak.all(ak.sum(pairs.lepton_charge, axis=1) == 0)
    pt, eta, phi = (pairs[f"lepton_{name}"].to_numpy() for name in ("pt", "eta", "phi"))
    masses = np.sqrt(2 * pt.prod(axis=1) * (np.cosh(np.diff(eta)) - np.cos(np.diff(phi)))[:, 0])
    assert np.median(masses) == pytest.approx(91, abs=5)


def test_with_the_leptons_made_invisible_the_jets_are_the_same():
    jets = tag(TWO_LEPTONS, "truth", DEFAULT)
    jets = jets[jets.n_leptons == 2]
    events = TWO_LEPTONS[jets.entry]
    record = events.Particle
    is_lepton = ak.any(abs(record.PT[:, :, None] - jets.lepton_pt[:, None]) < 1e-3, axis=2) & (abs(record.PID) < 14)
    neutrinos = ak.with_field(record, ak.where(is_lepton, 12, record.PID), "PID")
    found = tag(ak.with_field(events, neutrinos, "Particle"), "truth", DEFAULT)
    assert found.jet_mass.tolist() == jets.jet_mass.tolist() and ak.all(found.missing_pt > 100)


@pytest.mark.parametrize("level", LEVELS)
def test_leptons_inside_jets_stay(level):
    events = colourtag.read_events(STOCK)
    jets, clustered = tag(events, level, DEFAULT), tag(events, level, DEFAULT | {"leptons": {"remove": False}})
    assert_same_jets(jets[clustered.fields], clustered)
    assert np.median(jets.missing_pt.to_numpy()) > 220
