"""The processor's output for one sample: nested dictionaries that Coffea adds up. docs/python.md lists the keys."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from colourtag.analysis.objects.events import Events
from colourtag.analysis.selection.cutflow import Cutflow, tally
from colourtag.analysis.selection.regions import region_shares, regions
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import NOMINAL, in_use, variations_of
from colourtag.common.errors import ColourtagError
from colourtag.models import drift, tables
from colourtag.processors.histograms import Binning

Output = dict[str, Any]
CAUSES = {"non_finite": "non-finite kinematics", "zero_pt": "zero pT"}


def place_of(variation: str, output: Output) -> Output:
    return output if variation == NOMINAL else output.setdefault("variations", {}).setdefault(variation, {})


def _in_region(region: str, output: Output) -> Output:
    return output.setdefault("regions", {}).setdefault(region, {})


def tag_weights(table: pa.Table) -> np.ndarray:
    return table["tag_weight"].to_numpy() if "tag_weight" in table.column_names else np.ones(len(table))


def is_first_of_event(table: pa.Table) -> np.ndarray:
    """The rows that stand for their events, wherever events are counted."""
    return table["jet_rank"].to_numpy() == 0 if "jet_rank" in table.column_names else np.ones(len(table), bool)


def _shares(table: pa.Table, settings: Settings) -> dict[str, np.ndarray]:
    return region_shares(lambda name: tables.column(table, name), settings.channels, settings.b_tagging)


def count_selection(
    output: Output,
    level: Level,
    events: Events,
    flow: Cutflow,
    table: pa.Table,
    dropped: Counter[str],
    settings: Settings,
) -> None:
    everything = {"raw": output["events"], "weighted": output["sum_weights"]}
    steps = {"all": everything | {"sum_squared_weights": output["sum_squared_weights"]}}
    first = is_first_of_event(table)
    tagged = (table["weight"].to_numpy() * tag_weights(table))[first]
    last_step = {"b_tagging": tally(tagged)} if settings.b_tagging.weights else {}
    output.setdefault("cutflow", {})[level] = steps | flow.tallies(events.weights) | last_step
    output.setdefault("dropped", {})[level] = dict(dropped)
    lacks_leptons = settings.leptons.remove and events.views[level].leptons is None
    output.setdefault("events_without_leptons", {})[level] = len(events.weights) * lacks_leptons

    by_channel = {name: flow.tallies(events.weights, number) for number, name in enumerate(settings.channels.use)}
    for (name, share), region in zip(
        _shares(table, settings).items(), regions(settings.channels).values(), strict=True
    ):
        share = share[first]
        in_region = {"region": tally((tagged * share)[share > 0])}
        _in_region(name, output).setdefault("cutflow", {})[level] = steps | by_channel[region.channel] | in_region


def filled(binning: Binning, table: pa.Table, variation: str, level: Level, settings: Settings) -> Output:
    """The histograms of one table: of all its jets and of each region and, if nominal, with each other weight."""
    output: Output = {}
    tagged = tag_weights(table)
    weight, own = table["weight"].to_numpy() * tagged, place_of(variation, output)
    weights, places = {variation: weight}, {variation: own}
    for name, share in _shares(table, settings).items():
        weights[name], places[name] = weight * share, _in_region(name, own)
    if variation == NOMINAL and "alternative_weights" in table.column_names and len(table):
        for number, column in enumerate(tables.ragged(table, "alternative_weights").values.reshape(len(table), -1).T):
            name = f"weight_{number}"
            weights[name], places[name] = column * tagged, place_of(name, output)
    for name, histograms in binning.fill(table, weights).items():
        places[name]["histograms"] = {level: histograms}
    return output


def require_weights(sample: str, output: Mapping[str, Any]) -> None:
    if output["events"] and not output["sum_weight_magnitudes"]:
        raise ColourtagError(
            f"sample '{sample}': all of its event weights are zero, so every yield would be. Have the generator write "
            "its weights, or name the collection that has them as `event` under [input]."
        )


def complete(output: Output, settings: Settings) -> None:
    """Add what follows from the sums over all chunks: the variations that only scale, and the warnings."""
    nominal = output["histograms"]
    for number in output["sum_alternative_weights"] if in_use(settings.systematics, "reweights") else ():
        found = place_of(f"weight_{number}", output).setdefault("histograms", {})
        found |= {level: histograms * 0 for level, histograms in nominal.items() if level not in found}
    sizes = settings.systematics.model_copy(update={"normalisation": max(output["normalisation_uncertainty"])})
    for systematic in in_use(sizes, "scales"):
        for name, factor in variations_of(systematic, sizes).items():
            place_of(name, output)["histograms"] = {level: found * factor for level, found in nominal.items()}
    output["warnings"] = [f"{level}: {text}" for level in nominal for text in _warnings(output, level)]


def _warnings(output: Output, level: Level) -> list[str]:
    found = []
    if dropped := [f"{n} with {CAUSES[cause]}" for cause, n in output["dropped"][level].items() if n]:
        found.append(f"particles were left out: {' and '.join(dropped)}")
    if output["events_without_leptons"][level]:
        found.append("no lepton was taken out, since the files have no electrons, muons or types of tracks")
    if output["events"] and not list(output["cutflow"][level].values())[-1]["raw"]:
        found.append(f"none of its {output['events']} events passed the selection")
    if unfamiliar := drift.warning(output["unfamiliar"][level]):
        found.append(unfamiliar)
    return found
