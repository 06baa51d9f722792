"""How one generated sample is made."""

import functools
import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from colourtag.common import fingerprints
from colourtag.common.errors import ColourtagError
from colourtag.common.validation import Name, Strict
from colourtag.simulation.built_in import THINNINGS, Thinning
from colourtag.simulation.cache import fingerprint
from colourtag.simulation.delphes_card import DelphesCard
from colourtag.simulation.skimmer import Skimmer
from colourtag.simulation.sources import Source

LARGEST_SEED = 900_000_000  # that both Pythia and MadGraph take
LARGEST_TEV = 200
DEFAULT_TEV = 13.0


@functools.cache
def code_fingerprint() -> str:
    """Of this folder's code and cards, since installs from different commits share a version number."""
    folder = Path(__file__).parent
    return fingerprints.of_sources(sorted([*folder.glob("*.py"), *folder.glob("cards/*.*")]))


class Choices(Strict, frozen=True):
    """The options of `generate` that shape a sample."""

    name: Name = "sample"
    mass: float | None = None
    cuts: Literal["paper", "efficient"] = "efficient"
    energy: float | None = Field(default=None, ge=0.01, le=LARGEST_TEV)  # in TeV; None leaves it to the source
    shower: Literal["pythia", "vincia", "herwig"] = "pythia"
    stand_in_pdfs: bool = False
    pileup: float = Field(default=0, ge=0, le=1000)
    seed: int = 1
    events_per_job: int = Field(default=1, gt=0, le=50_000)

    @field_validator("energy", mode="before")
    @classmethod
    def _in_tev(cls, energy: float | None) -> float | None:
        return energy / 1000 if energy and energy > LARGEST_TEV else energy

    def require_energy(self, energy_tev: float, source: str) -> None:
        """Refuse a source whose own energy is not the one that --energy asks for."""
        if self.energy and not math.isclose(energy_tev, self.energy, rel_tol=1e-4):
            raise ColourtagError(
                f"{source}: its own energy is {energy_tev:g} TeV, which --energy {self.energy:g} cannot change"
            )


@dataclass(frozen=True)
class Recipe:
    """Everything that a worker needs to know of a sample."""

    choices: Choices
    source: Source
    detector: DelphesCard
    skimmer: Skimmer | None
    code: str = field(default_factory=code_fingerprint)  # on the machine that runs the command

    @property
    def is_octet(self) -> bool:
        return bool(self.source.built_in) and self.source.name == "octet"

    @property
    def is_weighted(self) -> bool:
        """Whether this is a built-in process whose seldom selected events are made less often."""
        return bool(self.source.built_in) and self.choices.cuts == "efficient"

    @property
    def thinning(self) -> Thinning | None:
        built_in = self.source.built_in
        if built_in and built_in.thinning and self.is_weighted and self.choices.shower == "pythia":
            return THINNINGS[built_in.thinning]
        return None

    @property
    def ingredients(self) -> dict[str, str]:
        """What all events of one sample must share, by the words that a message uses for it."""
        choices = self.choices
        return {
            "the process or its cards": self.source.fingerprint,
            "--energy": "" if self.source.event_file else f"{choices.energy or DEFAULT_TEV:g}",
            "--cuts": choices.cuts if self.source.built_in else "",
            "--shower": f"{choices.shower} {choices.stand_in_pdfs}",
            "--pileup": f"{choices.pileup:g}",
            "the Delphes card": fingerprint(self.detector.text),
            "--skim or --config": self.skimmer.fingerprint if self.skimmer else "",
        }

    def shower_seed(self, job: int, attempt: int) -> int:
        """A seed of its own for each sample and job, so that no two samples share events."""
        given_events = self.source.event_file and self.source.event_file.content_hash
        return self._seed(self.choices.name, "shower", given_events, job, attempt)

    def hard_seed(self, batch: int) -> int:
        """An octet has the hard events of the `zh` whose name matches its own."""
        name = self.choices.name.replace("octet", "zh") if self.is_octet else self.choices.name
        return self._seed(name, "hard events", batch)

    def _seed(self, name: str, *step: object) -> int:
        key = (name, self.choices.mass, self.choices.cuts, self.choices.shower, self.choices.seed, step)
        return int(hashlib.sha256(repr(key).encode()).hexdigest(), 16) % LARGEST_SEED + 1
