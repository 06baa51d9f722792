"""Which Delphes leaves a job needs, wherever they are read from.

Delphes stores each kind of object in a collection, such as `EFlowTrack`, with a leaf for each quantity, such as `PT`.
Cards name collections differently, so the code knows them by their roles, which are the keys of the [input] settings.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from colourtag.analysis.selection.cuts import cuts_in_use
from colourtag.analysis.settings import Input, Level, Settings
from colourtag.analysis.systematics import in_use
from colourtag.common.errors import BadFileError
from colourtag.common.validation import suggestion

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
}
# These look like what is needed, and would give wrong weights, jets or missing momentum.
LOOKALIKES = ("EventLHEF", "WeightLHEF", "Track", "GenMissingET", "GenPileUpMissingET")


class UnsuitableError(BadFileError):
    """The events are whole, but lack something that these settings need."""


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

    def optional(self, catalogue: Catalogue) -> dict[str, list[str]]:
        """For each role, the small leaves that another choice of cuts might need."""
        search = _Search(self, catalogue)
        search.want("missing_et", ["MET", "Phi"], required=False)
        for kind in LEPTONS:
            search.want(kind, ["PT", *ANGLES, "Charge", *ISOLATION], required=False)
        return search.leaves

    def by_collection(self, *leaves_by_role: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
        """Results of `locate` or `optional`, merged, and keyed by the collections' names in the file."""
        merged: dict[str, list[str]] = {}
        for leaves in leaves_by_role:
            for role, names in leaves.items():
                collection = self.collection_name(role)
                merged[collection] = list(dict.fromkeys([*merged.get(collection, ()), *names]))
        return merged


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
        reweights = bool(in_use(self.settings.systematics, "reweights"))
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
        for_cuts = {cut.needs for cut in cuts_in_use(self.settings)}
        at_reco = "reco" in self.needs.levels and self.settings.leptons.remove
        for_channels = at_reco and bool(self.settings.channels.use)

        needs_whole_leptons = for_channels or (at_reco and any(self.is_named(kind) for kind in LEPTONS))
        has_leptons = all(self.has(kind, "Phi") for kind in LEPTONS)
        if "detector_leptons" in for_cuts or needs_whole_leptons or (at_reco and has_leptons):
            for kind in LEPTONS:
                self.want(kind, ["PT"])
                self.want(kind, [*ANGLES, "Charge"], required=needs_whole_leptons)
                self.want(kind, ISOLATION, required=False)
        if at_reco and not has_leptons and "tracks" in self.leaves:
            self.want("tracks", ["PID"], required=False)

        if "detector_missing_pt" in for_cuts:
            self.want("missing_et", ["MET"])
        if at_reco:
            self.want("missing_et", ["MET", "Phi"], required=for_channels or self.is_named("missing_et"))
