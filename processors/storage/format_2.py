"""The regions, weights and nuisances of run folders of formats 1 and 2.

Those formats stored none of them. They follow from the settings in run.json and from the jet tables' columns, by the
rules of release 0.2.0. This file keeps those rules, so it must not change when the analyses do.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from colourtag.analysis.outline import AnalysisOutline, NuisanceOutline, RegionOutline

NOMINAL = "nominal"
BOTTOM = 5
CHARM = 4
CHANNEL_LABELS = {"0_leptons": "0 leptons", "1_lepton": "1 lepton", "2_leptons": "2 leptons"}
CHANNELS_WITH_TOP_QUARKS = ("0_leptons", "1_lepton")
KINEMATIC_VARIATIONS = {"energy_scale": ("energy_scale_up", "energy_scale_down"), "track_loss": ("track_loss",)}
FLAVOUR_OF_NUISANCE = {"b_tagging": "b", "c_tagging": "c", "light_tagging": "light"}
SIGN_OF_DIRECTION = {"up": 1, "down": -1}
SUBJET_COLUMNS = ("flavour_a", "flavour_b", "pt_a", "pt_b")
REGION_COLUMNS = ("channel", "vector_pt", "n_other_jets", "outside_pt", "outside_flavour")

# Takes the names of columns and of a variation, and gives that variation's jet table.
TableReader = Callable[[Sequence[str], str], pa.Table]


# Format 1 lacks some of the settings below. The defaults are what its runs did.
class _Channels(BaseModel):
    use: tuple[str, ...] = ()
    vector_pt_edges: tuple[float, ...] = ()


class _BTagging(BaseModel):
    weights: bool = False
    b: float | tuple[float, ...] = 0.7
    c: float | tuple[float, ...] = 0.1
    light: float | tuple[float, ...] = 0.003
    pt_edges: tuple[float, ...] = ()


class _Systematics(BaseModel):
    variations: tuple[str, ...] = ()
    energy_scale: float = 0.02
    track_loss: float = 0.01
    b_tagging: float = 0.05
    c_tagging: float = 0.2
    light_tagging: float = 0.4


class _Settings(BaseModel):
    channels: _Channels = _Channels()
    b_tagging: _BTagging = _BTagging()
    systematics: _Systematics = _Systematics()


class _Region(NamedTuple):
    channel: str
    low_pt: float  # of the vector boson
    high_pt: float
    part: str


def with_fit_settings(record: dict[str, Any]) -> dict[str, Any]:
    """A run's record, with the setting of the fit that having channels used to imply."""
    settings = record["settings"]
    if not _Settings.model_validate(settings).channels.use:
        return record
    fit = {"mass_shifts": True} | settings["fit"]
    return record | {"settings": settings | {"fit": fit}}


def outline(raw_settings: Mapping[str, Any]) -> AnalysisOutline:
    """The outline of the analysis that these settings of a run.json describe."""
    settings = _Settings.model_validate(raw_settings)
    return AnalysisOutline(
        regions=tuple(_region_outline(region) for region in _regions(settings.channels)),
        nuisances=tuple(_nuisances(settings)),
        tags_by_flavour=settings.b_tagging.weights,
        event_columns=("vector_pt",) if settings.channels.use else (),
    )


def region_factors(raw_settings: Mapping[str, Any], read_table: TableReader, variation: str) -> np.ndarray:
    """For each region and jet, the b-tagging weight times the share of the event that counts in the region.

    Args:
        raw_settings: the settings of a run.json.
        read_table: reads the jet tables of one sample and level.
        variation: the name of the nominal, a kinematic or a weight variation.

    Returns:
        An array with a row for each region, or a single row if there are none, and a column for each jet.
    """
    settings = _Settings.model_validate(raw_settings)
    if not settings.b_tagging.weights:
        return np.ones((1, len(read_table(["weight"], variation))))

    varied_rates = _varied_rates(settings)
    rates = varied_rates.get(variation, settings.b_tagging)
    table_variation = NOMINAL if variation in varied_rates else variation
    columns = SUBJET_COLUMNS + REGION_COLUMNS if settings.channels.use else SUBJET_COLUMNS
    table = read_table(columns, table_variation)

    rate_a = _tagging_rates(table["flavour_a"].to_numpy(), table["pt_a"].to_numpy(), rates)
    rate_b = _tagging_rates(table["flavour_b"].to_numpy(), table["pt_b"].to_numpy(), rates)
    if not settings.channels.use:
        return (rate_a * rate_b)[np.newaxis]
    return rate_a * rate_b * _region_shares(table, settings.channels, rates)


def _regions(channels: _Channels) -> list[_Region]:
    regions = []
    for channel in channels.use:
        has_top_quarks = channel in CHANNELS_WITH_TOP_QUARKS
        parts = ("high_purity", "low_purity", "top_control") if has_top_quarks else ("signal",)
        for low_pt, high_pt in pairwise([*channels.vector_pt_edges, np.inf]):
            regions += [_Region(channel, low_pt, high_pt, part) for part in parts]
    return regions


def _region_outline(region: _Region) -> RegionOutline:
    words = [CHANNEL_LABELS[region.channel]]
    if np.isinf(region.high_pt):
        words.append(f"$p_T^V$ > {region.low_pt:g} GeV")
    else:
        words.append(f"$p_T^V$ {region.low_pt:g}–{region.high_pt:g} GeV")
    if region.part != "signal":
        words.append(region.part.replace("_", " "))
    name = f"{region.channel}_{region.low_pt:g}_{region.part}"
    return RegionOutline(name=name, label=", ".join(words), is_control=region.part == "top_control")


def _nuisances(settings: _Settings) -> list[NuisanceOutline]:
    nuisances = []
    for name, variations in KINEMATIC_VARIATIONS.items():
        if name in settings.systematics.variations:
            size = getattr(settings.systematics, name)
            nuisances.append(NuisanceOutline(name=name, kind="kinematic", variations=variations, size=size))
    if settings.b_tagging.weights:
        for name in FLAVOUR_OF_NUISANCE:
            size = getattr(settings.systematics, name)
            variations = (f"{name}_up", f"{name}_down")
            nuisances.append(NuisanceOutline(name=name, kind="weight", variations=variations, size=size))
    return nuisances


def _varied_rates(settings: _Settings) -> dict[str, _BTagging]:
    """The tagging rates under each weight variation."""
    varied = {}
    for nuisance, flavour in FLAVOUR_OF_NUISANCE.items():
        size = getattr(settings.systematics, nuisance)
        nominal_rate = np.array(getattr(settings.b_tagging, flavour))
        for direction, sign in SIGN_OF_DIRECTION.items():
            rate = np.clip(nominal_rate * (1 + sign * size), 0, 1)
            varied[f"{nuisance}_{direction}"] = settings.b_tagging.model_copy(update={flavour: rate})
    return varied


def _tagging_rates(flavour: np.ndarray, pt: np.ndarray, rates: _BTagging) -> np.ndarray:
    pt_bin = np.searchsorted(rates.pt_edges, pt, "right")
    pt_bins = len(rates.pt_edges) + 1
    b, c, light = (np.broadcast_to(rate, pt_bins)[pt_bin] for rate in (rates.b, rates.c, rates.light))
    return np.select([flavour == BOTTOM, flavour == CHARM], [b, c], light)


def _chance_of_no_outside_tag(table: pa.Table, rates: _BTagging) -> np.ndarray:
    """For each large jet, the chance that none of the small jets outside it is b-tagged."""
    flavours = table["outside_flavour"].combine_chunks()
    pts = table["outside_pt"].combine_chunks()
    missed = 1 - _tagging_rates(flavours.flatten().to_numpy(), pts.flatten().to_numpy(), rates)
    chance = np.ones(len(table))
    np.multiply.at(chance, pc.list_parent_indices(flavours).to_numpy(), missed)
    return chance


def _region_shares(table: pa.Table, channels: _Channels, rates: _BTagging) -> np.ndarray:
    untagged = _chance_of_no_outside_tag(table, rates)
    has_other_jets = table["n_other_jets"].to_numpy() > 0
    share_in_part = {
        "signal": np.ones(len(table)),
        "high_purity": untagged * ~has_other_jets,
        "low_purity": untagged * has_other_jets,
        "top_control": 1 - untagged,
    }
    channel = table["channel"].to_numpy()
    vector_pt = table["vector_pt"].to_numpy()

    shares = []
    for region in _regions(channels):
        is_in_channel = channel == channels.use.index(region.channel)
        is_in_pt_range = (region.low_pt < vector_pt) & (vector_pt <= region.high_pt)
        shares.append(is_in_channel * is_in_pt_range * share_in_part[region.part])
    return np.array(shares)
