"""The built-in processes, which cards/processes.toml declares, and the cards that are made from them."""

import tomllib
from typing import Literal

from colourtag.common.validation import Strict
from colourtag.simulation.cache import fingerprint
from colourtag.simulation.madgraph_card import MadGraphCard
from colourtag.simulation.programs import bundled_card

# The cuts that cards/sampling.f makes, since MadGraph has none like them, with the values that switch them off.
OWN_CUTS = {"leptons_pt": 0.0, "leptons_ptmax": 1000000.0}
HIGGS_MASS, HIGGS_WIDTH = 125.0, 6.382339e-3  # these and the next are the defaults of MadGraph's Standard Model
Z_MASS, Z_WIDTH, FERMI_CONSTANT = 91.188, 2.441404, 1.16639e-5


class Thinning(Strict, frozen=True):
    """The selection that the shower keeps events for. cards/thinning.h reads these settings."""

    boson_pt: float = 0  # the selection's cut on pT(V), if it has one
    jet_pt: float = 250
    max_rapidity: float = 1.5
    hardest_jet_only: bool = True
    mistags: bool = False  # whether charm and light subjets count, at their tagging rates
    # The importance of a jet that cannot be tagged, when the shower has come down to 6 GeV, to 3 GeV, and to its end.
    least_early: float
    least_middle: float
    least_late: float


class Bias(Strict, frozen=True):
    """How much less often MadGraph makes the events that are seldom selected. cards/sampling.f reads these."""

    full_rate_pt: float = 260  # below this pT of the jet's recoil, the rate falls
    steepness: float = 3  # by this power of the pT: high where the shower seldom lifts the recoil
    max_rapidity: float = 1.5  # of the jet; beyond it the rate falls too
    least_rate: float = 0.01
    b_pair: bool = False  # the hard process has just one, which the jet is to hold
    least_b_pair: float = 0.25  # the rate where that pair is far from making such a jet
    flat_up_to: float = 0  # up to this pT, if any, the rate rises so that the spectrum is about flat in ln pT
    flattening: float = 0  # by this power of the pT


class BuiltIn(Strict, frozen=True):
    """An entry of cards/processes.toml."""

    commands: str
    program: Literal["madgraph", "pythia"] = "madgraph"
    model: str = "sm"
    role: str = "other"
    process: str | None = None
    overlaps: str | None = None  # the entry that has the same events, under other cuts or weights
    k_factor: float = 1.0
    resonance: Literal["higgs", "z", "in_commands"] | None = None  # the particle whose mass --mass gives
    mass_range: tuple[float, float] = (15, 2000)
    cuts: dict[str, float] = {}
    min_jet_pt: float = 0  # this and the next: the loosest selection for which the cuts' loss has been measured
    min_vector_pt: float = 0
    bias: Bias = Bias()
    thinning: str | None = None  # a name under [thinning]
    enhance_b_pairs: float = 1  # how much more often the shower's gluons split to b quarks

    def madgraph_card(self, mass: float | None, is_biased: bool) -> MadGraphCard:
        """The card that makes this process.

        Args:
            mass: That of the resonance, if the process has one.
            is_biased: Whether the events are weighted as `bias` says, or unweighted.
        """
        card = MadGraphCard()
        card.process = [f"import model {self.model}", *bundled_card("particles.mg5").splitlines()]
        card.process += self.commands.strip().splitlines()

        # Recycling helicities halves the time of a matrix element, which hardly counts, and doubles that of compiling.
        card.output_options = ["--hel_recycling=False"]
        card.edits = ["set hel_recycling False", "set no_parton_cut", "set cut_decays True"]
        card.edits += [f"set {name} {value}" for name, value in self.cuts.items() if name not in OWN_CUTS]
        card.edits += self._mass_commands(mass) if mass else []

        sampling = self._sampling_code(is_biased)
        place = f"named/{fingerprint(sampling)}/sampling.f"
        card.files.contents[place] = sampling.encode()
        card.files.hashes[place] = fingerprint(sampling)
        card.edits.append(f"set custom_fcts ./{place}")
        return card

    def _mass_commands(self, mass: float) -> list[str]:
        # A width grows as the mass does, so scaling the total width keeps the branching ratio to bb.
        if self.resonance == "higgs":
            return [f"set mh {mass}", f"set wh {HIGGS_WIDTH * mass / HIGGS_MASS}"]
        # Scaling Fermi's constant keeps the weak mixing angle, and so the Z boson's couplings.
        scale = mass / Z_MASS
        return [f"set mz {mass}", f"set wz {Z_WIDTH * scale}", f"set gf {FERMI_CONSTANT / scale**2}"]

    def _sampling_code(self, is_biased: bool) -> str:
        values = self.bias.model_dump() | OWN_CUTS | self.cuts | {"is_biased": is_biased}
        in_fortran = {name: f".{value}." if isinstance(value, bool) else f"{value}d0" for name, value in values.items()}
        return bundled_card("sampling.f").format(**in_fortran)


_DECLARED = tomllib.loads(bundled_card("processes.toml"))
THINNINGS = {name: Thinning(**entry) for name, entry in _DECLARED.pop("thinning").items()}
BUILT_IN = {name: BuiltIn(**entry) for name, entry in _DECLARED.items()}
