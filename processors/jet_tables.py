"""From selected jets to a table of them: the built-in columns, the user's, those of their events, and the scores."""

import numpy as np
import pyarrow as pa

from colourtag.analysis import lazy_arrays
from colourtag.analysis.arrays import Column, take
from colourtag.analysis.definition import Observable
from colourtag.analysis.lazy_arrays import JETS
from colourtag.analysis.objects.event_objects import DETECTOR_TAGS, OBJECT_TYPES
from colourtag.analysis.observables import observables
from colourtag.analysis.observables.declaration import ABOVE
from colourtag.analysis.resolved import ResolvedAnalysis, require_distinct
from colourtag.analysis.selection.jet_columns import ColumnRecipes, JetColumns, Scorer
from colourtag.analysis.selection.steps import Selection, Selector
from colourtag.analysis.selection.weighting import Weighting, as_lists
from colourtag.analysis.settings import Level
from colourtag.models import tables
from colourtag.models.inputs import DERIVED
from colourtag.models.own_taggers import OwnTagger
from colourtag.models.tagger import Models, load_taggers, scores
from colourtag.processors import histograms, table_columns
from colourtag.processors.table_columns import PROVENANCE

# Users define these in many ways, and no built-in tagger takes them, so a user's own may stand in their place.
REPLACEABLE = ("tau21", "n2", "zg", "rg")


class TableMaker:
    """Makes the jet tables of one level.

    Args:
        level: "truth" or "reco".
        analysis: Gives the settings and the user's parts.
        models: The model folders whose taggers score the jets.
        jets_alone: Leaves out the columns that need a jet's event.
    """

    def __init__(self, level: Level, analysis: ResolvedAnalysis, models: Models, jets_alone: bool = False) -> None:
        self.level = level
        self.analysis = analysis
        self.settings = analysis.settings
        self.taggers = load_taggers(models, level)
        self.own_taggers = [OwnTagger(tagger) for tagger in analysis.taggers]
        self._require_free_names()

        scorers: dict[str, Scorer] = {tagger.score_column: self._folder_scores for tagger in self.taggers}
        scorers |= {tagger.score_column: tagger for tagger in self.own_taggers}
        self.recipes = ColumnRecipes(analysis, scorers, jets_alone)
        self.selector = Selector(analysis, self.recipes)

        self._own_columns = [*self.recipes.own, *(tagger.score_column for tagger in self.own_taggers)]
        available = [*PROVENANCE, *self.recipes.built_in(on_demand=False), *self._own_columns]
        for tagger in self.taggers:
            tagger.check(level, self.settings, available)
            available.append(tagger.score_column)

    def _require_free_names(self) -> None:
        analysis = self.analysis
        taken = {*PROVENANCE, *DERIVED, *observables(), histograms.IMAGE, histograms.MEAN_IMAGE}
        taken |= {table_columns.ANALYSIS_WEIGHT, table_columns.EXPECTED_EVENTS}
        taken |= {table_columns.of_region(region.name) for region in analysis.regions}
        taken |= {table_columns.of_weight(weight.name) for weight in analysis.weights}
        taken |= {table_columns.of_path(leaf) for leaf in analysis.leaves}
        if analysis.event_parts:
            taken |= {table_columns.of_path(path) for path in OBJECT_TYPES}
        require_distinct(analysis.event_observables, taken)
        if analysis.event_parts:  # `events.jets` are four-vectors, on which `rho`, say, means the pT
            taken |= set(lazy_arrays.vector_clashes([observable.name for observable in analysis.observables]))
        require_distinct(analysis.observables, taken - set(REPLACEABLE))
        require_distinct(analysis.taggers, [tagger.name for tagger in self.taggers])

    def binning(self) -> histograms.Binning:
        """The histograms of its tables."""
        columns = []
        for name in self.recipes.built_in_names:
            built_in = observables()[name]
            if built_in.bins:
                details = (built_in.label or name, built_in.latex, built_in.placeholder)
                columns.append(histograms.Column(name, *built_in.bins, *details))
        columns += _histogrammed(self.analysis.observables, per_event=False)
        columns += _histogrammed(self.analysis.event_observables, per_event=True)
        for name in [tagger.name for tagger in self.own_taggers] + [tagger.name for tagger in self.taggers]:
            columns.append(histograms.Column(f"score_{name}", 50, 0, ABOVE, f"{name} score"))
        return histograms.binning(tuple(columns), self.settings.lund)

    def jet_columns(self, jets: JetColumns) -> dict[str, Column]:
        """The columns that describe the jets themselves. The model folders' scores may be left for `scored`."""
        names = [*jets.provenance, *self.recipes.built_in(on_demand=False)]
        if self._is_read(self.recipes.built_in(on_demand=True)):
            names += self.recipes.built_in(on_demand=True)
        names += self._own_columns
        if self._is_read([tagger.score_column for tagger in self.taggers]):
            names += [tagger.score_column for tagger in self.taggers]
        return jets.columns(name for name in names if name != "file")

    def _is_read(self, columns: list[str]) -> bool:
        return any(f"{JETS}.{name}" in self.selector.dependencies.paths for name in columns)

    def table(self, source: str, selection: Selection, nominal: Weighting, varied: dict[str, Weighting]) -> pa.Table:
        """A row for each selected jet of one batch, from the file `source`, with `nominal` and `varied` weights."""
        n_jets = len(selection.jets)
        columns = self.jet_columns(selection.jets)

        event_of_jet = selection.events.event_of_jet()
        names = {observable.name: observable.name for observable in self.analysis.event_observables}
        names |= {path: table_columns.of_path(path) for path in self._stored_paths()}
        for path, name in names.items():
            if name not in columns:
                columns[name] = take(selection.events.column(path), event_of_jet)

        if nominal.factors:
            columns[table_columns.ANALYSIS_WEIGHT] = nominal.total(n_jets)
        for weight in self.analysis.weights:
            columns[table_columns.of_weight(weight.name)] = nominal.factors[weight.name]
        for name, share in nominal.shares.items():
            columns[table_columns.of_region(name)] = share
        for name, weighting in varied.items():
            columns[table_columns.of_weight_variation(name)] = as_lists(weighting.matrix(n_jets))
        return tables.with_columns(None, {"file": pa.repeat(source, n_jets), **columns})

    def _stored_paths(self) -> list[str]:
        """The objects of the events that the analysis uses, so that `Run.events` needs no input file for them."""
        read = self.selector.dependencies.paths
        collections = {path.partition(".")[0] for path in read}
        paths = []
        for path in OBJECT_TYPES:
            collection, _, name = path.partition(".")
            is_used = path in read if name in DETECTOR_TAGS else collection in collections
            if is_used and path not in table_columns.ALWAYS_ZERO:
                paths.append(path)
        return [*paths, *self.analysis.leaves]

    def scored(self, table: pa.Table) -> pa.Table:
        """With the scores of the model folders' taggers. They are quicker on the jets of many batches at once."""
        if any(tagger.score_column in table.column_names for tagger in self.taggers):
            return table
        return tables.with_columns(table, scores(table, self.taggers, self.level, self.settings.lund.bins))

    def _folder_scores(self, jets: JetColumns) -> dict[str, np.ndarray]:
        taken = {name for tagger in self.taggers for name in tagger.columns}
        names = [name for name in jets.provenance if name != "file"]
        names += self.recipes.built_in(on_demand=False)
        names += [name for name in self._own_columns if name in taken]
        table = tables.with_columns(None, jets.columns(names))
        return scores(table, self.taggers, self.level, self.settings.lund.bins)


def _histogrammed(own: tuple[Observable, ...], per_event: bool) -> list[histograms.Column]:
    columns = []
    for observable in own:
        if bins := observable.binning():
            label = observable.label or observable.name
            has_formula = "$" in label and label.count("$") % 2 == 0
            details = (label, label if has_formula else "", observable.placeholder, bins.edges, per_event)
            columns.append(histograms.Column(observable.name, bins.number, bins.low, bins.high, *details))
    return columns
