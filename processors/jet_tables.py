"""From selected jets to a table of them: the built-in columns, then the user's, then the scores."""

from typing import Any

import numpy as np
import pyarrow as pa

from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.observables import ABOVE, Observable, observables
from colourtag.analysis.settings import Level, Settings
from colourtag.common.errors import ColourtagError
from colourtag.models import tables
from colourtag.models.inputs import DERIVED
from colourtag.models.tagger import Models, load_taggers, scores
from colourtag.processors.histograms import IMAGE, MEAN_IMAGE, Binning, Column, binning
from colourtag.processors.inputs.user_observables import Observables, load_observables

PROVENANCE = ("file", "entry", "weight", "alternative_weights", "event_id")
# Users define these in many ways, and no built-in tagger takes them, so a user's own may stand in their place.
REPLACEABLE = ("tau21", "n2", "zg", "rg")


class TableMaker:
    """For one level. With `jets_alone`, it leaves out the columns that need a jet's event."""

    def __init__(
        self, level: Level, settings: Settings, models: Models, own: Observables, jets_alone: bool = False
    ) -> None:
        self.level, self.settings, self.own, self.jets_alone = level, settings, load_observables(own), jets_alone
        taken = {*PROVENANCE, *DERIVED, IMAGE, MEAN_IMAGE, *observables()} - set(REPLACEABLE)
        for observable in self.own:
            if observable.name in taken:
                raise ColourtagError(f"observable '{observable.name}': that name is taken already; choose another")
            taken.add(observable.name)
        self.taggers = load_taggers(models, level)
        names = [*PROVENANCE, *(item.name for item in (*self.built_in(), *self.own))]
        for tagger in self.taggers:
            tagger.check(level, settings, names)
            names.append(f"score_{tagger.name}")

    def built_in(self) -> list[Observable]:
        own = {item.name for item in self.own}
        in_use = (item for item in observables().values() if item.when is None or item.when(self.settings))
        return [item for item in in_use if item.name not in own and not (self.jets_alone and item.of_event)]

    def binning(self) -> Binning:
        columns = [
            Column(item.name, *item.bins, item.label or item.name, item.latex, item.placeholder)
            for item in (*self.built_in(), *self.own)
            if item.bins
        ]
        columns += [Column(f"score_{tagger.name}", 50, 0, ABOVE, f"{tagger.name} score") for tagger in self.taggers]
        return binning(tuple(columns), self.settings.lund)

    def measured(self, jets: Jets, provenance: dict[str, Any]) -> pa.Table:
        on_objects = [item for item in (*self.built_in(), *self.own) if item.on_objects]
        return tables.with_columns(None, provenance | {item.name: item.function(jets) for item in on_objects})

    def tagged(self, table: pa.Table) -> pa.Table:
        for observable in (*self.built_in(), *self.own):
            if not observable.on_objects:
                table = tables.with_columns(table, {observable.name: _values(observable, table)})
        return tables.with_columns(table, scores(table, self.taggers, self.level, self.settings.lund.bins))


def _values(observable: Observable, table: pa.Table) -> np.ndarray:
    try:
        values = np.asarray(observable.function(tables.to_awkward(table)), np.float64) if len(table) else np.empty(0)
    except Exception as error:
        raise ColourtagError(f"observable '{observable.name}' failed: {type(error).__name__}: {error}") from error
    if values.shape != (len(table),) or not np.isfinite(values).all():
        raise ColourtagError(f"observable '{observable.name}' must give one finite number for each jet")
    return values
