"""The Delphes leaves that a job needs, wherever they are read from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from colourtag.analysis.arrays import Ragged
from colourtag.analysis.selection.cuts import cuts_in_use
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import in_use
from colourtag.common.errors import BadFileError

EFLOW = ("tracks", "photons", "neutral_hadrons")
ANGLES = ("Eta", "Phi")
# What a skim adds to the tree, beside the collections that [input] names.
SKIM_COLLECTIONS = {"skim": "Skim", "skim_weights": "SkimWeight", "skim_record": "SkimRecord"}
SKIM_LEAVES = ("ID", "Events", "SumWeights", "SumMagnitudes", "SumSquares")

# For each collection its leaves, which all have the same offsets.
Collections = dict[str, dict[str, Ragged]]


class UnsuitableError(BadFileError):
    """The events are whole, but lack something that these settings need."""


class Leaf(NamedTuple):
    collection: str  # a key of the [input] settings
    name: str


@dataclass(frozen=True)
class Needs:
    settings: Settings
    levels: tuple[Level, ...]

    def collection_name(self, collection: str) -> str:
        return SKIM_COLLECTIONS.get(collection) or getattr(self.settings.input, collection)

    def locate(self, find: Callable[[str, str], Any], source: str) -> dict[Leaf, Any]:
        """What `find(collection, leaf)` gives for each needed leaf. It gives None for those that do not exist."""
        search = _Search(self, find, source)
        search.event()
        search.generator_record()
        if "reco" in self.levels:
            search.constituents()
        search.leptons_and_missing_momentum()
        return search.found

    def for_optional_cuts(self, find: Callable[[str, str], Any], source: str) -> dict[Leaf, Any]:
        """Those that a cut or a flag, which these settings do not use, would need."""
        search = _Search(self, find, source)
        search.want("missing_et", ["MET"], required=False)
        if search.has("electrons", "PT") and search.has("muons", "PT"):
            search.want("electrons", ["PT"])
            search.want("muons", ["PT"])
        return search.found


class _Search:
    def __init__(self, needs: Needs, find: Callable[[str, str], Any], source: str) -> None:
        self.needs, self.settings, self._find, self.source = needs, needs.settings, find, source
        self.found: dict[Leaf, Any] = {}

    def has(self, collection: str, name: str) -> bool:
        return self._find(self.needs.collection_name(collection), name) is not None

    def want(self, collection: str, names: Iterable[str], required: bool = True, advice: str = "") -> None:
        stored_as = self.needs.collection_name(collection)
        for name in names:
            if (branch := self._find(stored_as, name)) is not None:
                self.found[Leaf(collection, name)] = branch
            elif required:
                raise UnsuitableError(
                    f"{self.source}: no branch {stored_as}.{name}. If the collection has another name, set "
                    f"`{collection}` under [input].{advice}"
                )

    def event(self) -> None:
        self.want("event", ["Weight"])
        self.want("weights", ["Weight"], required=bool(in_use(self.settings.systematics, "reweights")))
        if self.has("skim", "ID"):
            self.want("skim", SKIM_LEAVES)
            self.want("skim_record", ["Byte"])
            self.want("skim_weights", ["Sum"], required=False)

    def generator_record(self) -> None:
        method, at_truth = self.settings.labelling.method, "truth" in self.needs.levels
        if method == "leading" and not (at_truth or self.settings.b_tagging.weights or self.has("particles", "PID")):
            return
        advice = ' Without a generator record, use --level reco, and `method = "leading"` under [labelling].'
        self.want("particles", ["PID", "PT", *ANGLES, "Mass"], advice=advice)
        self.want("particles", ["IsPU"], required=False)
        if at_truth or method == "partons":
            self.want("particles", ["Status"])
        if at_truth:
            self.want("particles", ["Charge"])

    def constituents(self) -> None:
        flags = self.settings.reco.pileup_flags
        if self.settings.reco.constituents == "towers":
            self.want("towers", ["ET", *ANGLES])
        elif self.has("particle_flow", "PT") and not self.has("tracks", "PT"):
            self.want("particle_flow", ["PT", *ANGLES, "Charge", "PID"])
            self.want("particle_flow", ["Mass", "DZ", *flags], required=False)
        else:
            advice = " With a whole generator record, truth level (--level truth) does not need it."
            if self.has("towers", "ET"):
                advice = ' To build jets from the towers alone, set `constituents = "towers"` under [reco].'
            self.want("tracks", ["PT", *ANGLES, "Charge"], advice=advice)
            self.want("tracks", ["Mass", *flags], required=False)
            self.want("photons", ["ET", *ANGLES], advice=advice)
            self.want("neutral_hadrons", ["ET", *ANGLES], advice=advice)

    def leptons_and_missing_momentum(self) -> None:
        for_cuts = {cut.needs for cut in cuts_in_use(self.settings)}
        at_reco = "reco" in self.needs.levels and self.settings.leptons.remove
        for_channels = at_reco and bool(self.settings.channels.use)
        has_leptons = self.has("electrons", "Phi") and self.has("muons", "Phi")
        if "detector_leptons" in for_cuts or for_channels or (at_reco and has_leptons):
            for kind in ("electrons", "muons"):
                self.want(kind, ["PT"])
                self.want(kind, [*ANGLES, "Charge"], required=for_channels)
        if at_reco and not has_leptons and Leaf("tracks", "PT") in self.found:
            self.want("tracks", ["PID"], required=False)
        if "detector_missing_pt" in for_cuts or at_reco:
            self.want("missing_et", ["MET"], required="detector_missing_pt" in for_cuts or for_channels)
        if at_reco:
            self.want("missing_et", ["Phi"], required=for_channels)


def grouped(leaves: dict[Leaf, Ragged], source: str) -> Collections:
    """The kernels trust that a collection's leaves line up, so that is checked here."""
    collections: Collections = {}
    for leaf, array in leaves.items():
        collection = collections.setdefault(leaf.collection, {})
        if not np.array_equal(array.offsets, next(iter(collection.values()), array).offsets):
            raise BadFileError(
                f"{source}: the {leaf.collection} have another number of {leaf.name} than of other leaves"
            )
        collection[leaf.name] = array
    offsets, weights = collections["event"]["Weight"]
    if np.any(np.diff(offsets) != 1) or not np.isfinite(weights).all():
        raise BadFileError(f"{source}: an event's weight is missing or not finite")
    return collections
