"""Which processes a fit has, which samples make up each, and how well their rates are known."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from colourtag.analysis.statistics import flavours
from colourtag.analysis.statistics.categories import identifier
from colourtag.analysis.statistics.nuisances import rate_factors
from colourtag.analysis.statistics.samples import Process, Sample
from colourtag.analysis.statistics.settings import Fit
from colourtag.common.errors import ColourtagError
from colourtag.common.validation import suggestion

DATA = "data_obs"  # what a datacard calls the data


class ListedProcess(NamedTuple):
    """A process as a samples file lists it."""

    samples: tuple[Sample, ...]
    is_signal: bool
    normalisation_uncertainty: float
    variants: Mapping[str, tuple[Sample, ...]]
    mass: float | None = None


class Uncertainties(NamedTuple):
    """Relative sizes of the nuisances that every process has."""

    luminosity: float
    b_tagging: float | None  # for each subjet; None where b-tagging is by weights, which have their own variations
    tagger_efficiency: float
    background_tagger_efficiency: float  # for the backgrounds that have no variant


def fitted_processes(
    listed: Mapping[str, ListedProcess], settings: Fit, uncertainties: Uncertainties, regions: Sequence[str]
) -> dict[str, Process]:
    """The processes of a fit, by the names that they have in a datacard.

    Args:
        listed: by the names in the samples file.
        settings: of the fit. They say what floats, and which processes hold the same b pairs.
        uncertainties: their sizes.
        regions: the names of the regions, for messages.
    """
    _check_b_pair_names(listed, settings)
    dedicated_to = {inclusive: pairs for inclusive, pairs in settings.b_pairs if inclusive in listed}
    floating = [identifier(name) for name in settings.floating]
    by_flavour = uncertainties.b_tagging is None

    processes: dict[str, Process] = {}
    owners = {DATA: "the data"}
    for listed_name, entry in listed.items():
        if listed_name in dedicated_to.values():
            continue
        if listed_name in dedicated_to:
            parts = _v_jets(listed_name, entry, listed.get(dedicated_to[listed_name]), by_flavour, regions)
        else:
            parts = {listed_name: Process(entry.samples, variants=entry.variants, mass=entry.mass)}
        for name, part in parts.items():
            key = identifier(name)
            if key in owners:
                raise ColourtagError(f"in a datacard '{name}' would have the name of {owners[key]}")
            owners[key] = f"'{name}'"
            process = replace(part, is_signal=entry.is_signal, floats=key in floating and not entry.is_signal)
            processes[key] = _with_uncertainties(key, process, entry.normalisation_uncertainty, uncertainties)
    return processes


def _v_jets(
    name: str, inclusive: ListedProcess, dedicated: ListedProcess | None, by_flavour: bool, regions: Sequence[str]
) -> dict[str, Process]:
    """An inclusive sample's variants are not used, since their mixture of flavours is not that of any part."""
    pairs = flavours.b_pairs(inclusive.samples, dedicated.samples if dedicated else (), regions)
    heavy = Process(pairs.samples, variants=dedicated.variants if dedicated else {}, rate_mc_error=pairs.rate_mc_error)
    if not by_flavour:
        return {name: heavy}
    other_heavy = tuple(sample.where(flavours.is_other_heavy) for sample in inclusive.samples)
    light = tuple(sample.where(flavours.is_light) for sample in inclusive.samples)
    return {f"{name}_heavy": replace(heavy, samples=heavy.samples + other_heavy), f"{name}_light": Process(light)}


def _with_uncertainties(name: str, process: Process, normalisation: float, sizes: Uncertainties) -> Process:
    rates = {"luminosity": rate_factors(sizes.luminosity)}
    if sizes.b_tagging is not None:
        rates["b_tagging"] = rate_factors(sizes.b_tagging, power=2)  # two subjets
    if not process.floats:
        rates[f"normalisation_{name}"] = rate_factors(normalisation)
    # A background with a variant has the other shower's difference as a nuisance already.
    is_calibrated = process.is_signal or process.variants
    tagger_uncertainty = sizes.tagger_efficiency if is_calibrated else sizes.background_tagger_efficiency
    return replace(process, rate_uncertainties=rates, tagger_uncertainty=tagger_uncertainty)


def _loosely(name: str) -> str:
    """A name without its capitals and punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def _check_b_pair_names(listed: Collection[str], settings: Fit) -> None:
    """A process that is spelt almost as in `b_pairs` would be added to its partner, and count twice."""
    for pair in settings.b_pairs:
        spellings = [[name for name in listed if _loosely(name) == _loosely(wanted)] for wanted in pair]
        if not all(spellings):
            continue
        for wanted, names in zip(pair, spellings, strict=True):
            if misspelt := [name for name in names if name != wanted]:
                raise ColourtagError(
                    f"the process '{misspelt[0]}' is not '{wanted}', so the b pairs of {' and '.join(pair)} would "
                    f"count twice. Rename it in the samples file, or name it in [fit] b_pairs."
                )


def absent_backgrounds(
    setting: str,
    names: Sequence[str],
    processes: Mapping[str, Process],
    listed: Collection[str],
    may_be_absent: Collection[str],
) -> list[str]:
    """Check the backgrounds that a setting names, and return those that the run has no samples of.

    Args:
        setting: its name, for messages.
        names: its value.
        processes: those of the fit.
        listed: the processes of the samples file.
        may_be_absent: names that are known to be spelt right. An analysis may name them, and still be run on only
            some of its samples.

    Raises:
        ColourtagError: if a name is not that of a background, and may not be absent.
    """
    backgrounds = [name for name, process in processes.items() if not process.is_signal]
    present = {_loosely(name) for name in (*listed, *processes)}
    absent = [name for name in names if identifier(name) not in backgrounds]
    for name in absent:
        if name not in may_be_absent or _loosely(name) in present:
            raise ColourtagError(f"[fit] {setting}: there is no background '{name}'; {suggestion(name, backgrounds)}")
    return absent
