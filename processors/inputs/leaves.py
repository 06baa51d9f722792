"""Which Delphes leaves a job needs, wherever they are read from.

Delphes stores each kind of object in a collection, such as `EFlowTrack`, with a leaf for each quantity, such as `PT`.
Cards name collections differently, so the code knows them by their roles, which are the keys of the [input] settings.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from colourtag.analysis.objects.event_objects import DETECTOR_TAGS
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.settings import Input, Level, Settings
from colourtag.common import fingerprints
from colourtag.common.errors import UnsuitableError
from colourtag.common.validation import nearest_name, suggestion

# For each collection of a file, the names of its leaves.
Catalogue = Mapping[str, Collection[str]]

ANGLES = ("Eta", "Phi")
LEPTONS = ("electrons", "muons")
ISOLATION = ("IsolationVar", "IsolationVarRhoCorr")
# What a skim adds to the tree, beside the collections that [input] names.
SKIM_COLLECTIONS = {"skim": "Skim", "skim_weights": "SkimWeight", "skim_record": "SkimRecord"}
SKIM_LEAVES = ("ID", "Events", "SumWeights", "SumMagnitudes", "SumSquares")

# The leaves by which a collection can be recognised under another name.
SIGNATURES = {
    "event": {"Weight"},
    "particles": {"PID", "Status", "PT"},
    "tracks": {"PID", "Charge", "PT"},
    "photons": {"ET"},
    "neutral_hadrons": {"ET"},
    "towers": {"ET"},
    "electrons": {"Charge", "IsolationVar"},
    "muons": {"Charge", "IsolationVar"},
    "missing_et": {"MET"},
    "isolated_photons": {"IsolationVar", "E"},
    "jets": {"BTag"},
}
# These look like what is needed, and would give wrong weights, jets or missing momentum.
LOOKALIKES = ("EventLHEF", "WeightLHEF", "Track", "GenMissingET", "GenPileUpMissingET")


class LackError(Exception):
    """Says what some events lack. advice.py turns it into an UnsuitableError that also says what to do."""

    def __init__(self, cause: str, renaming: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.renaming = renaming  # advice, if the missing collection may be there under another name


def is_from_delphes(catalogue: Catalogue) -> bool:
    """Whether any collection has a direction, under the names that Delphes gives it."""
    return any("Eta" in leaves and "Phi" in leaves for leaves in catalogue.values())


def not_from_delphes(source: str) -> UnsuitableError:
    return UnsuitableError(
        f"{source}: this file cannot serve, because it is not from Delphes. For the jets of NanoAOD or any other "
        "format, give their constituents to colourtag.tag_constituents; docs/nanoaod.md shows how."
    )


@dataclass(frozen=True)
class Needs:
    """What an analysis asks of a file."""

    settings: Settings
    levels: tuple[Level, ...]
    leaves: tuple[str, ...] = ()  # those that the analysis names, as "ScalarHT.HT"
    has_event_functions: bool = False
    min_vector_pt: float = 0.0
    own_variations: frozenset[str] = frozenset()  # the fingerprints of the user's functions

    @classmethod
    def of(cls, analysis: ResolvedAnalysis, levels: tuple[Level, ...]) -> "Needs":
        variations = [function for variation in analysis.variations for function in variation.functions().values()]
        return cls(
            analysis.settings,
            levels,
            analysis.leaves,
            has_event_functions=bool(analysis.event_parts),
            min_vector_pt=analysis.min_vector_pt,
            own_variations=frozenset(fingerprints.of_function(function)[:16] for function in variations),
        )

    @property
    def largest_scale(self) -> float:
        """The highest energy scale among the built-in variations."""
        sizes = self.settings.systematics
        return 1 + sizes.energy_scale if "energy_scale" in sizes.variations else 1.0

    @property
    def reads_whole_record(self) -> bool:
        """Whether users' functions see the generator record, so that a skim can drop none of its rows."""
        return any(leaf.partition(".")[0] == self.collection_name("particles") for leaf in self.leaves)

    def collection_name(self, role: str) -> str:
        """The name that the collection with this role has in the file."""
        return SKIM_COLLECTIONS.get(role) or getattr(self.settings.input, role)

    def locate(self, catalogue: Catalogue) -> dict[str, list[str]]:
        """For each role, the leaves to read from a file with this catalogue. Raises LackError if one is missing."""
        search = _Search(self, catalogue)
        search.event()
        search.generator_record()
        if "reco" in self.levels:
            search.constituents()
        search.leptons_and_missing_momentum()
        return search.leaves

    def named_leaves(self, catalogue: Catalogue) -> dict[str, list[str]]:
        """For each collection, the leaves that the analysis names. Raises LackError if one is missing."""
        named: dict[str, list[str]] = {}
        for name in self.leaves:
            collection, _, leaf = name.partition(".")
            if leaf not in catalogue.get(collection, ()):
                known = [f"{other}.{its_leaf}" for other, leaves in catalogue.items() for its_leaf in leaves]
                nearest = nearest_name(name, known)
                advice = f"Did you mean '{nearest}'?" if nearest else "Take it out of the analysis's `leaves`."
                if SKIM_COLLECTIONS["skim"] in catalogue:
                    advice = "This skim has dropped it; skim its source with this analysis."
                raise LackError(f"no branch {name}", advice)
            named.setdefault(collection, []).append(leaf)
        return named

    def all_leaves(self, catalogue: Catalogue, with_optional: bool | None = None) -> dict[str, list[str]]:
        """For each collection, by its name in the file, every leaf that the analysis may read.

        `with_optional` adds the small leaves of the leptons, photons and Delphes' jets that are there, which are read
        only if a function asks for them. By default it is true for an analysis with functions of events.
        """
        by_role = [self.locate(catalogue)]
        if self.has_event_functions if with_optional is None else with_optional:
            search = _Search(self, catalogue)
            search.optional_objects()
            by_role.append(search.leaves)

        merged = self.named_leaves(catalogue)
        for role, leaves in (item for leaves_by_role in by_role for item in leaves_by_role.items()):
            collection = self.collection_name(role)
            merged[collection] = list(dict.fromkeys([*merged.get(collection, ()), *leaves]))
        return merged

    def require(
        self, catalogue: Catalogue, role: str, leaves: Iterable[str], optional: Iterable[str] = ()
    ) -> list[str]:
        """These `leaves` of one collection, and those `optional` ones that it has. Raises LackError."""
        search = _Search(self, catalogue)
        search.want(role, leaves)
        search.want(role, optional, required=False)
        return search.leaves[role]


class _Search:
    """Gathers the leaves to read, one part of the event at a time."""

    def __init__(self, needs: Needs, catalogue: Catalogue) -> None:
        self.needs = needs
        self.settings = needs.settings
        self.catalogue = catalogue
        self.leaves: dict[str, list[str]] = {}

    def has(self, role: str, leaf: str) -> bool:
        return leaf in self.catalogue.get(self.needs.collection_name(role), ())

    def is_named(self, role: str) -> bool:
        """Whether the user chose this collection. Then nothing else may stand in for it."""
        return self.needs.collection_name(role) != Input.model_fields[role].default

    def want(self, role: str, leaves: Iterable[str], required: bool = True) -> None:
        for leaf in leaves:
            if not self.has(role, leaf):
                if required:
                    raise LackError(f"no branch {self.needs.collection_name(role)}.{leaf}", self._renaming(role))
            elif leaf not in self.leaves.setdefault(role, []):
                self.leaves[role].append(leaf)

    def _renaming(self, role: str) -> str:
        if role in SKIM_COLLECTIONS:
            return ""
        if self.is_named(role):
            nearest = suggestion(self.needs.collection_name(role), self.catalogue)
            return f"Correct `{role}` under [input]: {nearest}"
        in_use_already = {*self.settings.input.model_dump().values(), *LOOKALIKES}
        candidates = [
            name
            for name, leaves in self.catalogue.items()
            if role in SIGNATURES and SIGNATURES[role] <= set(leaves) and name not in in_use_already
        ]
        if not candidates:
            return ""
        return f"If it is the file's {' or '.join(candidates)}, set `{role}` under [input]."

    def event(self) -> None:
        self.want("event", ["Weight"])
        reweights = self.settings.systematics.uses_alternative_weights
        self.want("weights", ["Weight"], required=reweights or self.is_named("weights"))
        if self.has("skim", "ID"):
            self.want("skim", SKIM_LEAVES)
            self.want("skim_record", ["Byte"])
            self.want("skim_weights", ["Sum"], required=False)

    def generator_record(self) -> None:
        method = self.settings.labelling.method
        at_truth = "truth" in self.needs.levels
        is_required = at_truth or method != "leading" or self.settings.b_tagging.weights or self.is_named("particles")
        if not is_required and not self.has("particles", "PID"):
            return
        self.want("particles", ["PID", "PT", *ANGLES, "Mass"])
        self.want("particles", ["IsPU"], required=False)
        if at_truth or method == "partons":
            self.want("particles", ["Status"])
        if at_truth:
            self.want("particles", ["Charge"])

    def constituents(self) -> None:
        only_particle_flow = self.has("particle_flow", "PT") and not self.has("tracks", "PT")
        if self.settings.reco.constituents == "towers":
            self.want("towers", ["ET", *ANGLES])
        elif self.is_named("particle_flow") or (only_particle_flow and not self.is_named("tracks")):
            self.want("particle_flow", ["PT", *ANGLES, "Charge", "PID"])
            self._mass_and_pileup_marks("particle_flow")
        else:
            self.want("tracks", ["PT", *ANGLES, "Charge"])
            self._mass_and_pileup_marks("tracks")
            self.want("photons", ["ET", *ANGLES])
            self.want("neutral_hadrons", ["ET", *ANGLES])

    def _mass_and_pileup_marks(self, role: str) -> None:
        flags = self.settings.reco.pileup_flags
        self.want(role, ["Mass", *flags], required=False)
        # Delphes before 3.5.1 writes no flags. Where a track starts then tells its collision.
        if flags and not any(self.has(role, flag) for flag in flags):
            self.want(role, ["DZ"], required=False)

    def leptons_and_missing_momentum(self) -> None:
        cuts = self.settings.selection
        at_reco = "reco" in self.needs.levels and self.settings.leptons.remove

        names_leptons = at_reco and any(self.is_named(kind) for kind in LEPTONS)
        has_leptons = all(self.has(kind, "Phi") for kind in LEPTONS)
        if cuts.lepton_veto or names_leptons or (at_reco and has_leptons):
            for kind in LEPTONS:
                self.want(kind, ["PT"])
                self.want(kind, [*ANGLES, "Charge"], required=names_leptons)
                self.want(kind, ISOLATION, required=False)
        if at_reco and not has_leptons and "tracks" in self.leaves:
            self.want("tracks", ["PID"], required=False)

        if cuts.min_missing_et > 0:
            self.want("missing_et", ["MET"])
        if at_reco:
            self.want("missing_et", ["MET", "Phi"], required=self.is_named("missing_et"))

    def optional_objects(self) -> None:
        self.want("missing_et", ["MET", "Phi"], required=False)
        for kind in (*LEPTONS, "isolated_photons"):
            self.want(kind, ["PT", *ANGLES, "Charge", *ISOLATION], required=False)
        self.want("jets", [*ANGLES, *DETECTOR_TAGS], required=False)
        if "reco" in self.needs.levels and not all(self.has(kind, "Phi") for kind in LEPTONS):
            self.want("tracks", ["PID"], required=False)
