"""Every number of the analysis, with its default. docs/settings.md describes them."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from colourtag.analysis.statistics.settings import Fit
from colourtag.common.errors import ColourtagError
from colourtag.common.validation import NonNegative, Positive, Share, Strict, suggestion

Level = Literal["truth", "reco"]
LEVELS: tuple[Level, ...] = ("truth", "reco")
Rate = Annotated[float, Field(ge=0, le=1)]

BUILT_IN_VARIATIONS = ("energy_scale", "track_loss", "event_weights", "luminosity", "b_tagging", "normalisation")


def chosen_levels(level: str) -> tuple[Level, ...]:
    """From the option --level."""
    if level not in (*LEVELS, "both"):
        raise ColourtagError(f"the level must be truth, reco or both, not '{level}'")
    return tuple(name for name in LEVELS if level in (name, "both"))


class Section(Strict, frozen=True):
    @classmethod
    def misplaced(cls, key: str) -> str | None:
        if key.removesuffix("s") in cls.model_fields:
            return None  # it is a misspelling of a key that is here, as [jets] is of [jet]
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
    particle_flow: str = "ParticleFlowCandidate"
    towers: str = "Tower"
    missing_et: str = "MissingET"
    electrons: str = "Electron"
    muons: str = "Muon"
    isolated_photons: str = "Photon"
    jets: str = "Jet"
    chunk_size: int = Field(default=10_000, gt=0)
    allow_repeated_events: bool = False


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


class Leptons(Section, frozen=True):
    remove: bool = True
    min_pt: NonNegative = 7.0
    max_eta: Positive = 2.5
    isolation_radius: Positive = 0.3
    max_isolation: NonNegative = 0.1
    max_electron_isolation_var: NonNegative = 0.12  # this and the next are the cuts of Delphes' ATLAS and CMS cards
    max_muon_isolation_var: NonNegative = 0.25


class Pileup(Section, frozen=True):
    subtract: bool = True


class OtherJets(Section, frozen=True):
    radius: float = Field(default=0.4, ge=0.1, le=1.5)
    min_pt: Positive = 30.0
    min_delta_r: Positive = 1.0


class Jet(Section, frozen=True):
    choice: Literal["hardest", "all"] = "hardest"
    radius: float = Field(default=1.0, ge=0.1, le=1.5)  # below π/2, no two constituents are more than π apart in φ
    min_pt: Positive = 250.0
    max_rapidity: Positive = 1.5


class Subjets(Section, frozen=True):
    radius: float = Field(default=0.2, ge=0.01, le=1.5)
    min_pt: Positive = 10.0
    max_delta_r: Positive = 0.8


class Labelling(Section, frozen=True):
    method: Literal["hadrons", "partons", "leading"] = "hadrons"
    parton_statuses: tuple[int, ...] = Field(default=(23,), min_length=1)
    min_pt: NonNegative = 5.0
    max_delta_r: Positive = 0.2


class Selection(Section, frozen=True):
    preselection: bool = True
    min_missing_et: NonNegative = 0.0
    lepton_veto: bool = False
    lepton_min_pt: NonNegative = 7.0


class BTagging(Section, frozen=True):
    """b-tagging by weights: each event counts with the chance that the two subjets of its jets would be tagged.

    Put one among an analysis's `weights`, or set `weights = true` in this section of the settings.

    Args:
        jets: How many of an event's hardest selected jets must be tagged. By default each jet has its own weight,
            and the event that of its hardest. With 0 nothing is weighted, and regions can use `jets.tag_weight`.
        b: The chance that a b subjet is tagged: one number, or one for each range of pT between `pt_edges`.
        c: The same for a charm subjet.
        light: The same for any other.
        pt_edges: In GeV.
        max_rapidity: Up to which the jets outside the large one can be tagged.
    """

    weights: bool = False
    jets: int | None = Field(default=None, ge=0)
    b: Rate | tuple[Rate, ...] = 0.7
    c: Rate | tuple[Rate, ...] = 0.1
    light: Rate | tuple[Rate, ...] = 0.003
    pt_edges: tuple[Positive, ...] = ()
    max_rapidity: Positive = 2.5

    @model_validator(mode="after")
    def _a_rate_for_each_range(self) -> Self:
        ranges = len(self.pt_edges) + 1
        if any(isinstance(rates, tuple) and len(rates) != ranges for rates in (self.b, self.c, self.light)):
            raise ValueError(f"a list of rates needs {ranges} of them: one more than pt_edges")
        return self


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

    variations: tuple[str, ...] = ()
    energy_scale: Share = 0.02
    track_loss: Share = 0.01
    b_tagging: Share = 0.05
    c_tagging: Share = 0.2
    light_tagging: Share = 0.4
    mass_resolution: Share = 0.05
    luminosity: Share = 0.017
    normalisation: float = Field(default=0.2, ge=0, le=10)
    tagger_efficiency: Share = 0.1
    background_tagger_efficiency: Share | None = None  # None for the same

    @field_validator("variations")
    @classmethod
    def _known_variations(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in BUILT_IN_VARIATIONS:
                raise ValueError(f"there is no '{name}'; {suggestion(name, BUILT_IN_VARIATIONS)}")
        return names

    @property
    def uses_alternative_weights(self) -> bool:
        return "event_weights" in self.variations


class Settings(Section, frozen=True):
    input: Input = Input()
    truth: Truth = Truth()
    reco: Reco = Reco()
    leptons: Leptons = Leptons()
    pileup: Pileup = Pileup()
    jet: Jet = Jet()
    subjets: Subjets = Subjets()
    labelling: Labelling = Labelling()
    selection: Selection = Selection()
    other_jets: OtherJets = OtherJets()
    b_tagging: BTagging = BTagging()
    d2: D2 = D2()
    soft_drop: SoftDrop = SoftDrop()
    lund: Lund = Lund()
    normalisation: Normalisation = Normalisation()
    systematics: Systematics = Systematics()
    fit: Fit = Fit()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if (self.b_tagging.jets or 0) > 1 and self.jet.choice != "all":
            raise ValueError('to tag several jets, set `choice = "all"` under [jet]')
        if self.b_tagging.weights and self.labelling.method == "partons":
            raise ValueError("[b_tagging] weights need the subjets' flavours, which parton labels do not give")
        return self

    def flat(self, *prefixes: str) -> dict[str, JsonValue]:
        """As {"section.key": value}: all settings, or those whose names start with one of the prefixes."""
        sections = self.model_dump(mode="json")
        flat = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
        return {name: value for name, value in flat.items() if name.startswith(prefixes or "")}

    def changed(self, values: Mapping[str, object]) -> Self:
        """A copy with some values, keyed by "section.key", replaced. They are not validated."""
        settings = self
        for name, value in values.items():
            section, key = name.split(".")
            settings = settings.model_copy(update={section: getattr(settings, section).model_copy(update={key: value})})
        return settings


def differences(earlier: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    """The entries of `earlier` that have changed, in words."""
    return [f"{key} = {value}, not {now.get(key)}" for key, value in earlier.items() if now.get(key) != value]
