"""The Pythia commands that merged hard events need, from the run card in their file, as MadGraph would give them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from colourtag.common.errors import ColourtagError
from colourtag.simulation import lhe
from colourtag.simulation.pythia_card import PythiaCard
from colourtag.simulation.run_card import RunCard

GLUON, PROTON = 21, 2212
LEPTONS = set(range(11, 17))
INCOMING, RESONANCE = -1, 2  # as a particle's status
MLM = 1  # as `ickkw`
QCUT_OVER_XQCUT = 1.5
NEEDS_CARD = "give Pythia's commands for it with --pythia-card"


class Content(NamedTuple):
    """The particles of a hard event."""

    jets: int  # light ones that are not from a decay
    produced: tuple[int, ...]  # the PDG IDs of the rest, before their decays
    final: tuple[int, ...]  # and after them


def merging_commands(header: lhe.Header, events: Iterable[str], users_card: PythiaCard, source: str) -> list[str]:
    """MLM or CKKW-L, if the events were made for one. There are none if the user's card chooses for itself.

    Args:
        header: That of the hard events.
        events: Enough of them to show each jet multiplicity. They are read only if they are merged.
        users_card: The Pythia commands that the user gave, which will follow these.
        source: The name of the events, for messages.
    """
    if users_card.sets(r"JetMatching:merge|Merging:do\w+Merging"):
        return []
    run_card = RunCard(header)
    matching = run_card.number("ickkw")
    if matching not in (0, MLM):
        raise ColourtagError(f"{source}: its run card has `ickkw = {matching:g}`; {NEEDS_CARD}")
    if "parton_shower" in run_card.settings and not users_card.commands:
        raise ColourtagError(f"{source}: MC@NLO events are wrong under the default shower; {NEEDS_CARD}")

    is_ckkwl = run_card.number("ktdurham") > 0 or run_card.number("ptlund") > 0
    if matching != MLM and not is_ckkwl:
        return []
    heaviest_flavour = int(run_card.number("maxjetflavor", 4))
    contents = {_content(event, heaviest_flavour) for event in events}
    multiplicities = {content.jets for content in contents} | _requested_multiplicities(header)
    if matching == MLM:
        return _mlm(run_card, max(multiplicities), heaviest_flavour, source)
    if len(multiplicities) == 1:
        return []  # with nothing to merge, the merging scale is just a cut

    commands = _merging_scale(run_card)
    commands += [f"Merging:nJetMax = {max(multiplicities)}", f"Merging:nQuarksMerge = {heaviest_flavour}"]
    if users_card.sets("Merging:Process"):
        return commands
    if min(multiplicities) > 0 or abs(header.beams.beamA) != PROTON:
        raise ColourtagError(f"{source}: CKKW-L needs to know the core process as `Merging:Process`; {NEEDS_CARD}")
    return commands + _core_process(contents, source)


def _mlm(run_card: RunCard, most_jets: int, heaviest_flavour: int, source: str) -> list[str]:
    if run_card.number("xqcut") <= 0:
        raise ColourtagError(f"{source}: `ickkw = 1` asks for MLM matching, which needs an `xqcut` above zero")
    return [
        "JetMatching:merge = on",
        "JetMatching:scheme = 1",
        "JetMatching:setMad = off",
        f"JetMatching:qCut = {QCUT_OVER_XQCUT * run_card.number('xqcut')}",
        f"JetMatching:nJetMax = {most_jets}",
        f"JetMatching:nQmatch = {heaviest_flavour}",
        "JetMatching:coneRadius = 1.0",
        "JetMatching:etaJetMax = 1000",
    ]


def _merging_scale(run_card: RunCard) -> list[str]:
    if run_card.number("ktdurham") <= 0:
        return ["Merging:doPTLundMerging = on", f"Merging:TMS = {run_card.number('ptlund')}"]
    return [
        "Merging:doKTMerging = on",
        f"Merging:TMS = {run_card.number('ktdurham')}",
        f"Merging:Dparameter = {run_card.number('dparameter', 0.4)}",
    ]


def _core_process(contents: set[Content], source: str) -> list[str]:
    """What is left of the events without their extra jets, in Pythia's notation."""
    final_ids = {abs(pdg_id) for content in contents for pdg_id in content.final}
    if final_ids <= LEPTONS:
        return ["Merging:Process = pp>LEPTONS,NEUTRINOS"]
    cores = {content.produced for content in contents}
    if len(cores) > 1:
        raise ColourtagError(f"{source}: CKKW-L needs to know the core process as `Merging:Process`; {NEEDS_CARD}")
    particles = "".join(f"{{x{place},{pdg_id}}}" for place, pdg_id in enumerate(cores.pop()))
    return [f"Merging:Process = pp>{particles}", "Merging:mayRemoveDecayProducts = on"]


def _requested_multiplicities(header: lhe.Header) -> set[int]:
    """From the commands that made the events, since a few events may miss the rarest process."""
    commands = header.block("MG5ProcCard").replace("\\\n", "")
    final_states = re.findall(r"^\s*(?:generate|add process)[^>\n]*>([^,\n]*)", commands, re.MULTILINE)
    return {state.split().count("j") for state in final_states if ">" not in state and "j" in state.split()}


def _content(event: str, heaviest_flavour: int) -> Content:
    particles = lhe.particles(event)
    jets, produced, final = 0, [], []
    for particle in particles:
        if particle.status == INCOMING:
            continue
        is_from_decay = particles[particle.mother1 - 1].status == RESONANCE
        is_light = particle.id == GLUON or abs(particle.id) <= heaviest_flavour
        if is_light and not is_from_decay:
            jets += 1
            continue
        if not is_from_decay:
            produced.append(particle.id)
        if particle.status != RESONANCE:
            final.append(particle.id)
    return Content(jets, tuple(sorted(produced)), tuple(sorted(final)))
