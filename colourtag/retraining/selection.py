"""The jets of a run that a tagger learns from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import Level
from colourtag.models.training.data import SIGNAL, Labelled
from colourtag.models.training.taggers import Design
from colourtag.processors.storage.run_folder import Run

NOMINAL = ""
BESIDE_SINGLETS = 1.5  # what the signal counts for, against all of them together
Classes = dict[str, list[list[str]]]  # by simulation, the samples of each class: background, signal, side classes


def classes_of(run: Run, design: Design, signal: str | None = None) -> Classes:
    """A variant counts only if it has both the signal and the background."""
    side = [role for role in design.side_classes if run.with_role(role)] if signal is None else []
    nominal = [run.with_role(role) for role in (design.background, signal or design.signal, *side)]
    if design.mass_blind and signal is None:
        nominal[SIGNAL] = nominal[SIGNAL] + run.with_role("signal")
    variants = [run.variants(samples) for samples in nominal]
    complete = sorted(variants[0].keys() & variants[1].keys()) if design.uses_variants else []
    return {NOMINAL: nominal} | {name: [found.get(name, []) for found in variants] for name in complete}


def _pools(run: Run, samples: list[str]) -> list[tuple[list[str], float]]:
    """With the share of each. Singlets of each mass count equally, whatever their cross sections."""
    singlets = [name for name in samples if run.samples[name].role == "singlet"]
    pools = [([name], 1 / len(singlets)) for name in singlets]
    others = [name for name in samples if name not in singlets]
    return [*pools, (others, BESIDE_SINGLETS if singlets else 1.0)] if others else pools


def labelled_jets(run: Run, level: Level, classes: Classes, without: Sequence[str]) -> Labelled:
    """`without` has prefixes of the columns to leave unread."""
    tables, columns = [], []
    for simulation, by_class in enumerate(classes.values()):
        for label, samples in enumerate(by_class):
            for pool, share in _pools(run, samples):
                table, weight = run.pooled(pool, level, without=tuple(without))
                weight *= share / (weight.sum() or 1)
                tables.append(table)
                columns.append((np.full(len(table), label), weight, np.full(len(table), simulation)))
    return Labelled(level, pa.concat_tables(tables), *map(np.concatenate, zip(*columns, strict=True)))
