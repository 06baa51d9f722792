"""An analysis with ten cuts, four regions and ten observables, to be timed. Its loose cuts spare no work."""

import awkward as ak
import numpy as np

import colourtag as ct


def girth(jets):
    return ak.sum(jets.constituent_pt * np.hypot(jets.constituent_dy, jets.constituent_dphi), axis=1) / jets.pt


def recoil_angle(events):
    return np.abs(events.jets[:, 0].delta_phi(events.missing_et))


def region(is_hard, is_tagged):
    def function(events):
        jet = events.jets[:, 0]
        return ((jet.pt > 350) == is_hard) & ((jet.score_mass_blind > 0.8) == is_tagged)

    return ct.Region(f"{'hard' if is_hard else 'soft'}_{'pass' if is_tagged else 'fail'}", function)


analysis = ct.Analysis(
    cuts=[
        ct.Cut("few_leptons", lambda events: ak.num(events.leptons) < 2),
        ct.Cut("missing_pt", lambda events: events.missing_et.pt > 50),
        ct.Cut("hard", lambda events: events.jets[:, 0].pt > 251),
        ct.Cut("central", lambda events: np.abs(events.jets[:, 0].eta) < 2),
        ct.Cut("opposite", lambda events: events.recoil_angle > 1),
        ct.Cut("groomed_mass", lambda events: events.jets[:, 0].jet_softdrop_mass > 10),
        ct.Cut("two_prongs", lambda events: events.jets[:, 0].tau21 < 0.95),
        ct.Cut("constituents", lambda events: events.jets[:, 0].n_constituents > 5),
        ct.Cut("few_small_jets", lambda events: ak.num(events.small_jets) < 9),
        ct.Cut("score", lambda events: events.jets[:, 0].score_best > 0.001),
    ],
    observables=[
        ct.Observable("girth", girth, (40, 0, 0.8)),
        ct.Observable("ln_rho", lambda jets: 2 * np.log(jets.mass / jets.pt), (40, -8, 0)),
        ct.Observable("balance", lambda jets: jets.pt_b / jets.pt_a, (20, 0, 1)),
        ct.Observable("leading_share", lambda jets: jets.constituent_pt[:, 0] / jets.pt, (20, 0, 1)),
        ct.Observable("n_charged", lambda jets: ak.sum(jets.constituent_charge != 0, axis=1), (50, 0, 100)),
    ],
    event_observables=[
        ct.Observable("recoil_angle", recoil_angle, (32, 0, 3.2)),
        ct.Observable("total_mass", lambda events: (events.jets[:, 0] + events.missing_et).mass, (40, 0, 2000)),
        ct.Observable("ht", lambda events: ak.sum(events.small_jets.pt, axis=1), (40, 0, 2000)),
        ct.Observable("n_small_jets", lambda events: ak.num(events.small_jets), (10, 0, 10)),
        ct.Observable("pt_ratio", lambda events: events.jets[:, 0].pt / events.missing_et.pt, (20, 0, 2)),
    ],
    regions=[region(is_hard, is_tagged) for is_hard in (True, False) for is_tagged in (True, False)],
)
