"""A generated sample's entry in samples.json."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from colourtag.common.files import write_json
from colourtag.common.typed_files import read_json
from colourtag.simulation.herwig import PDF_SETS
from colourtag.simulation.recipe import Recipe

# Lower cuts on the pT that a jet has, or recoils against, by the names of MadGraph and Pythia.
PT_CUTS = ("ptj", "ptj1min", "xptj", "ptb", "xptb", "misset", "ptllmin", "ptheavy", "pthatmin", "leptons_pt")
# Radiation lifts jets above the hard process's pT. This far above a cut, it costs a few percent at most.
HEADROOM = 1.25


def generator_cuts(recipe: Recipe, run_card: Mapping[str, float]) -> dict[str, float]:
    source = recipe.source
    if source.built_in:
        return source.built_in.cuts
    if source.kind == "pythia":
        found = re.findall(r"^\s*PhaseSpace:(\w+M(?:in|ax))[\s=]+([\d.]+)", source.text, re.MULTILINE | re.IGNORECASE)
        return {name.lower(): float(value) for name, value in found}
    is_cut = re.compile("pt|eta|dr|mm|xpt|ht|misset").match
    return {name: value for name, value in run_card.items() if is_cut(name) and value > 0}


def metadata(recipe: Recipe, cross_section_pb: float, cuts: Mapping[str, float]) -> dict[str, Any]:
    built_in = recipe.source.built_in
    softest = HEADROOM * max(cuts.get(name, 0) for name in PT_CUTS)
    generator: dict[str, Any] = {"energy_tev": recipe.energy, "shower": recipe.shower, "pileup": recipe.pileup}
    generator |= {"cuts": cuts, "min_jet_pt": softest}
    if built_in:
        generator["built_in"] = built_in.overlaps or recipe.source.name
    if built_in and built_in.needs_channels:
        generator["min_vector_pt"] = softest
    if recipe.shower == "herwig":
        generator["pdfs"] = list(PDF_SETS.values() if recipe.stand_in_pdfs else PDF_SETS)
    found = {"cross_section_pb": cross_section_pb, "generator": generator}
    if built_in:
        found |= {"role": built_in.role, "k_factor": built_in.k_factor}
    mass = f"_{recipe.mass:g}" if recipe.mass else ""
    found["process"] = (built_in and built_in.process) or recipe.source.name + mass
    if suffix := variant(recipe.shower, recipe.pileup):
        found["variant"] = suffix.removeprefix("_")
    return found


def variant(shower: str, pileup: float) -> str:
    """What sets a sample's name apart from that of the same process in the default simulation."""
    return ("" if shower == "pythia" else f"_{shower}") + (f"_pileup{pileup:g}" if pileup else "")


def listed(folder: Path) -> dict[str, Any]:
    path = folder / "samples.json"
    return read_json(path) if path.exists() else {}


def list_sample(folder: Path, name: str, files: list[str], found: dict[str, Any]) -> None:
    """Metadata that is there already may carry the user's edits, and stays."""
    samples = listed(folder)
    samples[name] = {"files": files, "metadata": found | samples.get(name, {}).get("metadata", {})}
    write_json(folder / "samples.json", samples)
