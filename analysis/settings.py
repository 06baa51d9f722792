"""Every number of the analysis, with its default. docs/settings.md describes them."""

from typing import Any, Literal

from pydantic import Field

from colourtag.analysis.statistics.settings import Fit
from colourtag.common.validation import NonNegative, Positive, Share, Strict

Level = Literal["truth", "reco"]
LEVELS: tuple[Level, ...] = ("truth", "reco")
VariationName = Literal["energy_scale", "track_loss", "event_weights", "b_tagging", "luminosity", "normalisation"]


class Section(Strict, frozen=True):
    @classmethod
    def misplaced(cls, key: str) -> str | None:
        homes = [f"[{name}]" for name, section in Settings() if key in type(section).model_fields]
        return f"it belongs under {' or '.join(homes)}" if homes else None


class Input(Section, frozen=True):
    """Where things are in a Delphes file."""

    tree: str = "Delphes"
    event: str = "Event"
    weights: str = "Weight"
    particles: str = "Particle"
    tracks: str = "EFlowTrack"
    photons: str = "EFlowPhoton"
    neutral_hadrons: str = "EFlowNeutralHadron"
    towers: str = "Tower"
    missing_et: str = "MissingET"
    electrons: str = "Electron"
    muons: str = "Muon"
    chunk_size: int = Field(default=10_000, gt=0)


class Truth(Section, frozen=True):
    min_pt: NonNegative = 0.5
    invisible_pids: tuple[int, ...] = (12, 14, 16)


class Reco(Section, frozen=True):
    constituents: Literal["eflow", "towers"] = "eflow"
    track_min_pt: NonNegative = 0.5
    photon_min_energy: NonNegative = 0.5
    neutral_hadron_min_energy: NonNegative = 1.0
    tower_min_energy: NonNegative = 0.5
    pileup_flags: tuple[Literal["IsRecoPU", "IsPU"], ...] = ("IsRecoPU", "IsPU")


class Jet(Section, frozen=True):
    radius: float = Field(default=1.0, ge=0.1, le=1.5)  # below π/2, no two constituents are more than π apart in φ
    min_pt: Positive = 250.0
    max_rapidity: Positive = 1.5


class Subjets(Section, frozen=True):
    radius: float = Field(default=0.2, ge=0.01, le=1.5)
    min_pt: Positive = 10.0
    max_delta_r: Positive = 0.8


class Labelling(Section, frozen=True):
    method: Literal["partons", "hadrons"] = "partons"
    parton_statuses: tuple[int, ...] = Field(default=(23,), min_length=1)
    min_pt: NonNegative = 5.0
    max_delta_r: Positive = 0.2


class Selection(Section, frozen=True):
    preselection: bool = True
    min_missing_et: NonNegative = 0.0
    lepton_veto: bool = False
    lepton_min_pt: NonNegative = 7.0


class D2(Section, frozen=True):
    beta: float = Field(default=2.0, gt=0, le=10)


class SoftDrop(Section, frozen=True):
    z_cut: float = Field(default=0.1, ge=0, lt=0.5)
    beta: float = Field(default=0.0, ge=0, le=10)


class Lund(Section, frozen=True):
    bins: int = Field(default=25, ge=4, le=100)
    ln_inverse_delta_range: tuple[float, float] = (0.0, 5.0)
    ln_kt_range: tuple[float, float] = (-3.0, 5.0)


class Normalisation(Section, frozen=True):
    luminosity_fb: Positive = 139.0


class Systematics(Section, frozen=True):
    """Relative sizes. `run` fills those named in `variations`; `fit` always has the ones that only scale."""

    variations: tuple[VariationName, ...] = ()
    energy_scale: Share = 0.02
    track_loss: Share = 0.01
    b_tagging: Share = 0.05
    luminosity: Share = 0.017
    normalisation: Share = 0.2
    tagger_efficiency: Share = 0.1


class Settings(Section, frozen=True):
    input: Input = Input()
    truth: Truth = Truth()
    reco: Reco = Reco()
    jet: Jet = Jet()
    subjets: Subjets = Subjets()
    labelling: Labelling = Labelling()
    selection: Selection = Selection()
    d2: D2 = D2()
    soft_drop: SoftDrop = SoftDrop()
    lund: Lund = Lund()
    normalisation: Normalisation = Normalisation()
    systematics: Systematics = Systematics()
    fit: Fit = Fit()

    def flat(self, *prefixes: str) -> dict[str, Any]:
        """As {"section.key": value}: all settings, or those whose names start with one of the prefixes."""
        sections = self.model_dump(mode="json")
        flat = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
        return {name: value for name, value in flat.items() if name.startswith(prefixes or "")}


def differences(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The entries of `earlier` that have changed, in words."""
    return [f"{key} = {value}, not {now.get(key)}" for key, value in earlier.items() if now.get(key) != value]
