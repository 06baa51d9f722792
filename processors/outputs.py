"""From the ledger's chunks to a sample's tables and histograms, in the order of files and entries.

That order makes the outputs the same however the work was divided.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import hist
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from colourtag.analysis.settings import Level, Systematics
from colourtag.analysis.variations import DIRECTIONS, NOMINAL, scale_factors
from colourtag.models.drift import Drift
from colourtag.models.tables import deserialised, ragged
from colourtag.processors.chunks import Chunk
from colourtag.processors.histograms import Histograms
from colourtag.processors.inputs.samples import Metadata, Sample
from colourtag.processors.ledger import Ledger
from colourtag.processors.processor import JetProcessor
from colourtag.processors.storage.run_folder import normalisation, place_of

ROWS_PER_GROUP = 5_000  # about 15 MB in memory
GROUPS_PER_FILE = 40


def normalisation_uncertainty(metadata: Metadata, systematics: Systematics) -> float:
    if metadata.normalisation_uncertainty is not None:
        return metadata.normalisation_uncertainty
    return 0.0 if metadata.role == "signal" else systematics.normalisation


def alternative_weights(table: pa.Table, about: dict[str, Any]) -> np.ndarray:
    """A column for each alternative weight, scaled so that the sample's total before any cut stays the nominal one."""
    totals = np.array(about["sum_alternative_weights"], float)
    factors = np.divide(about["sum_weights"], totals, out=np.zeros_like(totals), where=totals != 0)
    return ragged(table, "alternative_weights").values.reshape(len(table), len(totals)) * factors


def _groups(parts: Iterable[bytes | None], empty: pa.Table) -> Iterator[pa.Table]:
    """Tables of equal size, and a last one that may be empty."""
    held = empty
    for part in filter(None, parts):
        held = pa.concat_tables([held, deserialised(part)])
        while len(held) > ROWS_PER_GROUP:
            yield held.slice(0, ROWS_PER_GROUP).combine_chunks()
            held = held.slice(ROWS_PER_GROUP)
    yield held.combine_chunks()


def _written(groups: Iterable[pa.Table], folder: Path) -> Iterator[pa.Table]:
    """Write the tables to Parquet files as they pass through."""
    folder.mkdir(parents=True)
    writer = None
    try:
        for number, table in enumerate(groups):
            if number % GROUPS_PER_FILE == 0:
                if writer:
                    writer.close()
                path = folder / f"part_{number // GROUPS_PER_FILE:05d}.parquet"
                writer = pq.ParquetWriter(path, table.schema, use_dictionary=["file"], write_statistics=False)
            assert writer
            writer.write_table(table)
            yield table
    finally:
        if writer:
            writer.close()


def write_sample(
    processor: JetProcessor,
    sample: Sample,
    about: dict[str, Any],
    level: Level,
    chunks: list[Chunk],
    ledger: Ledger,
    folder: Path,
) -> tuple[dict[str, hist.Hist], str | None]:
    """Write a sample's tables at one level. Returns its histograms by ROOT path, and any warning about its jets."""
    settings, axes = processor.settings, processor.axes(level)
    scale = normalisation(sample.metadata, settings.normalisation.luminosity_fb, about["sum_weights"])
    drift = Drift({tagger.name: tagger.card for tagger in processor.taggers[level]})
    alternatives = len(about["sum_alternative_weights"]) * ("event_weights" in settings.systematics.variations)
    names = [*processor.variations, *(f"weight_{index}" for index in range(alternatives))]
    filled, totals = {name: Histograms(axes, settings.lund) for name in names}, dict.fromkeys(names, 0.0)

    for variation in processor.variations:
        parts = (ledger.table(chunk, f"{variation}/{level}") for chunk in chunks)
        groups = _groups(parts, processor.empty[variation, level])
        for table in _written(groups, folder / place_of(variation) / "jets" / level / sample.name):
            weights = {variation: table["weight"].to_numpy()}
            if variation == NOMINAL:
                drift.fill(table)
            if variation == NOMINAL and alternatives:
                weights |= {f"weight_{i}": column for i, column in enumerate(alternative_weights(table, about).T)}
            for name, weight in weights.items():
                filled[name].fill(table, weight * scale)
                totals[name] += weight.sum() * scale

    sets: dict[str, dict[str, hist.Hist]] = {name: dict(histograms) for name, histograms in filled.items()}
    uncertainty = normalisation_uncertainty(sample.metadata, settings.systematics)
    for source, factors in scale_factors(settings.systematics, uncertainty).items():
        if source in settings.systematics.variations:
            for direction, factor in zip(DIRECTIONS, factors, strict=True):
                sets[f"{source}_{direction}"] = {name: h * factor for name, h in filled[NOMINAL].items()}
    for name, total in totals.items():
        sets[name]["lund_mean"] = filled[name]["lund_image"] / (total or 1.0)
    paths = {f"{place_of(v)}{level}/{sample.name}/{name}": h for v, found in sets.items() for name, h in found.items()}
    return paths, drift.warning()
