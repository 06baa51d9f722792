"""The processor's output for one sample: nested dictionaries that Coffea adds up. docs/python.md lists the keys."""

from collections import Counter
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from colourtag.analysis.objects.events import Events
from colourtag.analysis.outline import AnalysisOutline
from colourtag.analysis.selection.cutflow import Tally, tally
from colourtag.analysis.selection.steps import Selection
from colourtag.analysis.selection.weighting import Weighting
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import NOMINAL
from colourtag.analysis.systematics.nuisances import normalisation_factors
from colourtag.common.errors import ColourtagError
from colourtag.models import drift, tables
from colourtag.processors import table_columns
from colourtag.processors.histograms import Binning, Histograms

CAUSES = {"non_finite": "non-finite kinematics", "zero_pt": "zero pT"}


class Output(TypedDict, total=False):
    """What a sample, or some of its events, gave. A region or a variation has only the first few keys."""

    histograms: dict[Level, Histograms]  # in the generator's weights
    cutflow: dict[Level, dict[str, Tally]]
    jets: dict[Level, list[Any]]  # a table for each chunk
    regions: dict[str, "Output"]
    variations: dict[str, "Output"]

    events: int  # this and the sums are of all generated events, before any cut or skim
    sum_weights: float
    sum_weight_magnitudes: float
    sum_squared_weights: float
    sum_alternative_weights: dict[str, float]  # this and the next are by the weight's number
    events_with_alternative_weight: dict[str, float]
    labels: int  # B hadrons or b partons
    dropped: dict[Level, dict[str, int]]  # unusable particles, by cause
    events_without_leptons: dict[Level, int]
    unfamiliar: dict[Level, drift.Counts]
    normalisation_uncertainty: set[float]
    warnings: list[str]

    cpu_seconds: float  # this and the next are added by `run`
    energies_tev: list[float | None]


def place_of(variation: str, output: Output) -> Output:
    """The part of an output that belongs to a variation."""
    if variation == NOMINAL:
        return output
    return output.setdefault("variations", {}).setdefault(variation, {})


def _in_region(region: str, output: Output) -> Output:
    return output.setdefault("regions", {}).setdefault(region, {})


def count_selection(output: Output, level: Level, events: Events, selection: Selection, weighting: Weighting) -> None:
    """Add the cutflows of one batch to its `output`, which has its sums of weights already."""
    everything = Tally(
        raw=output["events"], weighted=output["sum_weights"], sum_squared_weights=output["sum_squared_weights"]
    )
    cutflow = {"all": everything} | selection.cutflow.tallies(events.weights)

    first_jets = np.unique(selection.events.event_of_jet(), return_index=True)[1]
    weights = events.weights[selection.events.entries]
    weight_rows = {}
    for name, factor in weighting.factors.items():
        weights = weights * factor[first_jets]
        weight_rows[name] = tally(weights)
    output.setdefault("cutflow", {})[level] = cutflow | weight_rows

    by_channel: dict[bytes, dict[str, Tally]] = {}  # many regions share a channel
    for name, share_of_jets in weighting.shares.items():
        steps = cutflow
        if (channel := selection.channels.get(name)) is not None:
            if channel.tobytes() not in by_channel:
                by_channel[channel.tobytes()] = cutflow | selection.cutflow.tallies(events.weights, channel)
            steps = by_channel[channel.tobytes()]
        share = share_of_jets[first_jets]
        in_region = tally((weights * share)[share > 0])
        _in_region(name, output).setdefault("cutflow", {})[level] = steps | {"region": in_region}


def count_problems(output: Output, level: Level, events: Events, dropped: Counter[str], settings: Settings) -> None:
    """Add what the warnings are made from."""
    output.setdefault("dropped", {})[level] = dict(dropped)
    lacks_leptons = settings.leptons.remove and events.views[level].leptons is None
    output.setdefault("events_without_leptons", {})[level] = len(events.weights) if lacks_leptons else 0


def weight_matrix(table: pa.Table, outline: AnalysisOutline, variation: str = NOMINAL) -> np.ndarray:
    """A row for each jet: the product of the analysis's weights, and then that times the share in each region.

    `variation` is the nominal, or a weight variation that the table holds.
    """
    if variation != NOMINAL:
        lists = tables.ragged(table, table_columns.of_weight_variation(variation))
        return lists.values.reshape(len(table), 1 + len(outline.regions))
    shares = [table[table_columns.of_region(region.name)].to_numpy() for region in outline.regions]
    return table_columns.analysis_weights(table)[:, np.newaxis] * np.column_stack([np.ones(len(table)), *shares])


def filled(binning: Binning, table: pa.Table, variation: str, level: Level, outline: AnalysisOutline) -> Output:
    """The histograms of one table: of all its jets and of each region and, if nominal, under each other weight."""
    output: Output = {}
    places: list[Output] = []
    weights: list[np.ndarray] = []
    generator_weights = table["weight"].to_numpy()

    def add_with_regions(name: str, matrix: np.ndarray) -> None:
        place = place_of(name, output)
        places.extend([place, *(_in_region(region.name, place) for region in outline.regions)])
        weights.extend(generator_weights * matrix.T)

    add_with_regions(variation, weight_matrix(table, outline))
    if variation == NOMINAL:
        # The variations of the b-tagging rates serve only the fit. Histograms of them would take most of the time.
        own_weights = [item for item in outline.nuisances if item.kind == "weight" and item.size is None]
        for name in (name for nuisance in own_weights for name in nuisance.variations):
            add_with_regions(name, weight_matrix(table, outline, name))
    if variation == NOMINAL and "alternative_weights" in table.column_names and len(table):
        alternatives = tables.ragged(table, "alternative_weights").values.reshape(len(table), -1)
        for number, alternative in enumerate(alternatives.T):
            places.append(place_of(f"weight_{number}", output))
            weights.append(alternative * table_columns.analysis_weights(table))

    for place, histograms in zip(places, binning.fill(table, weights), strict=True):
        place["histograms"] = {level: histograms}
    return output


def require_weights(sample: str, output: Output) -> None:
    if output["events"] and not output["sum_weight_magnitudes"]:
        raise ColourtagError(
            f"sample '{sample}': all of its event weights are zero, so every yield would be. Have the generator write "
            "its weights, or name the collection that has them as `event` under [input]."
        )


def complete(output: Output, settings: Settings) -> None:
    """Add what follows from the sums over all chunks: the normalisation variations, and the warnings."""
    nominal = output["histograms"]
    if settings.systematics.uses_alternative_weights:
        # Where no jet was selected, no chunk has filled these.
        for number in output["sum_alternative_weights"]:
            by_level = place_of(f"weight_{number}", output).setdefault("histograms", {})
            by_level |= {level: histograms * 0 for level, histograms in nominal.items() if level not in by_level}

    sizes = settings.systematics.model_copy(update={"normalisation": max(output["normalisation_uncertainty"])})
    for name, factor in normalisation_factors(sizes).items():
        place_of(name, output)["histograms"] = {level: histograms * factor for level, histograms in nominal.items()}
    output["warnings"] = [f"{level}: {text}" for level in nominal for text in _warnings(output, level)]


def _warnings(output: Output, level: Level) -> list[str]:
    warnings = []
    if dropped := [f"{count} with {CAUSES[cause]}" for cause, count in output["dropped"][level].items() if count]:
        warnings.append(f"particles were left out: {' and '.join(dropped)}")
    if output["events_without_leptons"][level]:
        warnings.append("no lepton was taken out, since the files have no electrons, muons or types of tracks")
    last_step = list(output["cutflow"][level].values())[-1]
    if output["events"] and not last_step["raw"]:
        warnings.append(f"none of its {output['events']} events passed the selection")
    if unfamiliar := drift.warning(output["unfamiliar"][level]):
        warnings.append(unfamiliar)
    return warnings
