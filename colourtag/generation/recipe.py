"""What one generated sample is made from."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from colourtag.common.validation import Name

CARDS = Path(__file__).parent / "cards"
ROLES = {"zh": "signal", "zbb": "background", "zz": "other", "singlet": "singlet"}
# MadGraph's default parameters give H→bb a branching ratio of 0.85; this brings it to 0.58.
HIGGS_K_FACTOR = 0.69
HIGGS_MASS, HIGGS_WIDTH = 125.0, 6.382339e-3
LARGEST_SEED = 900_000_000  # that both Pythia and MadGraph take


def card(name: str) -> str:
    return (CARDS / name).read_text(encoding="utf-8")


class Recipe(BaseModel, frozen=True):
    name: Name
    process: Literal["zh", "zbb", "zz", "singlet"]
    events: int = Field(gt=0)
    mass: float | None = Field(ge=15, le=2000)
    cuts: Literal["paper", "efficient"]
    shower: Literal["pythia", "vincia"]
    detector_card: str
    seed: int
    events_per_job: int = Field(gt=0, le=50_000)

    def seed_for(self, *step: object) -> int:
        """A seed of its own for each sample and step, so that no two of them share hard events."""
        key = repr((self.name, self.process, self.mass, self.cuts, self.shower, self.seed, step))
        return int(hashlib.sha256(key.encode()).hexdigest(), 16) % LARGEST_SEED + 1

    @property
    def process_card(self) -> str:
        """The singlet is the Higgs boson at another mass."""
        return card("zh.mg5" if self.process == "singlet" else f"{self.process}.mg5")

    @property
    def run_card(self) -> str:
        mass = self.mass or HIGGS_MASS
        # The width to bb grows as the mass does, so scaling the total width keeps the branching ratio.
        singlet = f"set mh {mass}\nset wh {HIGGS_WIDTH * mass / HIGGS_MASS}\n"
        return card("collider.mg5") + card(f"cuts_{self.cuts}.mg5") + singlet

    @property
    def shower_card(self) -> str:
        return card("pythia.cmnd") + (card("vincia.cmnd") if self.shower == "vincia" else "")

    def metadata(self, cross_section_pb: float) -> dict[str, Any]:
        k_factor = {"k_factor": HIGGS_K_FACTOR} if self.process == "zh" else {}
        return {"role": ROLES[self.process], "cross_section_pb": cross_section_pb, **k_factor}
