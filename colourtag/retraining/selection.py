"""The jets of a run that a tagger learns from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import Level
from colourtag.models.training.data import Labelled
from colourtag.models.training.taggers import Design
from colourtag.processors.storage.run_folder import Run

NOMINAL = ""
Classes = dict[str, list[list[str]]]  # by simulation, the samples of each class: background, signal, side classes


def classes_of(run: Run, design: Design, signal: str | None = None) -> Classes:
    """A variant counts only if it has both the signal and the background."""
    side = [role for role in design.side_classes if run.with_role(role)] if signal is None else []
    nominal = [run.with_role(role) for role in (design.background, signal or design.signal, *side)]
    variants = [run.variants(samples) for samples in nominal]
    complete = sorted(variants[0].keys() & variants[1].keys()) if design.uses_variants else []
    return {NOMINAL: nominal} | {name: [found.get(name, []) for found in variants] for name in complete}


def labelled_jets(run: Run, level: Level, classes: Classes, without: Sequence[str]) -> Labelled:
    """`without` has prefixes of the columns to leave unread."""
    tables, columns = [], []
    for simulation, by_class in enumerate(classes.values()):
        for label, samples in enumerate(by_class):
            # Singlets of each mass count equally, whatever their cross sections.
            are_singlets = all(run.samples[name].role == "singlet" for name in samples)
            for pool in [[name] for name in samples] if are_singlets else [samples]:
                table, weight = run.pooled(pool, level, without=tuple(without))
                tables.append(table)
                columns.append(
                    (np.full(len(table), label), weight / (weight.sum() or 1), np.full(len(table), simulation))
                )
    return Labelled(level, pa.concat_tables(tables), *map(np.concatenate, zip(*columns, strict=True)))
