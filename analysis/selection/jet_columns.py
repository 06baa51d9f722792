"""The columns of some jets: built-in, the user's and the scores. Each is computed when it is first read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import awkward as ak
import numpy as np

from colourtag.analysis import lazy_arrays, user_functions
from colourtag.analysis.arrays import Column, Ragged, owners, take
from colourtag.analysis.definition import Observable, Part
from colourtag.analysis.kinematics import eta_from_rapidity, vector_columns
from colourtag.analysis.lazy_arrays import ColumnType, Layout
from colourtag.analysis.objects.jets import Jets, relative
from colourtag.analysis.observables import observables
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.settings import BTagging

# Computes one or more score columns from the other columns.
Scorer = Callable[["JetColumns"], Mapping[str, np.ndarray]]

# The components that make a jet a four-vector, and the columns that hold them. The fourth, eta, follows from these.
ALIASES = {"pt": "jet_pt", "phi": "jet_phi", "mass": "jet_mass"}
CONSTITUENT_TYPES = {
    **{f"constituents.{name}": ColumnType(is_list=True) for name in ("pt", "eta", "phi", "mass")},
    "constituents.charge": ColumnType("int8", is_list=True),
}
# These cost nothing. The other built-in columns share much of their work, so they are computed together.
QUICK_COLUMNS = ("jet_pt", "jet_y", "jet_phi", "jet_mass", "jet_rank", "flavour_a", "flavour_b", "tag_weight")


def vector_component(name: str, column: Callable[[str], Column]) -> Column:
    """A jet's pt, eta, phi or mass, from the columns of its table."""
    if name in ALIASES:
        return column(ALIASES[name])
    pt, rapidity, mass = (np.asarray(column(part)) for part in ("jet_pt", "jet_y", "jet_mass"))
    return eta_from_rapidity(pt, rapidity, mass)


class ColumnRecipes:
    """How each column of one level's jets is computed.

    Args:
        analysis: Gives the settings and the user's observables.
        scorers: For each score column, what computes it.
        jets_alone: Leaves out the columns that need a jet's event.
    """

    def __init__(self, analysis: ResolvedAnalysis, scorers: Mapping[str, Scorer], jets_alone: bool = False) -> None:
        self.own = {observable.name: observable for observable in analysis.observables}
        self.scorers = scorers
        self.built_in_names = [
            name
            for name, column in observables().items()
            if column.when(analysis.settings) and name not in self.own and not (jets_alone and column.of_event)
        ]
        self._layout: Layout | None = None

    def built_in(self, on_demand: bool) -> list[str]:
        """The names of the built-in columns that every table has, or of the others."""
        declared = observables()
        return [name for name in self.built_in_names if declared[name].on_demand == on_demand]

    def layout(self, example: "JetColumns") -> Layout:
        """Of the jets that users' functions get. The built-in columns' types are found by computing them for no jet."""
        if self._layout is None:
            no_jets = example.where(np.zeros(len(example), bool))
            types = dict.fromkeys(("pt", "eta", "phi", "mass"), ColumnType())
            for name in (*no_jets.provenance, *self.built_in_names):
                types[name] = lazy_arrays.TEXT if name == "file" else lazy_arrays.type_of(no_jets.column(name))
            types |= {name: ColumnType(np.dtype(observable.dtype).name) for name, observable in self.own.items()}
            types |= dict.fromkeys(self.scorers, ColumnType("float32"))
            self._layout = Layout(types | CONSTITUENT_TYPES)
        return self._layout


class JetColumns:
    """Some jets, and those of their columns that have been computed so far.

    Args:
        jets: The jets' objects.
        recipes: How to compute each column.
        provenance: For each column that says where a jet comes from, the function of the jets that gives it.
    """

    def __init__(self, jets: Jets, recipes: ColumnRecipes, provenance: Mapping[str, Callable[[Jets], Column]]) -> None:
        self.jets = jets
        self.recipes = recipes
        self.provenance = provenance
        self.known: dict[str, Column] = {}
        self.in_progress: list[Part] = []  # the user's parts that are being computed

    def __len__(self) -> int:
        return len(self.jets)

    def where(self, keep: np.ndarray) -> "JetColumns":
        """The jets for which `keep` is true."""
        kept = JetColumns(self.jets.take(keep), self.recipes, self.provenance)
        kept.known = {name: take(column, keep) for name, column in self.known.items()}
        return kept

    def column(self, name: str) -> Column:
        if name not in self.known:
            self.known |= self._computed(name)
        return self.known[name]

    def columns(self, names: Iterable[str]) -> dict[str, Column]:
        return {name: self.column(name) for name in names}

    @cached_property
    def array(self) -> ak.Array:
        """The jets as a user's Observable or Tagger gets them."""
        return self.recipes.layout(self).array(len(self), self.column)

    def with_rates(self, name: str, rates: BTagging) -> Column:
        """A built-in column under other b-tagging rates."""
        settings = self.jets.settings.model_copy(update={"b_tagging": rates})
        return observables()[name].function(replace(self.jets, settings=settings))

    def _computed(self, name: str) -> Mapping[str, Column]:
        recipes = self.recipes
        if name in recipes.own:
            return {name: self._own(recipes.own[name])}
        if name in recipes.scorers:
            return recipes.scorers[name](self)
        if name in self.provenance:
            return {name: self.provenance[name](self.jets)}
        if name in CONSTITUENT_TYPES:
            return self._constituents()
        if name not in recipes.built_in_names:
            return {name: vector_component(name, self.column)}

        declared = observables()
        together = [name] if name in QUICK_COLUMNS else recipes.built_in(declared[name].on_demand)
        return {other: declared[other].function(self.jets) for other in together if other not in self.known}

    def _own(self, observable: Observable) -> np.ndarray:
        if not len(self):
            return np.empty(0, observable.dtype)
        with user_functions.in_progress(observable, self.in_progress):
            return user_functions.numbers(observable, "function", self.array, "jet").astype(observable.dtype)

    def _constituents(self) -> dict[str, Column]:
        """Hardest first, as the table's lists are."""
        offsets = self.jets.constituents.offsets
        order = np.lexsort((-relative(self.jets).pt, owners(offsets)))
        particles = self.jets.constituents.at(Ragged(offsets, order))
        columns = vector_columns(particles.p4) | {"charge": particles.charge}
        return {f"constituents.{name}": Ragged(offsets, values) for name, values in columns.items()}
