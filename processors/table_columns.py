"""The names of the columns in which a jet table holds its events' objects, weights and regions."""

import numpy as np
import pyarrow as pa

PROVENANCE = ("file", "entry", "weight", "alternative_weights", "event_id")
ANALYSIS_WEIGHT = "analysis_weight"  # the product of all the analysis's weights
EXPECTED_EVENTS = "expected_events"
VARIED = "varied_"
SINGULARS = {"leptons": "lepton", "photons": "photon", "small_jets": "small_jet", "missing_et": "missing"}
# These are zero for every object, so they are not stored.
ALWAYS_ZERO = ("leptons.mass", "photons.mass", "missing_et.eta", "missing_et.mass")


def of_path(path: str) -> str:
    """The column for a field of the events: `lepton_pt` for "leptons.pt", and `ScalarHT_HT` for "ScalarHT.HT"."""
    collection, _, name = path.partition(".")
    return f"{SINGULARS.get(collection, collection)}_{name}"


def of_region(name: str) -> str:
    return f"region_{name}"


def of_weight(name: str) -> str:
    return f"weight_{name}"


def of_weight_variation(name: str) -> str:
    """It has a list for each jet: the product of all weights, and then that times the share in each region."""
    return f"{VARIED}{name}"


def for_users(table: pa.Table) -> pa.Table:
    """Without the lists of the weight variations, which serve the histograms and the fit."""
    is_internal = [field.name.startswith(VARIED) and pa.types.is_list(field.type) for field in table.schema]
    return table.select([number for number, internal in enumerate(is_internal) if not internal])


def analysis_weights(table: pa.Table) -> np.ndarray:
    """The product of the analysis's weights, for each jet."""
    for name in (ANALYSIS_WEIGHT, "tag_weight"):  # tables of format 2 have only the second
        if name in table.column_names:
            return table[name].to_numpy()
    return np.ones(len(table))


def is_first_of_event(table: pa.Table) -> np.ndarray:
    """The rows that stand for their events, wherever events are counted."""
    if "jet_rank" not in table.column_names:
        return np.ones(len(table), bool)
    return table["jet_rank"].to_numpy() == 0
