"""Symmetries, and independent answers for what the C++ reference does not give."""

import itertools

import awkward as ak
import fastjet
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import DEFAULT, LEVELS, PAPER, STOCK, assert_same_jets, read_events, tag

from colourtag.analysis.arrays import Particles
from colourtag.analysis.clustering import cambridge_aachen_tree
from colourtag.analysis.kinematics import MASS, polar
from colourtag.analysis.observables import lund, soft_drop
from colourtag.analysis.observables.d2 import d2
from colourtag.analysis.settings import SoftDrop

EVENTS = read_events(STOCK)
MOVING = [name for name in EVENTS if name != "Event"]
seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("level", LEVELS)
@given(angle=st.floats(-np.pi, np.pi), onto_seam=st.integers(0, 11) | st.none())
@example(angle=0.0, onto_seam=0)
def test_rotation_in_phi(level, angle, onto_seam):
    jets = tag(EVENTS, level)
    if onto_seam is not None:
        angle = np.pi - jets.jet_phi[onto_seam]
    turned = {
        name: ak.with_field(
            EVENTS[name], (ak.values_astype(EVENTS[name].Phi, float) + angle + np.pi) % (2 * np.pi) - np.pi, "Phi"
        )
        for name in MOVING
    }
    found = tag(EVENTS | turned, level)
    # ψ jumps by π where Δφ is zero, as it can be between towers.
    assert_same_jets(found, jets, ["jet_phi", "event_id", "splitting_psi"], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(np.cos(found.jet_phi - jets.jet_phi - angle), 1)
    assert ak.all((-np.pi < found.jet_phi) & (found.jet_phi <= np.pi))


@pytest.mark.parametrize("level", LEVELS)
@given(seed=seeds)
def test_order_of_constituents(level, seed):
    random = np.random.default_rng(seed)
    shuffled = {name: EVENTS[name][ak.Array([random.permutation(n) for n in ak.num(EVENTS[name])])] for name in MOVING}
    found, jets = tag(EVENTS | shuffled, level, DEFAULT), tag(EVENTS, level, DEFAULT)
    assert_same_jets(found, jets, rtol=1e-6, atol=1e-7)
    assert found.event_id.tolist() == jets.event_id.tolist()


def test_best_is_unchanged_by_mirroring():
    mirrored = {
        name: ak.with_field(ak.with_field(EVENTS[name], -EVENTS[name].Eta, "Eta"), -EVENTS[name].Charge, "Charge")
        for name in ["Particle"]
    }
    jets, found = (tag(events, "truth", models="shipped") for events in (EVENTS, EVENTS | mirrored))
    np.testing.assert_allclose(found.jet_y, -jets.jet_y)
    np.testing.assert_allclose(found.score_best, jets.score_best, atol=1e-4)


@given(seed=seeds, size=st.integers(3, 12), beta=st.sampled_from([0.5, 1.0, 2.0, 3.0]))
def test_d2_against_its_definition(seed, size, beta):
    random = np.random.default_rng(seed)
    pt, y, phi = random.exponential(20, size), random.uniform(-1, 1, size), random.uniform(-1, 1, size)
    z, r = pt / pt.sum(), np.hypot(y[:, None] - y, phi[:, None] - phi)
    e2 = sum(z[i] * z[j] * r[i, j] ** beta for i, j in itertools.combinations(range(size), 2))
    e3 = sum(
        z[i] * z[j] * z[k] * (r[i, j] * r[i, k] * r[j, k]) ** beta for i, j, k in itertools.combinations(range(size), 3)
    )
    assert d2(np.array([0, size]), pt, y, phi, beta)[0] == pytest.approx(e3 / e2**3, rel=1e-7)


def some_particles(seed, size):
    random = np.random.default_rng(seed)
    pt, eta, phi = random.exponential(1, size) ** 4 + 0.5, random.normal(0, 0.3, size), random.normal(3, 0.3, size)
    return np.stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), 0.14)], axis=1)


def tree_of(p4):
    return cambridge_aachen_tree(Particles(np.array([0, len(p4)]), p4, np.zeros(len(p4), np.int8)))


@given(seed=seeds, size=st.integers(2, 40))
def test_tree_against_fastjets_own_parents(seed, size):
    p4 = some_particles(seed, size)
    sequence = fastjet.ClusterSequence(
        [fastjet.PseudoJet(*row) for row in p4], fastjet.JetDefinition(fastjet.cambridge_algorithm, 100)
    )
    expected = []

    def undo(jet, parent):
        one, other = fastjet.PseudoJet(), fastjet.PseudoJet()
        if jet.has_parents(one, other):
            harder, softer = sorted([one, other], key=lambda branch: -branch.pt())
            delta, psi = harder.delta_R(softer), np.arctan((softer.rap() - harder.rap()) / harder.delta_phi_to(softer))
            z = softer.pt() / (harder.pt() + softer.pt())
            expected.append([np.log(z), np.log(delta), psi, np.log(jet.m()), np.log(softer.pt() * delta), parent])
            own = len(expected) - 1
            undo(harder, own)
            undo(softer, own)

    undo(sequence.inclusive_jets()[0], -1)
    tree = tree_of(p4)
    np.testing.assert_allclose(np.stack([*lund.splittings(tree), tree.parent], axis=1), expected, atol=1e-7)


@given(seed=seeds, size=st.integers(2, 40), z_cut=st.floats(0.01, 0.45), beta=st.sampled_from([0.0, 1.0]))
def test_soft_drop_against_fjcontrib(seed, size, z_cut, beta):
    p4 = some_particles(seed, size)
    event = ak.Array([[dict(zip(["px", "py", "pz", "E"], row, strict=True)) for row in p4]])
    sequence = fastjet.ClusterSequence(event, fastjet.JetDefinition(fastjet.cambridge_algorithm, 100))
    expected = sequence.exclusive_jets_softdrop_grooming(beta=beta, symmetry_cut=z_cut, R0=1.0).msoftdrop[0]
    tree, jet = tree_of(p4), polar(p4.sum(axis=0, keepdims=True))
    found = soft_drop.soft_drop(tree, lund.splittings(tree), jet, 1.0, SoftDrop(z_cut=z_cut, beta=beta)).mass
    assert found[0] == pytest.approx(expected, abs=1e-4)
    assert found[0] <= jet[0, MASS] * (1 + 1e-9)


def test_constituents_at_one_position_give_finite_scores():
    events = read_events(PAPER / "zh.root", 0, 20)
    events["EFlowPhoton"] = ak.concatenate([events["EFlowPhoton"]] * 3, axis=1)
    jets = tag(events, "reco", models="shipped")
    assert ak.min(jets.splitting_ln_delta) < -13
    assert all(ak.all(np.isfinite(jets[field])) for field in jets.fields)


def test_event_identity_is_fixed():
    """Model folders rely on it, so these numbers must never change."""
    truth, reco = (tag(EVENTS, level) for level in LEVELS)
    assert truth.event_id[:2].tolist() == [1437906325071824413, 9143278577903420687]
    by_entry = dict(zip(truth.entry.tolist(), truth.event_id.tolist(), strict=True))
    assert len(set(by_entry.values())) == len(by_entry)
    assert sum(by_entry.get(entry) == found for entry, found in zip(reco.entry, reco.event_id, strict=True)) >= 11
