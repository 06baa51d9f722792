"""Which processes a fit has, and which samples make up each."""

from typing import NamedTuple

import numpy as np

from colourtag.common.errors import ColourtagError
from colourtag.fitting.contributions import Contribution, SampleReader, b_pair, identifier, light, other_heavy
from colourtag.processors.storage.run_folder import Run

DATA = "data_obs"
FEWEST_PAIRS = 25  # unweighted ones in an inclusive sample, which give their rate to 20%


class Simulated(NamedTuple):
    is_signal: bool
    parts: list[Contribution]
    uncertainty: float  # of its normalisation
    variants: dict[str, list[Contribution]]  # the same process in other simulations


def fitted_samples(run: Run) -> list[str]:
    samples = run.with_role("signal", "background", "other")
    made_from: dict[str, str] = {}
    for name in samples:
        built_in = run.samples[name].generator.built_in
        if built_in and made_from.setdefault(built_in, name) != name:
            raise ColourtagError(
                f"{run.path}: '{made_from[built_in]}' and '{name}' each have the whole cross section of {built_in}, so "
                "it would count twice. Leave one out or, if their cuts are the same, list their files in one sample."
            )
        if run.samples[name].cross_section_pb is None:
            raise ColourtagError(
                f"{run.path}: the sample '{name}' has no cross section. Give it `cross_section_pb` in a samples "
                "file and repeat `colourtag run`, which reads no event again."
            )
        if not run.info["samples"][name]["events"]:
            raise ColourtagError(f"{run.path}: the sample '{name}' has no events, so its yield is not known")
    if not run.with_role("signal") or not run.with_role("background", "other"):
        raise ColourtagError(f"{run.path}: a fit needs a sample with the role 'signal', and a background")
    return samples


def simulated_processes(reader: SampleReader) -> dict[str, Simulated]:
    """By the names that they have in a datacard."""
    run, settings = reader.run, reader.settings
    members = run.processes(fitted_samples(run))
    inclusive = {name: pairs for name, pairs in settings.fit.b_pairs if name in members}
    found, taken = {}, {DATA: "the data"}
    for process, samples in members.items():
        if process in inclusive.values():
            continue
        if process in inclusive:
            pieces = _by_flavour(reader, process, samples, members.get(inclusive[process], []))
        else:
            pieces = {process: [reader.contribution(sample) for sample in samples]}
        roles = {run.samples[sample].role == "signal" for sample in samples}
        if len(roles) > 1:
            raise ColourtagError(f"{run.path}: the process '{process}' has both signal and background samples")
        uncertainty = max(run.samples[sample].uncertainty(settings.systematics.normalisation) for sample in samples)
        for name, parts in pieces.items():
            if taken.setdefault(identifier(name), name) != name:
                raise ColourtagError(
                    f"{run.path}: in a datacard '{name}' would have the name of {taken[identifier(name)]}"
                )
            # An inclusive sample's mixture of flavours would not compare with that of a part.
            like = [part.sample for part in parts if process not in inclusive or part.sample not in samples]
            variants = {key: list(map(reader.contribution, others)) for key, others in run.variants(like).items()}
            found[identifier(name)] = Simulated(roles == {True}, parts, uncertainty, variants)
    return found


def _by_flavour(
    reader: SampleReader, process: str, inclusive: list[str], dedicated: list[str]
) -> dict[str, list[Contribution]]:
    """b pairs count once: at the inclusive samples' rate, with the events of any samples that are made for them."""
    pairs = [reader.contribution(sample, b_pair) for sample in inclusive]
    if dedicated:
        stand_ins = [reader.contribution(sample, b_pair) for sample in dedicated]
        rate, own_rate = _rate(reader.run, process, pairs), _rate(reader.run, process, stand_ins)
        pairs = [reader.contribution(sample, b_pair, rate / own_rate) for sample in dedicated]
    if not reader.run.outline.tags_by_flavour:
        return {process: pairs}
    mixed, lights = ([reader.contribution(sample, kind) for sample in inclusive] for kind in (other_heavy, light))
    return {f"{process}_heavy": pairs + mixed, f"{process}_light": lights}


def _rate(run: Run, process: str, parts: list[Contribution]) -> float:
    weights = np.concatenate([part.nominal.tagged for part in parts])
    worth = max(weights.sum(), 0) ** 2 / (np.sum(weights**2) or 1)
    if worth < FEWEST_PAIRS:
        names = " and ".join(f"'{part.sample}'" for part in parts)
        raise ColourtagError(
            f"{run.path}: the b pairs of {names} are worth {worth:.0f} unweighted events, too few to give their rate "
            f"in {process}. Simulate {FEWEST_PAIRS / max(worth, 1):.1f} times as many events."
        )
    return float(weights.sum())
