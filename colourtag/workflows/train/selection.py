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
    """The samples that a tagger learns from. A variant counts only if it has both the signal and the background.

    Args:
        run: a finished run.
        design: of the tagger.
        signal: a role to take as the signal in place of the design's. There are then no side classes.
    """
    side_roles = [role for role in design.side_classes if run.with_role(role)] if signal is None else []
    nominal = [run.with_role(role) for role in (design.background, signal or design.signal, *side_roles)]
    if design.for_measurement:
        nominal[BACKGROUND] = run.with_role(design.background, "other")
    if design.mass_blind and signal is None:
        nominal[SIGNAL] = nominal[SIGNAL] + run.with_role("signal")

    classes = {NOMINAL: nominal}
    if design.uses_variants:
        variants = [run.variants(samples) for samples in nominal]
        for name in sorted(variants[BACKGROUND].keys() & variants[SIGNAL].keys()):
            classes[name] = [of_class.get(name, []) for of_class in variants]
    return classes


def labelled_jets(run: Run, level: Level, classes: Classes, without: Sequence[str]) -> Labelled:
    """The jets of all classes and simulations. `without` has prefixes of the columns to leave unread."""
    tables = []
    labels = []
    weights = []
    simulations = []
    for simulation, by_class in enumerate(classes.values()):
        for label, samples in enumerate(by_class):
            for pool, share in _pools(run, samples):
                table, weight = _jets_as_they_count(run, pool, level, without)
                tables.append(table)
                labels.append(np.full(len(table), label))
                weights.append(weight * (share / (weight.sum() or 1)))
                simulations.append(np.full(len(table), simulation))
    return Labelled(
        level, pa.concat_tables(tables), np.concatenate(labels), np.concatenate(weights), np.concatenate(simulations)
    )


def _pools(run: Run, samples: list[str]) -> list[tuple[list[str], float]]:
    """Groups of samples, with the share of each. Singlets of each mass count equally, whatever their cross sections."""
    singlets = [name for name in samples if run.samples[name].role == "singlet"]
    others = [name for name in samples if name not in singlets]
    pools = [([name], 1 / len(singlets)) for name in singlets]
    if others:
        pools.append((others, BESIDE_SINGLETS if singlets else 1.0))
    return pools


def _jets_as_they_count(
    run: Run, samples: list[str], level: Level, without: Sequence[str]
) -> tuple[pa.Table, np.ndarray]:
    """The jets of some samples outside the control regions, and their weights."""
    table, weight = run.pooled(samples, level, without=tuple(without))
    is_control = [region.is_control for region in run.outline.regions]
    if any(is_control):
        in_control = np.concatenate([run.region_factors(name, level)[is_control].sum(axis=0) for name in samples])
        everywhere = analysis_weights(table)
        control_share = np.divide(in_control, everywhere, out=np.zeros(len(table)), where=everywhere != 0)
        weight = weight * (1 - control_share)
    if (run.outline.tags_by_flavour or any(is_control)) and weight.any():
        return _thinned(table, weight)
    return table, weight


def _thinned(table: pa.Table, weight: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """Jets that count for little, such as those that are seldom tagged, are kept less often and weigh more."""
    chance = (np.abs(weight) / (LIGHTEST * np.abs(weight).mean())).clip(max=1)
    is_kept = table["event_id"].to_numpy() / 2**63 < chance  # the highest bits, since the lowest choose the fold
    return table.filter(is_kept), weight[is_kept] / chance[is_kept]
