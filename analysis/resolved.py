"""An analysis together with all that it is built on: what the rest of colourtag works from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from colourtag.analysis.definition import Cut, Function, Observable, Part, Region, Tagger, Variation, Weight
from colourtag.analysis.settings import Settings, Systematics
from colourtag.common import user_code

# The names that colourtag gives to rows of the cutflow, and to the fields of events.
STEPS = ("all", "preselection", "jet_pt", "jet_rapidity", "two_subjets", "two_b_subjets", "b_tagging", "region")
EVENT_FIELDS = ("jets", "small_jets", "leptons", "photons", "missing_et", "metadata", "expected_events")
MOST_CUTS = 56  # Coffea's PackedSelection holds 64 steps, with ours


@dataclass(frozen=True)
class ResolvedAnalysis:
    """The checked settings, and the parts of an Analysis after those of its bases."""

    settings: Settings
    parameters: Mapping[str, Mapping[str, JsonValue]] = field(default_factory=dict)
    cuts: tuple[Cut, ...] = ()
    observables: tuple[Observable, ...] = ()
    event_observables: tuple[Observable, ...] = ()
    regions: tuple[Region, ...] = ()
    weights: tuple[Weight, ...] = ()
    variations: tuple[Variation, ...] = ()
    taggers: tuple[Tagger, ...] = ()
    leaves: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        selection, systematics = self.settings.selection, self.settings.systematics
        optional_steps = {"missing_et": selection.min_missing_et > 0, "lepton_veto": selection.lepton_veto}
        steps = [*STEPS, *(name for name, is_used in optional_steps.items() if is_used)]
        # A user's own version of a kinematic variation may take the place of ours.
        replaceable = {"energy_scale", "track_loss"} - set(systematics.variations)
        nuisances = {*Systematics.model_fields, "event_weights", "nominal"} - replaceable

        if len(self.cuts) > MOST_CUTS:
            raise self.cuts[MOST_CUTS].error(f"an analysis can have at most {MOST_CUTS} cuts; join some with &")
        require_distinct([*self.cuts, *self.weights], steps)
        require_distinct([*self.observables, *self.event_observables])
        require_distinct(self.event_observables, EVENT_FIELDS)
        require_distinct([*self.weights, *self.variations], nuisances)
        require_distinct(self.regions)
        require_distinct(self.taggers)

    @property
    def event_parts(self) -> tuple[Part, ...]:
        """Those whose functions take events."""
        return (*self.cuts, *self.event_observables, *self.regions, *self.weights)

    @property
    def parts(self) -> tuple[Part, ...]:
        return (*self.event_parts, *self.observables, *self.variations, *self.taggers)

    @property
    def functions(self) -> list[Function]:
        return [function for part in self.parts for function in part.functions().values()]

    @property
    def min_vector_pt(self) -> float:
        """The pT of leptons and missing momentum that every selected event has."""
        return max((cut.min_vector_pt for cut in self.cuts), default=0.0)

    def __reduce__(self) -> tuple[object, ...]:
        """Workers cannot import the user's files, so the functions travel with the modules that they need."""
        return _unpickled, (user_code.dumps(vars(self), self.functions),)


def _unpickled(content: bytes) -> ResolvedAnalysis:
    return ResolvedAnalysis(**user_code.loads(content))


def require_distinct(parts: Iterable[Part], taken: Iterable[str] = ()) -> None:
    """Refuse two of these parts with one name, and any with a name that colourtag has `taken`."""
    taken = set(taken)
    by_name: dict[str, Part] = {}
    for part in parts:
        if part.name in taken:
            raise part.error("that name is taken already by colourtag; choose another")
        if part.name in by_name:
            first = by_name[part.name]
            file, line = first.defined_at
            raise part.error(f"that name is taken already by the {first.kind} in {file}, line {line}; choose another")
        by_name[part.name] = part
