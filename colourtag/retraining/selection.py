"""The jets of a run that a tagger learns from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import Level
from colourtag.models.training.data import BACKGROUND, SIGNAL, Labelled
from colourtag.models.training.taggers import Design
from colourtag.processors.storage.run_folder import Run
from colourtag.processors.table_columns import analysis_weights

NOMINAL = ""
BESIDE_SINGLETS = 1.5  # what the signal counts for, against all of them together
LIGHTEST = 0.5  # of the mean weight; lighter jets are thinned to it
Classes = dict[str, list[list[str]]]  # by simulation, the samples of each class: background, signal, side classes


def classes_of(run: Run, design: Design, signal: str | None = None) -> Classes:
    """A variant counts only if it has both the signal and the background."""
    side = [role for role in design.side_classes if run.with_role(role)] if signal is None else []
    nominal = [run.with_role(role) for role in (design.background, signal or design.signal, *side)]
    if design.for_measurement:
        nominal[BACKGROUND] = run.with_role(design.background, "other")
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


def _as_they_count(
    run: Run, samples: list[str], level: Level, table: pa.Table, weight: np.ndarray
) -> tuple[pa.Table, np.ndarray]:
    """Without the control regions. Most jets are then seldom tagged, and only some of those are worth their time."""
    is_control = [region.is_control for region in run.outline.regions] or [False]
    in_control = np.concatenate([run.region_factors(name, level)[is_control].sum(axis=0) for name in samples])
    everywhere = analysis_weights(table)
    weight = weight * (1 - np.divide(in_control, everywhere, out=np.zeros(len(table)), where=everywhere != 0))
    chance = (np.abs(weight) / (LIGHTEST * np.abs(weight).mean())).clip(max=1)
    kept = table["event_id"].to_numpy() / 2**63 < chance  # the highest bits, since the lowest choose the fold
    return table.filter(kept), weight[kept] / chance[kept]


def labelled_jets(run: Run, level: Level, classes: Classes, without: Sequence[str]) -> Labelled:
    """`without` has prefixes of the columns to leave unread."""
    parts, columns = [], []
    for simulation, by_class in enumerate(classes.values()):
        for label, samples in enumerate(by_class):
            for pool, share in _pools(run, samples):
                table, weight = run.pooled(pool, level, without=tuple(without))
                if run.settings.b_tagging.weights and len(table):
                    table, weight = _as_they_count(run, pool, level, table, weight)
                weight *= share / (weight.sum() or 1)
                parts.append(table)
                columns.append((np.full(len(table), label), weight, np.full(len(table), simulation)))
    return Labelled(level, pa.concat_tables(parts), *map(np.concatenate, zip(*columns, strict=True)))
