import awkward as ak
import trigger

import colourtag as ct


def trigger_efficiency(events):
    return trigger.efficiency(events)


def trigger_high(events):
    return trigger.efficiency(events, shift=10)


def trigger_low(events):
    import trigger as imported_late

    return imported_late.efficiency(events, shift=-10)


def pair_mass(events):
    return (events.jets[:, 0] + events.jets[:, 1]).mass


def both_tagged(events):
    return ak.all(events.jets[:, :2].score_mass_blind > 0.8, axis=1)


analysis = ct.Analysis(
    base="default",
    settings={"jet": {"choice": "all", "min_pt": 300}},
    cuts=[ct.Cut("two_jets", lambda events: ak.num(events.jets) >= 2)],
    event_observables=[ct.Observable("m_hh", pair_mass, bins=[600, 800, 950, 1100, 1500], label="$m_{HH}$ [GeV]")],
    regions=[ct.Region("tagged", both_tagged), ct.Region("untagged", lambda events: ~both_tagged(events))],
    weights=[ct.Weight("trigger", trigger_efficiency, up=trigger_high, down=trigger_low)],
)
