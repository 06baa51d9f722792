"""What one generated sample is made from."""

import hashlib
from typing import Any, Literal

from pydantic import Field, field_validator

from colourtag.common.validation import Name, Strict
from colourtag.simulation.processes import Source

LARGEST_SEED = 900_000_000  # that both Pythia and MadGraph take
LARGEST_TEV = 200


class Recipe(Strict, frozen=True):
    name: Name
    source: Source
    mass: float | None = Field(ge=15, le=2000)
    cuts: Literal["paper", "efficient"]
    energy: float = Field(ge=0.5, le=LARGEST_TEV)
    shower: Literal["pythia", "vincia", "herwig"]
    stand_in_pdfs: bool
    pileup: float = Field(ge=0, le=1000)
    detector_card: str
    skim: list[dict[str, Any]]  # the settings that it is skimmed for
    seed: int
    events_per_job: int = Field(gt=0, le=50_000)

    @field_validator("energy", mode="before")
    @classmethod
    def _in_tev(cls, energy: float) -> float:
        return energy / 1000 if energy > LARGEST_TEV else energy

    @property
    def is_octet(self) -> bool:
        return self.source == Source(kind="built-in", name="octet")

    @property
    def thins_in_shower(self) -> bool:
        return thins_in_shower(self.source, self.cuts, self.shower)

    def seed_for(self, *step: object) -> int:
        """A seed of its own for each sample and step, so that no two samples share events."""
        return _seed(self.name, self.mass, self.cuts, self.shower, self.seed, step)

    def hard_seed(self, batch: int) -> int:
        """An octet has the hard events of the `zh` whose name matches its own."""
        name = self.name.replace("octet", "zh") if self.is_octet else self.name
        return _seed(name, self.mass, self.cuts, self.shower, self.seed, batch)


def thins_in_shower(source: Source, cuts: str, shower: str) -> bool:
    return bool(source.built_in and source.built_in.thin_in_shower and cuts == "efficient" and shower == "pythia")


def _seed(*key: object) -> int:
    return int(hashlib.sha256(repr(key).encode()).hexdigest(), 16) % LARGEST_SEED + 1
