"""A generated sample's entry in samples.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from colourtag.common.errors import ColourtagError
from colourtag.common.files import write_json
from colourtag.common.typed_files import read_json
from colourtag.processors.inputs.samples import Generator, Metadata
from colourtag.simulation.cache import fingerprint
from colourtag.simulation.herwig import PDF_SETS
from colourtag.simulation.jobs import JobSummary
from colourtag.simulation.recipe import Recipe

JsonObject = dict[str, JsonValue]

# Lower cuts on the pT that a jet has, or recoils against, by their names in MadGraph and Pythia.
PT_CUTS = (
    *("ptj", "ptj1min", "ptj2min", "xptj", "xqcut", "ptb", "xptb", "ptheavy", "pthatmin", "pthat3min", "pthat5min"),
    *("misset", "ptllmin", "ptl", "ptl1min", "xptl", "pta", "xpta", "ptgmin"),
)
HT_CUTS = ("htjmin", "ihtmin", "ht2min", "ht3min", "ht4min")  # two jets can share these
# Radiation lifts jets above the hard process's pT. This far above a cut, it costs a few percent at most.
HEADROOM = 1.25


def variant_suffix(shower: str, pileup: float) -> str:
    """What sets a sample's name apart from that of the same process in the default simulation."""
    return ("" if shower == "pythia" else f"_{shower}") + (f"_pileup{pileup:g}" if pileup else "")


def safe_jet_pt(cuts: Mapping[str, float]) -> float:
    """The lowest cut on a jet's pT that a user's generator cuts leave whole."""
    pt_cuts = [value for name, value in cuts.items() if name in PT_CUTS or name.startswith("pt_min_pdg")]
    pt_cuts += [value / 2 for name, value in cuts.items() if name in HT_CUTS]
    return HEADROOM * max(pt_cuts, default=0)


def metadata(recipe: Recipe, jobs: Sequence[tuple[JobSummary, int]], run_card_cuts: dict[str, float]) -> Metadata:
    """What `run` and `fit` are told of a sample.

    Args:
        recipe: How it was made.
        jobs: The summary of each of its files, and the number of hard events.
        run_card_cuts: The cuts that MadGraph made.
    """
    choices, source = recipe.choices, recipe.source
    summaries, sizes = zip(*jobs, strict=True)
    cross_section_pb = float(np.average([summary.cross_section_pb for summary in summaries], weights=sizes))
    if not cross_section_pb > 0:
        raise ColourtagError(f"{source.label}: the showered events have a cross section of {cross_section_pb:g} pb")

    generator = _generator(recipe, summaries[0], run_card_cuts)
    process = source.name + (f"_{choices.mass:g}" if choices.mass else "")
    fields: dict[str, object] = {"cross_section_pb": cross_section_pb, "generator": generator, "process": process}
    if source.built_in:
        fields["role"] = source.built_in.role
        fields["k_factor"] = source.built_in.k_factor
        fields["process"] = source.built_in.process or process
    if choices.mass:
        fields["mass_gev"] = choices.mass
    suffix = variant_suffix(choices.shower, choices.pileup)
    if suffix:
        fields["variant"] = suffix.removeprefix("_")
    return Metadata.model_validate(fields)


def _generator(recipe: Recipe, summary: JobSummary, run_card_cuts: dict[str, float]) -> Generator:
    choices, source = recipe.choices, recipe.source
    fields: dict[str, object] = {"energy_tev": round(summary.energy_tev, 9), "shower": choices.shower}
    fields["pileup"] = choices.pileup
    if choices.shower == "herwig":
        fields["pdfs"] = tuple(PDF_SETS.values() if choices.stand_in_pdfs else PDF_SETS)

    if source.built_in:
        fields["built_in"] = source.built_in.overlaps or source.name
        fields["cuts"] = source.built_in.cuts | summary.pythia_cuts
        fields["min_jet_pt"] = max(source.built_in.min_jet_pt, safe_jet_pt(summary.pythia_cuts))
        fields["min_vector_pt"] = source.built_in.min_vector_pt
    else:
        fields["hard_process"] = source.fingerprint
        if source.event_file and not source.event_file.description:
            # Where a header does not describe its process, only the same file is known to be the same process.
            fields["hard_process"] = fingerprint(source.event_file.content_hash, source.fingerprint)
        fields["cuts"] = run_card_cuts | summary.pythia_cuts
        fields["min_jet_pt"] = safe_jet_pt(run_card_cuts | summary.pythia_cuts)
    return Generator.model_validate(fields)


def listed_samples(folder: Path) -> dict[str, JsonValue]:
    """The content of a folder's samples.json, which need not exist yet."""
    path = folder / "samples.json"
    samples = read_json(path) if path.exists() else {}
    if not isinstance(samples, dict):
        raise ColourtagError(f"{path}: is not a samples file")
    return samples


def list_sample(
    folder: Path, name: str, files: list[str], generated: JsonObject, earlier: JsonObject, role: str | None
) -> None:
    """Write a sample's entry. What the user has changed in it stays, and the rest is brought up to date.

    Args:
        folder: Where samples.json is.
        name: The sample's.
        files: Their names.
        generated: Its metadata as it is now.
        earlier: Its metadata as it was last written.
        role: The one that the command gave, if any.
    """
    samples = listed_samples(folder)
    entry = samples.get(name)
    present = entry.get("metadata") if isinstance(entry, dict) else None
    edits: JsonObject = {}
    if isinstance(present, dict):
        edits = {key: value for key, value in present.items() if value != earlier.get(key)}
    if role:
        edits["role"] = role
    samples[name] = {"files": list(files), "metadata": generated | edits}
    write_json(folder / "samples.json", samples)
